//! A drill of credentials that stop being accepted.

use std::fs;

use anyhow::Result;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Api;
use serde_json::Value;

use super::{
    replica::{LEADING, LOST_LEASE},
    site::{NAME, PATIENCE, Site, until},
};
use crate::rig::NAMESPACE;

pub(super) async fn revoked(site: &mut Site) -> Result<()> {
    let replica = site.start_leader("a", &[]).await?;
    // A token is valid only while the service account that it was issued for exists.
    let accounts = Api::<ServiceAccount>::namespaced(site.client(), NAMESPACE);
    accounts.delete(NAME, &Default::default()).await?;
    replica.until_logged(LOST_LEASE, 1).await?;
    replica.until_it_complains_of("no credentials").await?;

    let issued = (site.plane.service_account_kubeconfig(NAMESPACE, NAME)).await?;
    let issued: Value = plimsoll_input::read(&issued)?;
    let mut config: Value = plimsoll_input::read(&replica.kubeconfig)?;
    config["users"] = issued["users"].clone();
    fs::write(&replica.kubeconfig, config.to_string())?;
    replica.until_logged(LEADING, 2).await?;
    until("the health check to pass", PATIENCE, async || {
        replica.is_healthy().await
    })
    .await?;
    site.create_pods("web", 4, "500m").await?;
    site.until_purchases(&[2]).await?;
    replica.expect_logged("credentials-refused", 1)
}
