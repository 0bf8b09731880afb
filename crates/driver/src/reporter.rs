//! Sends each record to the log, the cluster's events, the monitor and the observer.

use std::{collections::HashMap, sync::Arc, time::Duration};

use plimsoll_flags::Config;
use plimsoll_model::{Cluster, ObjectKey, Time};
use plimsoll_planner::{Inputs, Report};
use tracing::Level;

use crate::{Decision, Monitor, Observer, Ports, Record, events, history::Grounds};

/// A warning that keeps coming is logged once in this time.
const QUIET_TIME: Duration = Duration::from_mins(5);

pub(crate) struct Reporter {
    ports: Ports,
    pub monitor: Monitor,
    pub grounds: Grounds,
    observer: Option<Arc<dyn Observer>>,
    dry_run: bool,
    priority_config_map: ObjectKey,
    recent_warnings: HashMap<String, Time>,
}

impl Reporter {
    pub fn new(config: &Config, ports: Ports, observer: Option<Arc<dyn Observer>>) -> Self {
        Self {
            monitor: Monitor::new(&ports, config.liveness),
            grounds: Grounds::default(),
            ports,
            observer,
            dry_run: config.dry_run,
            priority_config_map: config.planner.grow.priority_config_map.clone(),
            recent_warnings: HashMap::new(),
        }
    }

    /// Tells of something that the cluster's events should show too.
    pub fn announce(&mut self, record: &Record, cluster: &Cluster) {
        self.tell(record);
        self.emit(record, cluster);
    }

    pub fn emit(&self, record: &Record, cluster: &Cluster) {
        if !self.dry_run && self.ports.leadership.may_write() {
            for event in events::of(record, cluster, &self.priority_config_map) {
                self.ports.api.emit(event);
            }
        }
    }

    pub fn decided(&self, inputs: Inputs<'_>, report: &Report) {
        if let Some(observer) = &self.observer {
            observer.decided(inputs, report);
        }
    }

    pub fn failed(&mut self, step: &'static str, why: impl ToString) {
        self.tell(&Record::Failed {
            step,
            why: why.to_string(),
        });
    }

    pub fn tell(&mut self, record: &Record) {
        let (at, level) = (self.ports.clock.now(), record.level());
        if let Some(observer) = &self.observer {
            observer.observe(at, record);
        }
        // In tracing's order, the graver level is the lesser.
        if level <= Level::INFO {
            let (text, warning) = (self.grounds.text(record), level <= Level::WARN);
            if warning && self.is_repeat(&text, at) {
                return;
            }
            if let Some(decision) = self.grounds.decision(record, at) {
                self.monitor.state().past.push(decision);
            }
            self.monitor.state().decided(Decision {
                at,
                code: record.code(),
                warning,
                text,
            });
        }
        log(record, level, &self.grounds);
    }

    fn is_repeat(&mut self, text: &str, now: Time) -> bool {
        self.recent_warnings
            .retain(|_, at| now.since(*at) < QUIET_TIME);
        let repeat = self.recent_warnings.contains_key(text);
        if !repeat {
            self.recent_warnings.insert(text.into(), now);
        }
        repeat
    }
}

fn log(record: &Record, level: Level, grounds: &Grounds) {
    macro_rules! log {
        ($level:expr) => {
            tracing::event!(
                $level,
                kind = record.code(),
                group = record.group().map(|group| group.as_str()),
                node = record.node().map(|node| node.as_str()),
                "{}",
                grounds.text(record)
            )
        };
    }
    match level {
        Level::ERROR => log!(Level::ERROR),
        Level::WARN => log!(Level::WARN),
        Level::INFO => log!(Level::INFO),
        Level::DEBUG => log!(Level::DEBUG),
        Level::TRACE => log!(Level::TRACE),
    }
}
