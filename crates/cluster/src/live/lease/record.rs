//! A Lease as it was read. It is written back whole, so its resource version makes each update a
//! compare-and-swap.

use std::time::Duration;

use plimsoll_model::keys;
use serde_json::{Value, json};

use super::LeaseOptions;
use crate::edit::set;

#[derive(Clone)]
pub(super) struct Record(pub Value);

/// The present time in the form that a Lease keeps, so that it reads back the same.
pub(super) fn micro_time() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}

impl Record {
    pub fn blank(options: &LeaseOptions) -> Self {
        Self(json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"namespace": options.namespace, "name": options.name},
        }))
    }

    pub fn is_stored(&self) -> bool {
        self.0["metadata"]["resourceVersion"].is_string()
    }

    pub fn spec(&self) -> &Value {
        &self.0["spec"]
    }

    pub fn holder(&self) -> Option<&str> {
        self.spec()["holderIdentity"]
            .as_str()
            .filter(|holder| !holder.is_empty())
    }

    pub fn acquired(&self) -> Option<&str> {
        self.spec()["acquireTime"].as_str()
    }

    pub fn duration(&self) -> Option<Duration> {
        let seconds = self.spec()["leaseDurationSeconds"].as_u64()?;
        Some(Duration::from_secs(seconds.min(i32::MAX as u64)))
    }

    pub fn state(&self) -> Option<&str> {
        self.0["metadata"]["annotations"][keys::STATE_ANNOTATION].as_str()
    }

    pub fn set_state(&mut self, state: &str) {
        set(
            &mut self.0,
            &["metadata", "annotations"],
            keys::STATE_ANNOTATION,
            state.into(),
        );
    }

    pub fn acquire(&mut self, identity: &str, at: &str) {
        let earlier = self.spec()["leaseTransitions"].as_i64().unwrap_or(0);
        let transitions = earlier
            .saturating_add(self.is_stored().into())
            .min(i32::MAX.into());
        self.set("holderIdentity", identity);
        self.set("acquireTime", at);
        self.set("leaseTransitions", transitions);
    }

    pub fn renew(&mut self, duration: Duration) {
        // Rounded up: others must never wait less than the holder counts on.
        let seconds = duration.as_millis().div_ceil(1000);
        self.set(
            "leaseDurationSeconds",
            i32::try_from(seconds).unwrap_or(i32::MAX),
        );
        self.set("renewTime", micro_time());
    }

    pub fn release(&mut self) {
        self.set("holderIdentity", "");
        self.renew(Duration::from_secs(1));
    }

    fn set(&mut self, field: &str, value: impl Into<Value>) {
        set(&mut self.0, &["spec"], field, value.into());
    }
}
