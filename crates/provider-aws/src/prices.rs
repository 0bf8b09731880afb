//! What instances cost: by AWS's word under `--aws-live-prices`, and otherwise by the built-in table.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use plimsoll_model::{Price, Problem};
use tokio::time::Instant;

use crate::{
    AwsProvider,
    api::{Action, Failure, Kind},
    record::InstanceType,
    warning,
};

/// Spot's price as a share of On-Demand's, where AWS has not given it.
pub const SPOT_PERCENT: u64 = 35;
const SPOT_LASTS: Duration = Duration::from_mins(15);
const ON_DEMAND_LASTS: Duration = Duration::from_hours(24);
/// A little under two full reads of the groups.
const RESERVATIONS_LAST: Duration = Duration::from_secs(110);
const AFTER_FAILURE: Duration = Duration::from_mins(30);
/// Reads of the groups wait no longer than this for prices.
const PATIENCE: Duration = Duration::from_secs(5);
/// Each On-Demand price takes a call.
const TYPES_PER_ROUND: usize = 24;
const AT_ONCE: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Offering {
    pub instance_type: String,
    pub zone: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reserved {
    pub free: u32,
    pub used: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prices {
    on_demand: BTreeMap<String, Price>,
    spot: BTreeMap<Offering, Price>,
    reserved: BTreeMap<Offering, Reserved>,
}

impl Prices {
    /// The mean over the zones, for a group of which this share is On-Demand, and its source.
    pub fn of(
        &self,
        kind: &InstanceType,
        zones: &[String],
        on_demand_percent: u64,
    ) -> Option<(Price, &'static str)> {
        let listed = self.on_demand.get(&kind.name).copied();
        let spot: Vec<u64> = (offerings(&kind.name, zones))
            .filter_map(|it| Some(self.spot.get(&it)?.0))
            .collect();
        let spot = spot.iter().sum::<u64>().checked_div(spot.len() as u64);
        let full = listed.or(kind.price).map(|it| it.0);
        let part = |percent: u64, price: Option<u64>| {
            price.or((percent == 0).then_some(0)).map(|it| it * percent)
        };
        let total = part(on_demand_percent, full)?
            + part(
                100 - on_demand_percent,
                spot.or(full.map(|it| it * SPOT_PERCENT / 100)),
            )?;
        let source = match (on_demand_percent, listed.is_some(), spot.is_some()) {
            (100, true, _) => "the Price List API",
            (100, false, _) => "the built-in table",
            (0, _, true) => "Spot price history",
            (_, true, true) => "Spot price history and the Price List API",
            (_, false, true) => "Spot price history and the built-in table",
            (_, true, false) => "the Price List API, with Spot guessed at 35%",
            (_, false, false) => "the built-in table, with Spot guessed at 35%",
        };
        Some((Price(total / 100), source))
    }

    /// A group spreads its instances, so it is sure of no more free slots than its poorest zone has in each.
    pub fn reserved(&self, instance_type: &str, zones: &[String]) -> Reserved {
        let each = || {
            offerings(instance_type, zones)
                .map(|it| self.reserved.get(&it).copied().unwrap_or_default())
        };
        Reserved {
            free: (each().map(|it| it.free).min().unwrap_or(0)).saturating_mul(zones.len() as u32),
            used: each().map(|it| it.used).fold(0, u32::saturating_add),
        }
    }
}

fn offerings<'z>(
    instance_type: &'z str,
    zones: &'z [String],
) -> impl Iterator<Item = Offering> + 'z {
    zones.iter().map(|zone| Offering {
        instance_type: instance_type.into(),
        zone: zone.clone(),
    })
}

/// When each read is next due.
#[derive(Debug, Default)]
pub struct PriceReads {
    next: BTreeMap<Action, Instant>,
    on_demand: BTreeMap<String, Instant>,
    /// The types that Spot prices were last asked for.
    spot_types: Vec<String>,
    failures: BTreeMap<Action, Failure>,
}

impl PriceReads {
    fn is_due(&self, action: Action) -> bool {
        self.next
            .get(&action)
            .is_none_or(|at| *at <= Instant::now())
    }

    /// Returns the answer, or nothing after a failure.
    fn note<T: Default>(
        &mut self,
        action: Action,
        lasts: Duration,
        result: Result<T, Failure>,
    ) -> T {
        let wait = if result.is_ok() { lasts } else { AFTER_FAILURE };
        self.next.insert(action, Instant::now() + wait);
        match result {
            Ok(_) => drop(self.failures.remove(&action)),
            Err(ref failure) => drop(
                self.failures
                    .entry(action)
                    .or_insert_with(|| failure.clone()),
            ),
        }
        result.unwrap_or_default()
    }

    /// A denial is reported with all the others.
    pub fn problems(&self) -> impl Iterator<Item = Problem> {
        let failures = self.failures.values().filter(|it| it.kind != Kind::Denied);
        failures.map(|failure| {
            let message = format!("{}, as a call failed: {failure}", failure.action.loss());
            warning(
                "prices-unreadable",
                message,
                "check that the service can be reached; it is retried",
            )
        })
    }
}

impl AwsProvider {
    /// Makes the reads that are due, and predicts afresh where a price has changed.
    pub(crate) async fn read_prices(&self) {
        let (types, unpriced, [spot_due, listed_due, reserved_due]) = {
            let state = self.state();
            let Some(reads) = &state.price_reads else {
                return;
            };
            let groups = state.groups.values().filter_map(|it| it.shown.as_ref());
            let machines = groups.flat_map(|group| &group.launch.machines);
            let types: BTreeSet<_> = machines.map(|it| it.machine_type.to_string()).collect();
            let is_old = |name: &&String| {
                (reads.on_demand.get(*name)).is_none_or(|at| at.elapsed() >= ON_DEMAND_LASTS)
            };
            let unpriced: Vec<_> = types
                .iter()
                .filter(is_old)
                .take(TYPES_PER_ROUND)
                .cloned()
                .collect();
            let is_new = types.iter().any(|it| !reads.spot_types.contains(it))
                && !reads.failures.contains_key(&Action::SPOT_PRICES);
            let due = [
                !types.is_empty() && (is_new || reads.is_due(Action::SPOT_PRICES)),
                !unpriced.is_empty() && reads.is_due(Action::ON_DEMAND_PRICES),
                reads.is_due(Action::RESERVATIONS),
            ];
            (Vec::from_iter(types), unpriced, due)
        };
        let listed = stream::iter(unpriced)
            .map(|name| async move { Ok((self.api.on_demand_price(&name).await?, name)) })
            .buffer_unordered(AT_ONCE)
            .try_collect::<Vec<_>>();
        let (spot, listed, reserved) = tokio::join!(
            when(
                spot_due,
                Action::SPOT_PRICES,
                self.api.spot_prices(&types, self.clock.now())
            ),
            when(listed_due, Action::ON_DEMAND_PRICES, listed),
            when(
                reserved_due,
                Action::RESERVATIONS,
                self.api.open_reservations()
            ),
        );

        let mut state = self.state();
        let mut prices = state.catalog.prices().clone();
        let reads = state.price_reads.get_or_insert_default();
        if let Some(spot) = spot {
            prices.spot = reads
                .note(Action::SPOT_PRICES, SPOT_LASTS, spot)
                .into_iter()
                .collect();
            reads.spot_types = types;
        }
        if let Some(listed) = listed {
            for (price, name) in reads.note(Action::ON_DEMAND_PRICES, Duration::ZERO, listed) {
                reads.on_demand.insert(name.clone(), Instant::now());
                prices.on_demand.extend(price.map(|price| (name, price)));
            }
        }
        if let Some(reserved) = reserved {
            prices.reserved.clear();
            for (offering, slots) in reads.note(Action::RESERVATIONS, RESERVATIONS_LAST, reserved) {
                let sum = prices.reserved.entry(offering).or_default();
                sum.free = sum.free.saturating_add(slots.free);
                sum.used = sum.used.saturating_add(slots.used);
            }
        }
        if state.catalog.set_prices(prices) {
            self.predict_all(&mut state);
        }
    }
}

async fn when<T>(
    is_due: bool,
    action: Action,
    read: impl Future<Output = Result<T, Failure>>,
) -> Option<Result<T, Failure>> {
    if !is_due {
        return None;
    }
    let late = |_| {
        Err(Failure::new(
            action,
            Kind::TimedOut,
            format!("no reply within {PATIENCE:?}"),
        ))
    };
    Some(
        tokio::time::timeout(PATIENCE, read)
            .await
            .unwrap_or_else(late),
    )
}
