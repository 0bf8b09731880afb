//! The journal and the nodes that follow from an emulator's groups.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use aws_sdk_autoscaling::types::{AutoScalingGroup, Instance};
use jiff::Timestamp;
use plimsoll_fake_asg::{
    Boot, Chooser, Entry, Fact, Kubelet, LaunchCause, Machine, Writer,
    spec::{Account, LaunchSource, node_name},
};

pub(in crate::replay) struct Mirror {
    pub(super) account: Account,
    /// The groups whose new instances never join; `None` stands for all.
    pub(super) never_register: Vec<Option<String>>,
    desired: BTreeMap<String, u32>,
    /// Every instance that there ever was, oldest first.
    instances: Vec<Mirrored>,
    journal: Vec<Entry>,
}

struct Mirrored {
    machine: Machine,
    boot: Option<Arc<Boot>>,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Listed,
    /// The emulator forgets an instance at once, but its node takes a while to go.
    StoppingUntil(Timestamp),
    Gone,
}

/// The write that the emulator has just accepted.
pub(super) enum Cause {
    Set { group: String, by: Writer },
    Terminate { instance: String, decrement: bool },
}

fn desired_of(group: &AutoScalingGroup) -> u32 {
    group.desired_capacity().unwrap_or(0).unsigned_abs()
}

impl Mirror {
    pub(super) fn new(account: Account, groups: &[AutoScalingGroup], origin: Timestamp) -> Self {
        let mut mirror = Self {
            account,
            never_register: Vec::new(),
            desired: BTreeMap::new(),
            instances: Vec::new(),
            journal: Vec::new(),
        };
        for group in groups {
            let name = group.auto_scaling_group_name().unwrap_or_default();
            mirror.desired.insert(name.into(), desired_of(group));
            for instance in group.instances() {
                mirror.launch(name, instance, LaunchCause::Initial, origin);
            }
        }
        mirror
    }

    pub(super) fn desired(&self, group: &str) -> u32 {
        self.desired.get(group).copied().unwrap_or(0)
    }

    pub(super) fn record(&mut self, at: Timestamp, fact: Fact) {
        self.journal.push(Entry { at, fact });
    }

    /// Records a read of each group that the reply names.
    pub(super) fn record_reads(&mut self, reply: &str, at: Timestamp) {
        for (group, actual) in self.desired.clone() {
            if reply.contains(&format!("<AutoScalingGroupName>{group}<")) {
                self.record(
                    at,
                    Fact::DesiredRead {
                        group,
                        returned: actual,
                        actual,
                    },
                );
            }
        }
    }

    /// Records a second termination, which an emulator may refuse where AWS would not.
    pub(super) fn record_if_repeated(&mut self, cause: &Cause, at: Timestamp) {
        let Cause::Terminate {
            instance,
            decrement,
        } = cause
        else {
            return;
        };
        let mut leaving = self.instances.iter().filter(|it| it.state != State::Listed);
        if let Some(again) = leaving.find(|it| it.machine.instance_id == *instance) {
            let Machine {
                group,
                instance_id: instance,
                node_name: node,
                ..
            } = again.machine.clone();
            self.record(
                at,
                Fact::TerminatedAgain {
                    group,
                    instance,
                    node,
                    decrement: *decrement,
                },
            );
        }
    }

    /// Puts every difference from these groups down to this cause.
    pub(super) fn catch_up(&mut self, groups: &[AutoScalingGroup], cause: &Cause, at: Timestamp) {
        for group in groups {
            let name = group.auto_scaling_group_name().unwrap_or_default();
            let (by, written) = match cause {
                Cause::Set { group, by } => (*by, group == name),
                Cause::Terminate { .. } => (Writer::ClientTerminate, false),
            };
            let to = desired_of(group);
            let from = self.desired.insert(name.into(), to).unwrap_or(0);
            if written || from != to {
                self.record(
                    at,
                    Fact::DesiredWritten {
                        group: name.into(),
                        from,
                        to,
                        by,
                    },
                );
            }
            let is_leaving = |it: &Instance| {
                it.lifecycle_state()
                    .is_some_and(|it| it.as_str().starts_with("Terminat"))
            };
            let listed: Vec<_> = group
                .instances()
                .iter()
                .filter(|it| !is_leaving(it))
                .collect();
            self.end_unlisted(name, &listed, cause, by, at);
            for instance in listed {
                if !self.instances.iter().any(|it| is(instance, &it.machine)) {
                    self.launch(name, instance, LaunchCause::Desired, at);
                }
            }
        }
    }

    fn end_unlisted(
        &mut self,
        group: &str,
        listed: &[&Instance],
        cause: &Cause,
        by: Writer,
        at: Timestamp,
    ) {
        let own = self
            .instances
            .iter_mut()
            .filter(|it| it.machine.group == group);
        for ended in own.filter(|it| it.state == State::Listed) {
            if listed.iter().any(|instance| is(instance, &ended.machine)) {
                continue;
            }
            ended.state = State::StoppingUntil(at + self.account.timing.terminating.0);
            ended.boot.take_if(|boot| boot.at(at).is_none());
            let Machine {
                group,
                instance_id: instance,
                node_name: node,
                ..
            } = ended.machine.clone();
            let chosen_by = match cause {
                Cause::Terminate {
                    instance: named,
                    decrement,
                } if *named == instance => Chooser::Client {
                    decrement: *decrement,
                },
                _ => Chooser::ScaleIn { lowered_by: by },
            };
            self.journal.push(Entry {
                at,
                fact: Fact::Terminating {
                    group,
                    instance,
                    node,
                    chosen_by,
                },
            });
        }
    }

    fn launch(&mut self, group: &str, instance: &Instance, cause: LaunchCause, at: Timestamp) {
        let Some(spec) = self.account.groups.get(group) else {
            return;
        };
        let Some(mut offer) = self.account.offers(spec).into_iter().next() else {
            return;
        };
        let earlier = self
            .instances
            .iter()
            .filter(|it| it.machine.group == group)
            .count();
        let initial = cause == LaunchCause::Initial;
        let stated = spec
            .instances
            .get(earlier)
            .and_then(|it| it.launch_template_version);
        if let (LaunchSource::Template { version, .. }, Some(stated), true) =
            (&mut offer.source, stated, initial)
        {
            *version = stated;
        }
        let machine = Machine {
            instance_id: instance.instance_id().unwrap_or_default().into(),
            node_name: node_name(group, earlier as u32 + 1),
            group: group.into(),
            zone: instance.availability_zone().unwrap_or_default().into(),
            instance_type: offer.instance_type,
            source: offer.source,
            spot: false,
            launched_at: if initial {
                at - Duration::from_secs(48 * 3600)
            } else {
                at
            },
        };
        let joins = self
            .never_register
            .iter()
            .all(|it| it.as_ref().is_some_and(|it| it != group));
        let boot = Boot::of(&self.account, &machine).filter(|_| joins);
        let Machine {
            group,
            instance_id: instance,
            node_name: node,
            zone,
            instance_type,
            ..
        } = machine.clone();
        self.record(
            at,
            Fact::Launched {
                group,
                instance,
                node,
                zone,
                instance_type,
                weight: 1,
                cause,
            },
        );
        self.instances.push(Mirrored {
            machine,
            boot,
            state: State::Listed,
        });
    }

    fn finish_stopping(&mut self, now: Timestamp) {
        for stopping in &mut self.instances {
            if let State::StoppingUntil(at) = stopping.state
                && at <= now
            {
                (stopping.state, stopping.boot) = (State::Gone, None);
                let Machine {
                    group,
                    instance_id: instance,
                    node_name: node,
                    ..
                } = stopping.machine.clone();
                self.journal.push(Entry {
                    at,
                    fact: Fact::Terminated {
                        group,
                        instance,
                        node,
                    },
                });
            }
        }
    }

    pub fn journal_from(&mut self, index: usize) -> Vec<Entry> {
        self.finish_stopping(Timestamp::now());
        self.journal.get(index..).unwrap_or_default().to_vec()
    }

    pub fn kubelets(&mut self) -> Vec<Kubelet> {
        let now = Timestamp::now();
        self.finish_stopping(now);
        self.instances
            .iter()
            .filter_map(|it| it.boot.as_ref()?.at(now))
            .collect()
    }
}

fn is(instance: &Instance, machine: &Machine) -> bool {
    instance.instance_id() == Some(&machine.instance_id)
}

#[cfg(test)]
mod tests;
