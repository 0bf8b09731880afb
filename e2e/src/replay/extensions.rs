//! What a scenario needs beside Kubernetes itself: custom resources, and DRA drivers.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;
use kube::api::{DeleteParams, ListParams, PostParams};
use plimsoll_control_plane::wait_for;
use plimsoll_scenario::{DraDriver, ObjectRef, Scenario};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{aws::Aws, objects::Objects};
use crate::rig::objects::create;

const CUSTOM_GROUP: &str = "autoscaling.x-k8s.io";
const TICK: Duration = Duration::from_millis(250);

/// Defines each custom resource that the scenario has, with a schema that takes anything.
pub(super) async fn define_custom_resources(scenario: &Scenario, objects: &Objects) -> Result<()> {
    let references = scenario.manifests().map(|it| it.reference());
    let by_kind: BTreeMap<_, _> = references.map(|it| (it.kind.clone(), it)).collect();
    for (kind, reference) in by_kind {
        let Some((CUSTOM_GROUP, version)) =
            reference.api_version().and_then(|it| it.split_once('/'))
        else {
            continue;
        };
        let plural = format!("{}s", kind.to_lowercase());
        let definition = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{CUSTOM_GROUP}")},
            "spec": {
                "group": CUSTOM_GROUP,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [{
                    "name": version, "served": true, "storage": true, "subresources": {"status": {}},
                    "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
                }],
            },
        });
        create(&objects.client, &serde_json::from_value(definition)?).await?;
        let api = objects.api(&reference)?;
        wait_for(
            &format!("{plural} to be served"),
            Duration::from_secs(60),
            || async { Ok(api.list(&ListParams::default()).await.ok().map(drop)) },
        )
        .await?;
    }
    Ok(())
}

/// Publishes the driver's slice for each node of its group, and deletes it once the node has gone.
pub(super) fn dra_driver(
    driver: DraDriver,
    objects: &Objects,
    aws: &Aws,
) -> Result<impl Future<Output = ()> + use<>> {
    let api = objects.api(&ObjectRef::new("ResourceSlice", None, ""))?;
    let aws = aws.clone();
    // By node: when its slice is due, and the slice's name once it is there.
    let mut slices = BTreeMap::<String, (Instant, Option<String>)>::new();
    Ok(async move {
        loop {
            let kubelets = aws.kubelets();
            let own = kubelets.iter().filter(|it| it.group() == driver.group);
            let nodes: Vec<_> = own.map(|it| it.node_name().to_owned()).collect();
            for node in &nodes {
                let new = (Instant::now() + driver.after.0, None);
                let (due, published) = slices.entry(node.clone()).or_insert(new);
                if published.is_none()
                    && *due <= Instant::now()
                    && let Ok(slice) = serde_json::from_value(driver.slice(node))
                {
                    match api.create(&PostParams::default(), &slice).await {
                        Ok(made) => *published = made.metadata.name,
                        Err(error) => eprintln!("cannot publish the slice of {node}: {error}"),
                    }
                }
            }
            let gone: Vec<_> = slices
                .extract_if(.., |node, _| !nodes.contains(node))
                .collect();
            for name in gone.into_iter().filter_map(|(_, (_, name))| name) {
                if let Err(error) = api.delete(&name, &DeleteParams::default()).await {
                    eprintln!("cannot delete the slice {name}: {error}");
                }
            }
            sleep(TICK).await;
        }
    })
}
