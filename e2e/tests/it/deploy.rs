//! The chart and the plain manifest, as Helm renders them.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use plimsoll_cluster::Kind;
use plimsoll_control_plane::run;
use plimsoll_control_plane::tools::Toolset;
use serde_json::Value;

fn deploy(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR"))
        .with_file_name("crates/controller/deploy")
        .join(path)
}

async fn render(settings: &[&str]) -> anyhow::Result<Vec<Value>> {
    let mut helm = Command::new(Toolset::Clients.install().await?.join("helm"));
    helm.args(["template", "scaler"]).arg(deploy("chart"));
    let text = run(helm.args(settings.iter().flat_map(|setting| ["--set", setting]))).await?;
    Ok(serde_saphyr::from_multiple(&text)?)
}

fn find<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects
        .iter()
        .find(|object| object["kind"] == kind)
        .unwrap_or_else(|| panic!("no {kind}"))
}

#[tokio::test]
async fn the_plain_manifest_is_what_the_chart_renders() {
    let path = format!(
        "{}:{}",
        Toolset::Clients.install().await.unwrap().display(),
        env::var("PATH").unwrap()
    );
    let rendered = run(Command::new(deploy("render")).env("PATH", path))
        .await
        .unwrap();
    let committed = fs::read_to_string(deploy("plimsoll.yaml")).unwrap();
    assert_eq!(
        committed, rendered,
        "run `./render >plimsoll.yaml` in crates/controller/deploy"
    );
    assert!(
        committed.contains(concat!("plimsoll:", env!("CARGO_PKG_VERSION"), "\n")),
        "appVersion is stale"
    );
}

#[tokio::test]
async fn the_role_lets_it_watch_what_it_watches_and_no_more() {
    let objects = render(&["clusterName=demo"]).await.unwrap();
    let words = |list: &Value| serde_json::from_value::<Vec<String>>(list.clone()).unwrap();
    let mut granted = BTreeSet::new();
    for rule in find(&objects, "ClusterRole")["rules"].as_array().unwrap() {
        if words(&rule["verbs"]).contains(&"watch".into()) {
            let group = words(&rule["apiGroups"]).concat();
            granted.extend(
                words(&rule["resources"])
                    .into_iter()
                    .map(|resource| (group.clone(), resource)),
            );
        }
    }
    let watched = (Kind::WATCHED.iter().chain(Kind::OPTIONAL))
        .map(|kind| (kind.group().to_owned(), kind.resource().to_owned()));
    assert_eq!(granted, watched.collect());
}

#[tokio::test]
async fn options_reach_their_objects() {
    let objects = render(&[
        "defaultArgs=null,args={--nodes=1:5:workers}",
        r"serviceAccount.annotations.eks\.amazonaws\.com/role-arn=arn:role",
        "serviceMonitor.enabled=true,serviceMonitor.labels.release=prometheus",
        "prometheusRule.enabled=true,dashboard.enabled=true",
    ])
    .await
    .unwrap();
    let container = &find(&objects, "Deployment")["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(
        container["args"],
        serde_json::json!(["--namespace=default", "--nodes=1:5:workers"])
    );
    let account = &find(&objects, "ServiceAccount")["metadata"];
    assert_eq!(
        account["annotations"]["eks.amazonaws.com/role-arn"],
        "arn:role"
    );
    assert_eq!(
        find(&objects, "ServiceMonitor")["metadata"]["labels"]["release"],
        "prometheus"
    );
    assert!(find(&objects, "PrometheusRule")["spec"]["groups"][0]["rules"][0]["expr"].is_string());
    let dashboard = find(&objects, "ConfigMap")["data"]["plimsoll.json"]
        .as_str()
        .unwrap();
    assert_eq!(
        serde_json::from_str::<Value>(dashboard).unwrap()["title"],
        "Plimsoll"
    );
}

/// The configuration that the container's arguments give.
fn config(objects: &[Value]) -> plimsoll_flags::Config {
    let container = &find(objects, "Deployment")["spec"]["template"]["spec"]["containers"][0];
    let args = container["args"].as_array().unwrap().iter();
    plimsoll_flags::parse(args.map(|arg| arg.as_str().unwrap())).unwrap()
}

#[tokio::test]
async fn one_value_turns_on_the_recommended_options_and_args_have_the_last_word() {
    let may_update_pods = |objects: &[Value]| {
        let rules = find(objects, "ClusterRole")["rules"].as_array().unwrap();
        (rules.iter()).any(|rule| rule["resources"][0] == "pods" && rule["verbs"][1] == "update")
    };
    let plain = render(&["clusterName=demo"]).await.unwrap();
    assert!(!config(&plain).planner.shrink.consolidation.enabled && !may_update_pods(&plain));

    let values =
        "clusterName=demo,recommended=true,rbac.leaseName=ours,args={--repair-nodes=false}";
    let objects = render(&[values]).await.unwrap();
    let config = config(&objects);
    assert!(config.planner.shrink.consolidation.enabled && may_update_pods(&objects));
    let replacement = &config.planner_options.replacement;
    assert!(replacement.outdated && !replacement.repair);
    assert_eq!(config.election.lease_name, "ours");
    assert!(config.warnings.is_empty(), "{:?}", config.warnings);
}

#[test]
fn every_panel_keeps_to_the_chosen_cluster() {
    let text = fs::read_to_string(deploy("chart/files/dashboard.json")).unwrap();
    let dashboard: Value = serde_json::from_str(&text).unwrap();
    for panel in dashboard["panels"].as_array().unwrap() {
        for target in panel["targets"].as_array().unwrap() {
            let query = target["expr"].as_str().unwrap();
            assert!(query.contains("cluster=\"$cluster\""), "{query}");
        }
    }
}

#[tokio::test]
async fn a_release_that_would_manage_no_group_is_refused() {
    let refusal = render(&[]).await.unwrap_err().to_string();
    assert!(refusal.contains("set clusterName"), "{refusal}");
}
