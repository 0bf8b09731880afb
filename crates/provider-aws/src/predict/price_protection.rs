//! Which of the types that match instance requirements are cheap enough for AWS to launch.
//!
//! `GetInstanceTypesFromInstanceRequirements` leaves this out. Prices come from the built-in table.

use super::natural_weight;
use crate::{prices::SPOT_PERCENT, record::*};

/// How far above the identified price AWS goes by default, in percent.
const ON_DEMAND_DEFAULT: u32 = 20;
/// AWS now says only that it keeps "a wide range". This is the figure that it used to give.
const SPOT_DEFAULT: u32 = 100;

pub(super) struct PriceProtection {
    unit: CapacityUnit,
    /// The highest On-Demand price for one unit of capacity.
    limit: f64,
    /// The type that sets the price has accelerators.
    accelerated: bool,
}

impl PriceProtection {
    /// `None` if no match has a price.
    pub(super) fn new(
        wanted: &Requirements,
        matches: &[InstanceType],
        settings: &LaunchSettings,
        template_is_spot: bool,
    ) -> Option<Self> {
        let unit = settings.unit;
        let rank = |kind: &InstanceType| match kind.traits.current_generation {
            true if is_c_m_or_r(kind) => 0,
            true => 1,
            false => 2,
        };
        let priced = (matches.iter()).filter_map(|kind| Some((kind, unit_price(kind, unit)?)));
        let (identified, price) =
            priced.min_by(|a, b| rank(a.0).cmp(&rank(b.0)).then(a.1.total_cmp(&b.1)))?;

        let (on_demand, spot) = match settings.distribution {
            Some(split) => (
                split.on_demand_percent > 0 || split.on_demand_base > 0,
                split.on_demand_percent < 100,
            ),
            None => (!template_is_spot, template_is_spot),
        };
        let given = |name: &str| wanted.numbers.get(name).copied();
        let over_lowest = |name, default| 100.0 + f64::from(given(name).unwrap_or(default));
        let on_demand_percent = over_lowest(ON_DEMAND_OVER_LOWEST, ON_DEMAND_DEFAULT);
        let spot_percent = match given(SPOT_OF_ON_DEMAND) {
            Some(percent) => f64::from(percent) * 100.0 / SPOT_PERCENT as f64,
            None => over_lowest(SPOT_OVER_LOWEST, SPOT_DEFAULT),
        };
        // A Spot price is only an estimate, so the identified type always stays.
        let percent = [(on_demand, on_demand_percent), (spot, spot_percent)]
            .into_iter()
            .filter_map(|(is_used, percent)| is_used.then_some(percent))
            .fold(100.0, f64::max);
        Some(Self {
            unit,
            limit: price * (percent / 100.0 + 1e-9),
            accelerated: identified.traits.accelerator_count > 0,
        })
    }

    pub(super) fn admits(&self, kind: &InstanceType) -> bool {
        match unit_price(kind, self.unit) {
            Some(price) => price <= self.limit,
            None => self.accelerated || kind.traits.accelerator_count == 0,
        }
    }
}

fn unit_price(kind: &InstanceType, unit: CapacityUnit) -> Option<f64> {
    Some(kind.price?.0 as f64 / f64::from(natural_weight(kind, unit)))
}

fn is_c_m_or_r(kind: &InstanceType) -> bool {
    (kind.name.strip_prefix(['c', 'm', 'r']))
        .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}
