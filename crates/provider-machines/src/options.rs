//! What the caller chooses.

use std::{fmt, pin::Pin, sync::Arc};

/// Which machine API, and which of its groups.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Backend<'a> {
    /// The MachineDeployments, MachineSets and MachinePools that have a maximum size and match one of
    /// the `--node-group-auto-discovery` values, if there are any.
    ClusterApi {
        /// Usually `cluster.x-k8s.io`.
        api_group: &'a str,
        discovery: &'a [String],
    },
    /// The MachineDeployments that the `--nodes` values name.
    Mcm { nodes: &'a [String] },
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Observe from watches, which can lag others' writes by an instant. Writes always read afresh.
    pub watch: bool,
    pub management_throttle: Throttle,
    pub workload_throttle: Throttle,
    /// `CAPI_VERSION`. Without it, the version that the server prefers.
    pub api_version: Option<String>,
    /// `CAPI_SCALE_ZERO_DEFAULT_ARCH`.
    pub default_architecture: Option<String>,
}

type Turn = Pin<Box<dyn Future<Output = ()> + Send>>;

/// Waited for before each call to a cluster. The default does not wait.
#[derive(Clone, Default)]
pub struct Throttle(Option<Arc<dyn Fn() -> Turn + Send + Sync>>);

impl Throttle {
    pub fn new<F>(wait: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        Self(Some(Arc::new(move || Box::pin(wait()))))
    }

    pub(crate) async fn wait(&self) {
        if let Some(wait) = &self.0 {
            wait().await;
        }
    }
}

impl fmt::Debug for Throttle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Throttle")
    }
}
