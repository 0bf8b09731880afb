//! Label, taint and resource names that Kubernetes or Cluster Autoscaler gives a meaning.

pub const CPU: &str = "cpu";
pub const MEMORY: &str = "memory";
pub const PODS: &str = "pods";
pub const EPHEMERAL_STORAGE: &str = "ephemeral-storage";
pub const NVIDIA_GPU: &str = "nvidia.com/gpu";
pub const NVIDIA_DRA_DRIVER: &str = "gpu.nvidia.com";

pub const RESTART_ALL_FEATURE: &str = "RestartAllContainersOnContainerExits";
pub const USER_NAMESPACE_HOST_NETWORK_FEATURE: &str = "UserNamespacesHostNetworkSupport";
/// The declared node features that a pod can need.
pub const NODE_FEATURES: &[&str] = &[RESTART_ALL_FEATURE, USER_NAMESPACE_HOST_NETWORK_FEATURE];

pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const OS: &str = "kubernetes.io/os";
pub const BETA_OS: &str = "beta.kubernetes.io/os";
pub const ARCH: &str = "kubernetes.io/arch";
pub const BETA_ARCH: &str = "beta.kubernetes.io/arch";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const BETA_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";
pub const REGION: &str = "topology.kubernetes.io/region";
pub const BETA_REGION: &str = "failure-domain.beta.kubernetes.io/region";
pub const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
pub const BETA_INSTANCE_TYPE: &str = "beta.kubernetes.io/instance-type";
pub const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
pub const EXCLUDE_FROM_LOAD_BALANCERS: &str =
    "node.kubernetes.io/exclude-from-external-load-balancers";

pub const TO_BE_DELETED_TAINT: &str = "ToBeDeletedByClusterAutoscaler";
pub const DELETION_CANDIDATE_TAINT: &str = "DeletionCandidateOfClusterAutoscaler";
pub const UNSCHEDULABLE_TAINT: &str = "node.kubernetes.io/unschedulable";
pub const NOT_READY_TAINT: &str = "node.kubernetes.io/not-ready";
pub const UNREACHABLE_TAINT: &str = "node.kubernetes.io/unreachable";
pub const DISK_PRESSURE_TAINT: &str = "node.kubernetes.io/disk-pressure";
pub const NETWORK_UNAVAILABLE_TAINT: &str = "node.kubernetes.io/network-unavailable";
/// No real Node has this taint. It stands for a monitoring agent's condition that calls the node
/// broken, as Kubernetes' own taints stand for its conditions, and it keeps no pod away.
pub const UNHEALTHY_CONDITION: &str = "plimsoll.io/unhealthy-condition";

/// Keeps a notice that came by a queue on its Node. Cluster Autoscaler leaves a taint with this prefix
/// out of its templates.
pub const INTERRUPTION_TAINT: &str = "status-taint.cluster-autoscaler.kubernetes.io/interruption";

/// The label by which a Deployment's ReplicaSet selects its own pods.
pub const POD_TEMPLATE_HASH: &str = "pod-template-hash";
/// Holds that label's value while a pod is out of its ReplicaSet.
pub const RELEASED_LABEL: &str = "plimsoll.io/pod-template-hash";
/// The annotation that names the ReplicaSet meanwhile.
pub const RELEASED_FROM: &str = "plimsoll.io/released-from";
pub const POD_DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";

/// The annotation that holds Plimsoll's versioned state on a Node or on the Lease.
pub const STATE_ANNOTATION: &str = "plimsoll.io/state";

/// Whether a resource counts network addresses or interfaces.
pub fn is_address_count(resource: &str) -> bool {
    resource.starts_with("vpc.amazonaws.com/")
}

/// Whether a resource is a GPU or the like, or a slice of one.
pub fn is_accelerator(resource: &str) -> bool {
    [
        "nvidia.com/",
        "amd.com/gpu",
        "habana.ai/",
        "aws.amazon.com/neuron",
    ]
    .iter()
    .any(|prefix| resource.starts_with(prefix))
}

/// Whether a DRA driver's devices are GPUs or the like, as those of `gpu.nvidia.com` are.
pub fn is_accelerator_driver(driver: &str) -> bool {
    (driver.split(['.', '-'])).any(|word| ["gpu", "tpu", "npu", "neuron", "gaudi"].contains(&word))
}

pub fn is_label_value(text: &str) -> bool {
    text.len() <= 63 && is_word(text)
}

pub fn is_label_key(text: &str) -> bool {
    let (domain, name) = text.split_once('/').unwrap_or(("-", text));
    let domain_fits = !text.contains('/') || ((1..=253).contains(&domain.len()) && is_word(domain));
    domain_fits && !name.is_empty() && is_label_value(name)
}

fn is_word(text: &str) -> bool {
    const INNER: [char; 3] = ['-', '_', '.'];
    text.chars()
        .all(|c| c.is_ascii_alphanumeric() || INNER.contains(&c))
        && text.trim_matches(INNER) == text
}
