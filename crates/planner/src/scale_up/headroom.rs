//! Room that is kept free without placeholder pods.

use plimsoll_model::{ObjectKey, Placement, Pod, PodSpec, Requirement, Time, Toleration};

use crate::settings::Headroom;

/// One pending pod for each place that is to be kept free. They exist only in the simulation.
pub(crate) fn pods(headroom: &[Headroom]) -> Vec<Pod> {
    let mut pods = Vec::new();
    for (index, headroom) in headroom.iter().enumerate() {
        let Headroom::Pods {
            count,
            requests,
            select,
            tolerate,
        } = headroom
        else {
            continue;
        };
        let spec = PodSpec {
            requests: requests.clone(),
            node_selector: select
                .iter()
                .map(|(key, value)| Requirement::equals(key.clone(), value.clone()))
                .collect(),
            tolerations: tolerate
                .iter()
                .map(|key| Toleration {
                    key: Some(key.clone()),
                    ..Toleration::default()
                })
                .collect(),
            ..PodSpec::default()
        };
        let mut pod = Pod::new(ObjectKey::new("", &format!("headroom-{}", index + 1)), spec);
        pod.placement = Placement::Unschedulable {
            since: Time::default(),
        };
        pods.extend(std::iter::repeat_n(pod, *count as usize));
    }
    pods
}
