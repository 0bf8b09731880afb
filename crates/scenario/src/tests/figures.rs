//! Claims about cost and waiting, which take two runs to show.

use super::scenarios;
use crate::{Figures, load, simulate};

fn figures(file: &str, name: &str) -> Figures {
    let all = load(&scenarios().join(file)).unwrap();
    let scenario = all.iter().find(|it| it.name == name).unwrap();
    simulate(scenario).unwrap().figures
}

#[test]
fn a_wave_of_spot_notices_leaves_pods_pending_for_under_half_as_long() {
    let [with, without] = ["spot-wave", "spot-wave/without-the-flag"]
        .map(|name| figures("replace/spot-wave.yaml", name).pod_waiting_seconds);
    assert!(with < without / 2.0, "{with} s against {without} s");
}
