//! The next step towards a change, decided from one fresh read.
//!
//! Without a trigger, a removal takes two writes: mark the Machine, then lower replicas. Nothing
//! records how far one has come. That is read off the surplus of Machines over replicas, so a
//! removal that was cut off at any point can be taken up by anyone, and lowers replicas once.

use plimsoll_model::{Growth, InstanceId, Removal, Withdrawal, WriteError};
use plimsoll_provider::bounds;

use crate::{
    dialect::Phase,
    mark::Mark,
    pool::{Choice, Machine, Pool},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// It is so already.
    Done,
    /// The controller must act first.
    Wait(&'static str),
    Mark(InstanceId),
    Unmark(InstanceId),
    SetReplicas(u32),
    /// Sets replicas and names these Machines, in one write.
    Trigger(u32, Vec<InstanceId>),
    /// Takes a Machine's name out of the trigger, and then lifts the mark that it led to.
    Untrigger(InstanceId),
    Delete(InstanceId),
}

fn refused(why: impl Into<String>) -> Result<Step, WriteError> {
    Err(WriteError::Refused(why.into()))
}

pub(crate) fn grow(pool: &Pool, growth: &Growth) -> Result<Step, WriteError> {
    let to = bounds::raised(pool.replicas, growth, pool.admitted.bounds())?;
    if pool.paused {
        refused("the group is paused")
    } else if pool.marked().next().is_some() && pool.surplus() > 0 && !pool.rolling {
        // More replicas now would keep a drained Machine in place of making a new one.
        Ok(Step::Wait(
            "the controller has yet to remove a marked Machine",
        ))
    } else {
        Ok(Step::SetReplicas(to))
    }
}

pub(crate) fn remove(pool: &Pool, id: &InstanceId, removal: Removal) -> Result<Step, WriteError> {
    match pool.live().find(|machine| machine.id == *id) {
        None => Ok(Step::Done),
        Some(machine) if machine.is_marked() && pool.marked_are_doomed() => Ok(Step::Done),
        Some(_) if pool.paused => refused("the group is paused"),
        Some(machine) if machine.uid.is_empty() => refused("the instance has no Machine"),
        Some(_) if removal == Removal::Replace => Ok(Step::Delete(id.clone())),
        Some(machine) => shrink(pool, &[machine]),
    }
}

/// Unfilled demand is Machines that fail to be created, which can be removed by name, or else
/// Machines that the controller has not made at all.
pub(crate) fn withdraw(pool: &Pool, withdrawal: &Withdrawal) -> Result<Step, WriteError> {
    let units = withdrawal.units;
    let failing: Vec<_> = pool.failing().take(units as usize).collect();
    let is_idle = |machine: &Machine| {
        matches!(machine.phase, Phase::Failing(_)) || withdrawal.idle.contains(&machine.id)
    };
    if pool.paused {
        refused("the group is paused")
    } else if failing.len() as i64 - pool.surplus().min(0) < i64::from(units) {
        Err(WriteError::Stale)
    } else if pool.surplus() >= 0 {
        shrink(pool, &failing)
    } else if pool.live().all(is_idle) {
        lower(pool, units, Step::SetReplicas)
    } else {
        refused("the controller could pick a busy Machine")
    }
}

/// With marks, one removal at a time: with two Machines marked and replicas lowered for one, either
/// could go. A trigger lowers replicas for each Machine as it names it, so removals may overlap.
fn shrink(pool: &Pool, chosen: &[&Machine]) -> Result<Step, WriteError> {
    let is_other = |machine: &&Machine| chosen.iter().all(|ours| ours.id != machine.id);
    let by_trigger = pool.choice == Choice::Trigger;
    let overlaps = by_trigger && pool.surplus() == pool.marked().count() as i64;
    let other = pool.marked().find(is_other).filter(|_| !overlaps);
    let outranking = (pool.level_with_marked().find(is_other)).filter(|other| {
        chosen
            .iter()
            .any(|ours| other.id.as_str() < ours.id.as_str())
    });
    let by = chosen.len() as u32;
    if pool.rolling {
        let why = "the group is in a rolling update";
        Err(WriteError::Unavailable(why.into()))
    } else if pool.surplus() != 0 && !overlaps {
        let why = "the controller has yet to match Machines to replicas";
        Ok(Step::Wait(why))
    } else if let Some(stale) = other.filter(|it| it.named && it.mark != Mark::None) {
        // Replicas were raised again before it went. That Machine may be busy again.
        Ok(Step::Untrigger(stale.id.clone()))
    } else if let Some(stale) = other.filter(|it| it.mark == Mark::Own) {
        // Left by a removal that was cut off.
        Ok(Step::Unmark(stale.id.clone()))
    } else if let Some(obstacle) = pool.obstacle(chosen) {
        refused(obstacle.message)
    } else if let Some(machine) = outranking {
        Err(WriteError::Unavailable(format!(
            "the unhealthy Machine {} would go in its place",
            machine.id
        )))
    } else if by_trigger {
        let names = chosen.iter().map(|machine| machine.id.clone()).collect();
        lower(pool, by, |to| Step::Trigger(to, names))
    } else {
        let lowering = lower(pool, by, Step::SetReplicas)?;
        let unmarked = chosen.iter().find(|machine| machine.mark == Mark::None);
        Ok(unmarked.map_or(lowering, |machine| Step::Mark(machine.id.clone())))
    }
}

fn lower(pool: &Pool, by: u32, step: impl FnOnce(u32) -> Step) -> Result<Step, WriteError> {
    match by {
        0 => Ok(Step::Done),
        _ => bounds::lowered(pool.replicas, by, pool.admitted.bounds()).map(step),
    }
}

#[cfg(test)]
mod tests {
    use plimsoll_model::{FailureKind, Launch, LaunchFailure};

    use super::*;
    use crate::dialect::{Admitted, Kind};

    /// Each word is a Machine: its name, then `*` for Plimsoll's mark, `!` for another's, `@` if the
    /// trigger names it, `?` if it fails to be created, `%` if it is unhealthy, and `-` if it is being
    /// deleted.
    fn pool(replicas: u32, machines: &str) -> Pool {
        let failure = LaunchFailure {
            at: Default::default(),
            kind: FailureKind::Other,
            zone: None,
            message: String::new(),
        };
        let machine = |word: &str| Machine {
            uid: word.into(),
            named: word.contains('@'),
            unhealthy: word.contains(['%', '?']),
            phase: match () {
                () if word.contains('-') => Phase::Leaving,
                () if word.contains('?') => Phase::Failing(failure.clone()),
                () => Phase::Running,
            },
            mark: match () {
                () if word.contains('*') => Mark::Own,
                () if word.contains('!') => Mark::Foreign,
                () => Mark::None,
            },
            ..Machine::of_instance(&word[..1])
        };
        Pool {
            admitted: Admitted {
                id: "g".into(),
                min: 1,
                max: 4,
            },
            kind: Kind::MachineDeployment,
            scalable: Default::default(),
            replicas,
            paused: false,
            rolling: false,
            choice: Choice::Mark,
            machines: machines.split_whitespace().map(machine).collect(),
            launch: Launch {
                id: "l".into(),
                machines: Vec::new(),
                zones: Vec::new(),
            }
            .into(),
            options: Default::default(),
            problems: Vec::new(),
        }
    }

    fn check(cases: &[(u32, &str, &str)], step: impl Fn(&Pool) -> Result<Step, WriteError>) {
        for (replicas, machines, expected) in cases {
            let said = format!("{:?}", step(&pool(*replicas, machines)));
            assert!(
                said.contains(expected),
                "{replicas} replicas of {machines}: {said}"
            );
        }
    }

    #[test]
    fn a_removal_is_taken_up_wherever_it_was_cut_off() {
        let cases = [
            (3, "a b c", "Mark(InstanceId(\"a\"))"),
            (3, "a* b c", "SetReplicas(2)"),
            (2, "a* b c", "Done"),
            (2, "a*- b c", "Done"),
            (2, "b c", "Done"),
            (3, "a! b c", "SetReplicas(2)"),
        ];
        check(&cases, |pool| remove(pool, &"a".into(), Removal::Shrink));
    }

    #[test]
    fn replicas_do_not_fall_while_another_machine_could_be_the_one_to_go() {
        let cases = [
            (3, "a b* c", "Unmark(InstanceId(\"b\"))"),
            (3, "a* b* c", "Unmark(InstanceId(\"b\"))"),
            (3, "a* b! c", "someone else"),
            (3, "a b* c* d", "Wait"),
            (2, "a b* c", "Wait"),
            (2, "a b c", "Wait"),
            (4, "a* b c", "Wait"),
            (3, "a* b- c", "Wait"),
            (1, "a", "minimum"),
        ];
        let step = |pool: &Pool| remove(pool, &"a".into(), Removal::Shrink);
        check(&cases, step);
        check(&[(2, "a* b c", "rolling update")], |pool| {
            step(&Pool {
                rolling: true,
                ..pool.clone()
            })
        });
    }

    fn removing_b(choice: Choice) -> impl Fn(&Pool) -> Result<Step, WriteError> {
        move |pool| {
            let pool = Pool {
                choice,
                ..pool.clone()
            };
            remove(&pool, &"b".into(), Removal::Shrink)
        }
    }

    #[test]
    fn a_trigger_is_one_step_and_may_follow_another_at_once() {
        let cases = [
            (3, "a b c", "Trigger(2, [InstanceId(\"b\")])"),
            (2, "a b@ c", "Done"),
            (2, "a b@! c", "Done"),
            (2, "a@ b c", "Trigger(1"),
            (2, "a b c", "Wait"),
            (3, "a b@! c", "Trigger(2"),
            (3, "a@! b c", "Untrigger(InstanceId(\"a\"))"),
            (3, "a* b c", "Unmark(InstanceId(\"a\"))"),
            (3, "a! b c", "someone else"),
            (3, "a b! c!", "Machine c is marked"),
            (2, "b@ c", "passed over Machine b"),
        ];
        check(&cases, removing_b(Choice::Trigger));
    }

    #[test]
    fn an_unhealthy_machine_that_ranks_level_goes_first_by_name() {
        let cases = [
            (3, "a% b c", "unhealthy Machine a"),
            (3, "a% b* c", "unhealthy Machine a"),
            (3, "a% b% c", "unhealthy Machine a"),
            (3, "a b% c%", "Mark"),
            (3, "a b* c%", "SetReplicas(2)"),
        ];
        check(&cases, removing_b(Choice::MarkOrHealth));
        check(&[(3, "a% b c", "Mark")], removing_b(Choice::Mark));
    }

    #[test]
    fn growth_rests_on_the_fresh_size() {
        let cases = [
            (2, "a b", "SetReplicas(4)"),
            (1, "a", "SetReplicas(3)"),
            (3, "a b c", "Stale"),
            (2, "a* b c", "Wait"),
        ];
        check(&cases, |pool| {
            grow(
                pool,
                &Growth {
                    group: "g".into(),
                    from: 2,
                    units: 2,
                    zone: None,
                },
            )
        });
    }

    #[test]
    fn unfilled_demand_is_withdrawn_by_name_or_when_nothing_is_busy() {
        let cases = [
            (3, "a b? c?", "Mark(InstanceId(\"b\"))"),
            (3, "a b?* c?", "Mark(InstanceId(\"c\"))"),
            (3, "a b?* c?*", "SetReplicas(1)"),
            (3, "a b c?", "Stale"),
            (3, "a", "busy Machine"),
            (3, "", "SetReplicas(1)"),
        ];
        check(&cases, |pool| {
            withdraw(
                pool,
                &Withdrawal {
                    group: "g".into(),
                    units: 2,
                    idle: Vec::new(),
                },
            )
        });
    }
}
