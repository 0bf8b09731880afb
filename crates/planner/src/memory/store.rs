//! What of a group's memory outlasts a restart.

use std::collections::BTreeMap;

use plimsoll_model::{InstanceId, Node, Time};

use super::{
    Certainty, Fingerprint, GroupMemory, Refusals, ScaleUpRequest,
    backoff::{Backoff, Backoffs},
    nominations::{Nomination, Nominations},
    origins::Origins,
    registration::{Failing, Registrations},
    spares::SpareMisses,
    unfilled::{Open, State, Unfilled},
    writes::{LastWrite, WriteLog},
    zones::ZoneFailures,
};
use crate::stored::v1;

impl GroupMemory {
    pub(super) fn to_stored(&self) -> v1::Group {
        v1::Group {
            writes: v1::Writes {
                last: self.writes.last.map(|last| v1::LastWrite {
                    at: last.at,
                    target: last.target,
                    in_flight: last.in_flight,
                }),
            },
            order: self.request.map(|request| v1::Order {
                units: request.units,
                floor: request.floor,
            }),
            promises: self.nominations.to_stored(),
            roll: self.registrations.to_stored(),
            origins: self.origins.to_stored(),
            gap: self.unfilled.to_stored(),
            backoffs: self.backoffs.to_stored(),
            last_grown: self.last_scale_up,
            spares: self.spares.0.clone(),
            protected: self.temporarily_protected.clone(),
        }
    }

    pub(super) fn from_stored(stored: v1::Group, now: Time) -> Self {
        let last = stored.writes.last.map(|last| LastWrite {
            at: last.at,
            target: last.target,
            in_flight: last.in_flight,
        });
        Self {
            writes: WriteLog::inherit(last, now),
            request: stored.order.map(|order| ScaleUpRequest {
                units: order.units,
                floor: order.floor,
            }),
            nominations: Nominations::from_stored(stored.promises),
            registrations: Registrations::from_stored(stored.roll, now),
            origins: Origins::from_stored(stored.origins),
            unfilled: Unfilled::from_stored(stored.gap),
            backoffs: Backoffs::from_stored(stored.backoffs),
            last_scale_up: stored.last_grown,
            temporarily_protected: stored.protected,
            spares: SpareMisses(stored.spares),
            unproven: None,
            unlisted_since: None,
            daemon_sets: None,
        }
    }
}

impl Nominations {
    fn to_stored(&self) -> v1::Promises {
        let store = |nomination: &Nomination| v1::Promise {
            pods: nomination.pods,
            odds: match nomination.certainty {
                Certainty::Sure => v1::Odds::Sure,
                Certainty::Zone => v1::Odds::Zone,
                Certainty::MachineType => v1::Odds::MachineType,
            },
            bought: nomination.bought,
            misses: nomination.misses,
            held_until: nomination.held_until,
            guess: nomination.guess,
            refused: nomination.refused,
        };
        v1::Promises {
            classes: (self.classes.iter().take(v1::MAX_NOMINATIONS))
                .map(|(class, nomination)| (class.0, store(nomination)))
                .collect(),
            launch: self.launch.clone(),
            intact: self.intact,
            faulty: self.faulty_node().map(|(node, refusals)| v1::FaultyNode {
                created: node.created,
                cordoned: node.cordoned,
                taints: node.taints.clone(),
                labels: (node.labels.iter())
                    .map(|(key, value)| (key.clone(), value.clone()))
                    .collect(),
                allocatable: (node.allocatable.iter())
                    .map(|(name, amount)| (name.clone(), amount))
                    .collect(),
                misses: refusals.count,
                refused: refusals.last,
                held_until: refusals.held_until,
                zonal: self.fault_is_zonal,
            }),
        }
    }

    fn from_stored(stored: v1::Promises) -> Self {
        let restore = |stored: v1::Promise| Nomination {
            pods: stored.pods,
            certainty: match stored.odds {
                v1::Odds::Sure => Certainty::Sure,
                v1::Odds::Zone => Certainty::Zone,
                v1::Odds::MachineType => Certainty::MachineType,
            },
            bought: stored.bought,
            misses: stored.misses,
            held_until: stored.held_until,
            guess: stored.guess,
            refused: stored.refused,
            judged: None,
            retries: 0,
        };
        Self {
            classes: (stored.classes.into_iter())
                .map(|(class, stored)| (Fingerprint(class), restore(stored)))
                .collect(),
            launch: stored.launch,
            intact: stored.intact,
            is_overcounted: false,
            fault_is_zonal: stored.faulty.as_ref().is_some_and(|it| it.zonal),
            faulty: stored.faulty.map(|stored| {
                let node = Node {
                    created: stored.created,
                    cordoned: stored.cordoned,
                    taints: stored.taints,
                    labels: stored.labels.into_iter().collect(),
                    allocatable: stored.allocatable.into_iter().collect(),
                    ready: true,
                    ..Node::default()
                };
                let refusals = Refusals {
                    held_until: stored.held_until,
                    count: stored.misses.max(1),
                    last: stored.refused,
                };
                Box::new((node, refusals))
            }),
        }
    }
}

impl Registrations {
    fn to_stored(&self) -> v1::Roll {
        let first = |all: &BTreeMap<InstanceId, Time>| {
            (all.iter().take(v1::MAX_INSTANCES))
                .map(|(id, since)| (id.clone(), *since))
                .collect()
        };
        v1::Roll {
            unregistered: first(&self.unregistered),
            failing: self.failing.as_ref().map(|failing| v1::Failing {
                launch: failing.launch.clone(),
                noted: failing.noted,
                generations: failing.generations,
                until: failing.until,
            }),
            waking: first(&self.waking),
            zones: self.zones.to_stored(),
        }
    }

    fn from_stored(stored: v1::Roll, now: Time) -> Self {
        Self {
            taken_over: Some(now),
            unregistered: stored.unregistered,
            failing: stored.failing.map(|failing| Failing {
                launch: failing.launch,
                noted: failing.noted,
                generations: failing.generations,
                until: failing.until,
            }),
            waking: stored.waking,
            zones: stored
                .zones
                .map(ZoneFailures::from_stored)
                .unwrap_or_default(),
            ..Self::default()
        }
    }
}

impl Unfilled {
    fn to_stored(&self) -> v1::Gap {
        let open = self.open.as_ref().map(|open| v1::OpenGap {
            since: open.since,
            progressed: open.progressed,
            units: open.units,
            state: match open.state {
                State::Filling => v1::GapState::Filling,
                State::Doubted { until } => v1::GapState::Doubted { until },
                State::Failed => v1::GapState::Standing,
            },
        });
        v1::Gap { open }
    }

    fn from_stored(stored: v1::Gap) -> Self {
        let open = stored.open.map(|open| Open {
            since: open.since,
            progressed: open.progressed,
            units: open.units,
            state: match open.state {
                v1::GapState::Filling => State::Filling,
                v1::GapState::Doubted { until } => State::Doubted { until },
                v1::GapState::Standing => State::Failed,
            },
        });
        Self {
            open,
            handled: None,
        }
    }
}

impl Backoffs {
    fn to_stored(&self) -> Vec<v1::Backoff> {
        let store = |backoff: &Backoff| v1::Backoff {
            zone: backoff.zone.clone(),
            launch: backoff.launch.clone(),
            failed: backoff.failed,
            until: backoff.until,
            strikes: backoff.failures,
            cause: backoff.cause.clone(),
        };
        self.0.iter().map(store).collect()
    }

    fn from_stored(stored: Vec<v1::Backoff>) -> Self {
        let restore = |stored: v1::Backoff| Backoff {
            zone: stored.zone,
            launch: stored.launch,
            failed: stored.failed,
            until: stored.until,
            failures: stored.strikes,
            cause: stored.cause,
        };
        Self(stored.into_iter().map(restore).collect())
    }
}
