//! The checker notices a ProvisioningRequest that is answered wrongly, or not at all.

use super::{assert_broke, on_file, sabotage::Sabotage};
use crate::{Promise, Step};

const FILE: &str = "devices/provisioning-request";

#[test]
fn provisioned_on_too_few_nodes() {
    let sabotage = Sabotage {
        shrinks_requests: true,
        ..Sabotage::default()
    };
    let run = sabotage.play(&on_file(FILE));
    assert_broke(
        &run,
        Promise::PodsHaveSomewhereToGo,
        "3 of its pods have no node",
    );
}

#[test]
fn never_answered() {
    let mut scenario = on_file(FILE);
    scenario.timeline = vec![Step::Wait(std::time::Duration::from_hours(1))];
    // This one's API server takes no write to a request.
    let sabotage = Sabotage {
        blind: true,
        ..Sabotage::default()
    };
    assert_broke(
        &sabotage.play(&scenario),
        Promise::EveryWaitHasAReason,
        "no answer",
    );
}
