//! Puts a [`Group`] together from what has been read. Nothing here does I/O.

use std::{sync::Arc, time::Duration};

use plimsoll_model::{
    Conditions, Group, GroupId, Instance, InstanceState, Launch, Problem, ProviderId, Severity,
    Time,
};

use crate::{
    NamedGroup,
    catalog::Catalog,
    predict::Prediction,
    record::{Asg, Member},
    warning,
};

const FAILURES_KEPT: Duration = Duration::from_secs(3600);

/// After launches have failed for this long, the risk of an administrative suspension is a warning,
const LONG_FAILING: Duration = Duration::from_mins(30);
/// and after this long an error.
const VERY_LONG_FAILING: Duration = Duration::from_hours(12);

pub fn group(
    asg: &Asg,
    prediction: &Prediction,
    catalog: &Catalog,
    bounds: Option<&NamedGroup>,
    now: Time,
) -> Group {
    let warm = catalog
        .warm_pool(&asg.name)
        .filter(|_| asg.warm_pool.is_some())
        .unwrap_or_default();
    let warm = warm
        .iter()
        .filter(|member| asg.member(&member.id).is_none());
    let instance = |member| instance(member, asg, prediction, catalog);
    let instances = asg
        .members
        .iter()
        .map(instance)
        .chain(warm.map(|member| Instance {
            state: InstanceState::Warm,
            ..instance(member)
        }));
    let failures = catalog
        .history(&asg.name)
        .into_iter()
        .flat_map(|history| &history.failures);
    let mut group = Group {
        desired: asg.desired,
        instances: instances.collect(),
        failures: failures
            .filter(|failure| now.since(failure.at) < FAILURES_KEPT)
            .cloned()
            .collect(),
        conditions: conditions(asg, catalog, now),
        options: prediction.options.clone(),
        problems: prediction.problems.clone(),
        ..Group::new(
            GroupId::new(&asg.name),
            asg.min,
            asg.max,
            prediction.launch.clone(),
        )
    };
    if let Some(bounds) = bounds {
        narrow(&mut group, bounds);
    }
    group.problems.extend(problems(asg, group.conditions));
    if group.unfilled() > 0 && !group.conditions.launches_suspended {
        let failing = catalog.history(&asg.name).and_then(|it| it.failing);
        group.problems.extend(failing.and_then(suspension_risk));
    }
    group
}

fn instance(member: &Member, asg: &Asg, prediction: &Prediction, catalog: &Catalog) -> Instance {
    Instance {
        id: member.id.as_str().into(),
        provider_id: member
            .zone
            .as_ref()
            .map(|zone| ProviderId::new(&format!("aws:///{zone}/{}", member.id))),
        state: member.state,
        zone: member.zone.as_deref().map(Into::into),
        machine_type: member.instance_type.as_deref().map(Into::into),
        weight: prediction.weight_of(member, asg.launch_settings.unit, catalog),
        launch: prediction.identity.of(member),
        protected: member.protected,
    }
}

fn conditions(asg: &Asg, catalog: &Catalog, now: Time) -> Conditions {
    let updating = asg
        .launch_settings
        .node_group()
        .and_then(|group| catalog.node_group(&group))
        .is_some_and(|group| group.updating);
    let lately = || {
        let active = asg.members.iter().filter(|it| it.state.is_active());
        (catalog.history(&asg.name))
            .is_some_and(|history| history.seems_refreshing(active.map(|it| it.id.as_str()), now))
    };
    Conditions {
        launches_suspended: asg.deleting || asg.suspends("Launch"),
        terminations_suspended: asg.suspends("Terminate"),
        replacing: updating
            || catalog
                .refreshing(&asg.name)
                .copied()
                .unwrap_or_else(lately),
        rebalances_zones: asg.launch_settings.zones.len() > 1
            && !asg.suspends("AZRebalance")
            && !asg.suspends("Launch"),
        ..Conditions::default()
    }
}

/// Applies the bounds of `--nodes`. AWS refuses a size outside the group's own, so they can only narrow.
fn narrow(group: &mut Group, bounds: &NamedGroup) {
    if bounds.min < group.min || bounds.max > group.max {
        group.problems.push(warning(
            "bounds-too-wide",
            format!(
                "--nodes allows {} to {}, but AWS only {} to {}",
                bounds.min, bounds.max, group.min, group.max
            ),
            "change the flag, or the group's minimum and maximum size",
        ));
    }
    let within = |size: u32| size.max(group.min).min(group.max);
    (group.min, group.max) = (within(bounds.min), within(bounds.max));
}

fn problems(asg: &Asg, conditions: Conditions) -> Vec<Problem> {
    let command = |verb: &str, process: &str| {
        format!(
            "aws autoscaling {verb}-processes --auto-scaling-group-name {} --scaling-processes {process}",
            asg.name
        )
    };
    let mut problems = Vec::new();
    // EKS drains a managed group's nodes before they are rebalanced, and its updates rely on the process.
    if conditions.rebalances_zones && asg.launch_settings.node_group().is_none() {
        let message = "AZRebalance is on, so AWS may terminate a busy node to even out the zones";
        problems.push(warning(
            "az-rebalance",
            message,
            command("suspend", "AZRebalance"),
        ));
    }
    for (process, loss) in [("Launch", "grow"), ("Terminate", "shrink")] {
        if let Some(reason) = asg.suspended.get(process) {
            let reason = reason
                .as_ref()
                .map(|reason| format!("; AWS says: {reason}"));
            let message = format!(
                "its {process} process is suspended, so it cannot {loss}{}",
                reason.unwrap_or_default()
            );
            problems.push(warning(
                "suspended-process",
                message,
                command("resume", process),
            ));
        }
    }
    if asg.deleting {
        problems.push(warning(
            "being-deleted",
            "it is being deleted",
            "wait, and take it out of --nodes if it is named there",
        ));
    }
    problems
}

/// AWS suspends the processes of a group that has tried to launch for about a day without success.
fn suspension_risk((first, last): (Time, Time)) -> Option<Problem> {
    let severity = match last.since(first) {
        lasted if lasted >= VERY_LONG_FAILING => Severity::Error,
        lasted if lasted >= LONG_FAILING => Severity::Warning,
        _ => return None,
    };
    Some(Problem {
        severity,
        code: "suspension-risk",
        message: format!(
            "every launch has failed since {first} or before, and after about 24 hours of that AWS may suspend the group's processes"
        ),
        fix: "fix the cause, or add instance types or zones; after an administrative suspension, run aws autoscaling resume-processes".into(),
    })
}

/// Stands for a named group that AWS does not have.
pub fn missing(name: &str, launch: Arc<Launch>) -> Group {
    let problem = Problem {
        severity: Severity::Error,
        code: "no-such-group",
        message: format!("--nodes names {name}, but there is no such Auto Scaling group"),
        fix: "check the name, the region and the account".into(),
    };
    Group {
        problems: vec![problem],
        ..Group::new(name.into(), 0, 0, launch)
    }
}
