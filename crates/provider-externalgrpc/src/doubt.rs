//! A write that the target size has yet to bear out.
//!
//! A server can say yes and do nothing, act minutes after a call has timed out, or replace the
//! instance that it was told to delete. Going on would buy twice, or drain node after node for nothing.

use std::time::Duration;

use plimsoll_model::Problem;
use plimsoll_provider::expectations::LAG;
use tokio::time::Instant;

use crate::problems;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Up,
    Down,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Doubt {
    pub direction: Direction,
    from: u32,
    since: Instant,
    /// No lag accounts for it, so no further write in its direction is made.
    pub is_overdue: bool,
}

impl Doubt {
    pub fn new(direction: Direction, from: u32) -> Self {
        Self {
            direction,
            from,
            since: Instant::now(),
            is_overdue: false,
        }
    }

    /// Being wrong about a removal costs a drain, so that is tried again more rarely.
    fn lifetime(&self) -> Duration {
        Duration::from_mins(match self.direction {
            Direction::Up => 5,
            Direction::Down => 30,
        })
    }

    /// What is left of it after a read.
    pub fn after(self, target: u32, began: Instant) -> Option<Self> {
        let is_shown = match self.direction {
            Direction::Up => target > self.from,
            Direction::Down => target < self.from,
        };
        let age = began.saturating_duration_since(self.since);
        (!is_shown && age < self.lifetime()).then_some(Self {
            is_overdue: age >= LAG,
            ..self
        })
    }

    pub fn problem(&self) -> Problem {
        let (verb, held) = match self.direction {
            Direction::Up => ("raised", "added"),
            Direction::Down => ("lowered", "removed"),
        };
        problems::error(
            "write-not-applied",
            format!(
                "the plugin has not {verb} the target size from {} as it was asked to, so no node is {held} until it does, or for {} minutes",
                self.from,
                self.lifetime().as_secs() / 60
            ),
            "see the plugin's log; if its calls are slow, raise grpc_timeout in --cloud-config",
        )
    }
}
