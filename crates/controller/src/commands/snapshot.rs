//! `plimsoll snapshot`: the cluster and its groups as a scenario file.

use std::{collections::BTreeMap, process::ExitCode};

use kube::{Client, api::GetParams};
use plimsoll_cluster::Kind;
use plimsoll_model::ObjectKey;
use plimsoll_provider::Scope;
use plimsoll_scenario::Snapshot;
use serde_json::Value;

use super::{
    objects,
    sources::{OpenSources, Sources},
};
use crate::{
    error::Error,
    output::{self, Format},
    wiring,
};

const KINDS: [Kind; 9] = [
    Kind::Namespace,
    Kind::Node,
    Kind::CsiNode,
    Kind::StorageClass,
    Kind::Volume,
    Kind::Claim,
    Kind::DaemonSet,
    Kind::Budget,
    Kind::Pod,
];
/// These are read once, and are not followed in a recording.
const DEVICE_KINDS: [Kind; 3] = [Kind::DeviceClass, Kind::ResourceSlice, Kind::ResourceClaim];

/// Each kind that was listed, with the resource version of its list.
pub type Versions = Vec<(Kind, String)>;

pub fn run(sources: &Sources, flags: &[String]) -> Result<ExitCode, Error> {
    let scenario = sources.with(flags, async |opened| {
        let mut snapshot = Snapshot::new(wiring::config_maps(&opened.config, &*opened.provider));
        read(&opened, |object| snapshot.add(object)).await?;
        (snapshot.into_scenario(&opened.provider.groups(), &opened.flags)).map_err(unwritable)
    })?;
    match sources.access.output {
        Format::Text => output::print(&scenario.to_yaml().map_err(Error::failed)?)?,
        Format::Json => output::print_json(&scenario)?,
    }
    Ok(ExitCode::SUCCESS)
}

pub fn unwritable(why: String) -> Error {
    Error::Failed(format!(
        "this cluster cannot be written as a scenario: {why}"
    ))
}

/// Hands over each object that a scenario may hold, and then has the provider read its groups.
pub async fn read(
    opened: &OpenSources<'_>,
    mut keep: impl FnMut(&Value),
) -> Result<Versions, Error> {
    let mut add = |object: &Value| {
        if object["kind"] == "ConfigMap" {
            let named = |field: &str| object["metadata"][field].as_str().unwrap_or_default();
            let data: BTreeMap<_, _> =
                serde_json::from_value(object["data"].clone()).unwrap_or_default();
            opened
                .provider
                .configure(&ObjectKey::new(named("namespace"), named("name")), &data);
        }
        keep(object);
    };
    let mut versions = Versions::new();
    if let Some(connection) = &opened.connection {
        let config_maps = wiring::config_maps(&opened.config, &*opened.provider);
        versions = read_live(
            &connection.client().map_err(Error::usage)?,
            &config_maps,
            &mut add,
        )
        .await?;
    }
    for path in opened.dumps {
        let each = |item: plimsoll_input::Item| {
            add(&item.value);
            Ok(())
        };
        plimsoll_input::read_objects(path, each).map_err(Error::usage)?;
    }
    let observed = opened.provider.observe(Scope::All).await;
    observed.map_err(|error| Error::Failed(format!("cannot read the node groups: {error}")))?;
    Ok(versions)
}

async fn read_live(
    client: &Client,
    config_maps: &[ObjectKey],
    add: &mut impl FnMut(&Value),
) -> Result<Versions, Error> {
    let (mut versions, mut has_claims) = (Versions::new(), false);
    for kind in KINDS.into_iter().chain(DEVICE_KINDS) {
        let is_for_devices = DEVICE_KINDS.contains(&kind);
        // Most clusters have no DRA, and need not be warned that it cannot be read.
        if is_for_devices && !has_claims {
            break;
        }
        let each = |object: &Value| {
            has_claims |= object["spec"]["resourceClaims"].is_array();
            add(object);
        };
        match objects::list(client, kind, None, each).await {
            Ok(_) if is_for_devices => {}
            Ok(version) => versions.push((kind, version)),
            Err(why) if kind.is_required() => {
                return Err(Error::Failed(format!(
                    "cannot list {}: {why}",
                    kind.resource()
                )));
            }
            Err(why) => output::warn(format_args!("{} are left out: {why}", kind.resource())),
        }
    }
    for key in config_maps {
        let request = objects::request(Kind::ConfigMap, Some(&key.namespace))
            .get(&key.name, &GetParams::default());
        match client.request(request.map_err(Error::usage)?).await {
            Ok(config_map) => add(&config_map),
            Err(kube::Error::Api(status)) if status.code == 404 => {}
            Err(error) => output::warn(format_args!(
                "ConfigMap {key} is left out: {}",
                objects::cause(&error)
            )),
        }
    }
    Ok(versions)
}
