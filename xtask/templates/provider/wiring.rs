//! `--cloud-provider=my-cloud`.

use std::sync::Arc;

use plimsoll_provider::Fence;
use plimsoll_provider_my_cloud::{Backend, cloud::Cloud};

use super::{Connected, Wiring};

/// The flags that choose groups are in `wiring.config.cloud`.
pub(super) async fn connect(wiring: Wiring<'_>) -> Connected {
    let fence = wiring.fence.unwrap_or_else(Fence::closed);
    Ok(Arc::new(Backend::new(Cloud::default(), fence)))
}
