//! Tags that are well formed and cannot be what was meant. They still apply, as in Cluster Autoscaler.

use plimsoll_model::{
    Problem, Quantity,
    keys::{CPU, EPHEMERAL_STORAGE, MEMORY, NVIDIA_GPU, PODS},
};

use crate::{record::InstanceType, tags::Declared, warning};

/// No node has less memory or disk than this, so the unit was left out or is `m`.
const LEAST_BYTES: Quantity = Quantity::from_mebibytes(64);
const CODE: &str = "implausible-tag";

pub(super) fn problems(declared: &Declared, kinds: &[InstanceType]) -> Vec<Problem> {
    let resources = declared.resources.iter().filter_map(|(name, amount)| {
        let (what, fix) = doubt(name, *amount, kinds)?;
        let message = format!("the tag resources/{name} says {amount}, {what}");
        Some(warning(CODE, message, fix))
    });
    let options = &declared.options;
    let thresholds = [
        (
            "scaledownutilizationthreshold",
            options.utilization_threshold,
        ),
        (
            "scaledowngpuutilizationthreshold",
            options.gpu_utilization_threshold,
        ),
    ];
    let thresholds = thresholds.into_iter().filter_map(|(name, share)| {
        let share = share.filter(|share| *share > 1.0)?;
        let message = format!(
            "the tag autoscaling-options/{name} says {share}, so every node counts as underused"
        );
        Some(warning(
            CODE,
            message,
            "give a share from 0 to 1, such as 0.5",
        ))
    });
    resources.chain(thresholds).collect()
}

/// What is odd about a declared amount, and the fix.
fn doubt(name: &str, amount: Quantity, kinds: &[InstanceType]) -> Option<(String, &'static str)> {
    let exceeds = |has: fn(&InstanceType) -> Quantity| {
        let largest = kinds.iter().max_by_key(|kind| has(kind))?;
        let what = format!("and {} has {}", largest.name, has(largest));
        (amount > has(largest)).then_some((what, "correct or remove the tag"))
    };
    match name {
        MEMORY | EPHEMERAL_STORAGE if amount < LEAST_BYTES => {
            Some(("which is in bytes".into(), "give it a unit, such as Gi"))
        }
        CPU | PODS if amount.is_zero() => {
            Some(("so no pod fits".into(), "correct or remove the tag"))
        }
        CPU => exceeds(|kind| Quantity::from_units(kind.vcpus.into())),
        MEMORY => exceeds(|kind| Quantity::from_mebibytes(kind.memory_mib.into())),
        // Time slicing makes many of one GPU, but nothing makes one of none.
        NVIDIA_GPU if kinds.iter().all(|kind| kind.gpus == 0) => exceeds(|_| Quantity::ZERO),
        _ => None,
    }
}
