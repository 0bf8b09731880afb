//! Finding the flags of the autoscaler that runs in a cluster, be it Plimsoll or Cluster Autoscaler.

use std::{collections::BTreeMap, path::Path};

use k8s_openapi::api::{coordination::v1::Lease, core::v1::ConfigMap};
use kube::{Api, Client};
use plimsoll_cluster::Kind;
use plimsoll_flags::Config;
use serde_json::Value;

use super::objects;
use crate::{error::Error, output};

/// Flags that belong to the controller's own process, and may hold its credentials.
const OF_PROCESS: [&str; 3] = ["kubeconfig", "kubernetes", "dry-run"];
const PROGRAMS: [&str; 2] = ["cluster-autoscaler", "plimsoll"];

#[derive(Clone, Debug, PartialEq)]
pub struct Autoscaler {
    /// Where it was found, such as `pod kube-system/cluster-autoscaler-0`.
    pub origin: String,
    pub flags: Vec<String>,
    pub region: Option<String>,
    pod: String,
    is_dry_run: bool,
    /// Flags that are not in the table, such as those of a newer Cluster Autoscaler.
    left_out: Vec<String>,
}

/// What a controller shows of its flags in the status ConfigMap.
pub fn published(flags: &[String]) -> Vec<String> {
    let (mut flags, _) = plimsoll_flags::pairs(flags);
    flags.retain(|(name, _)| !OF_PROCESS.contains(name));
    for (_, file) in flags.iter_mut().filter(|(name, _)| *name == "cloud-config") {
        *file = std::path::absolute(&*file).map_or(file.clone(), |path| path.display().to_string());
    }
    flags
        .iter()
        .map(|(name, value)| format!("--{name}={value}"))
        .collect()
}

/// Looks among the pods of `namespace`, and then of all. A Plimsoll that runs outside the cluster is
/// known by its status ConfigMap.
pub async fn find(
    client: &Client,
    config: &Config,
    namespace: &str,
) -> Result<Option<Autoscaler>, Error> {
    for within in [Some(namespace), None] {
        let mut found = Vec::new();
        let listed =
            objects::list(client, Kind::Pod, within, |pod| found.extend(of_pod(pod))).await;
        listed.map_err(|why| {
            Error::Failed(format!(
                "cannot list pods to find the running autoscaler: {why}"
            ))
        })?;
        if let Some(autoscaler) = choose(client, found).await? {
            return Ok(Some(autoscaler.usable_here()));
        }
    }
    let key = config.status_config_map();
    let status = Api::<ConfigMap>::namespaced(client.clone(), &key.namespace)
        .get_opt(&key.name)
        .await;
    let text = status
        .ok()
        .flatten()
        .and_then(|it| it.data?.remove(plimsoll_driver::FLAGS_KEY));
    let words = text.and_then(|text| serde_json::from_str::<Vec<String>>(&text).ok());
    Ok(words.map(|words| {
        Autoscaler::new(format!("the last leader, from ConfigMap {key}"), &words).usable_here()
    }))
}

/// Where pods differ, as during a rollout, this very pod counts first, and then the leader.
async fn choose(client: &Client, mut found: Vec<Autoscaler>) -> Result<Option<Autoscaler>, Error> {
    let hostname = plimsoll_cluster::live::hostname();
    narrow(&mut found, |it| it.pod == hostname);
    narrow(&mut found, |it| !it.is_dry_run);
    let differ = |found: &[Autoscaler]| found.iter().any(|it| it.flags != found[0].flags);
    if differ(&found) {
        let mut leaders = Vec::new();
        for autoscaler in &found {
            leaders.extend(
                autoscaler
                    .leads(client)
                    .await
                    .then(|| autoscaler.origin.clone()),
            );
        }
        narrow(&mut found, |it| leaders.contains(&it.origin));
    }
    if differ(&found) {
        let origins: Vec<_> = found.iter().take(5).map(|it| it.origin.as_str()).collect();
        return Err(Error::Usage(format!(
            "several autoscalers run with different flags ({}); name the namespace of one with --namespace, or give its flags",
            origins.join(", ")
        )));
    }
    Ok(found.into_iter().next())
}

/// Keeps those that pass, if any does.
fn narrow(found: &mut Vec<Autoscaler>, passes: impl Fn(&Autoscaler) -> bool) {
    if found.iter().any(&passes) {
        found.retain(passes);
    }
}

fn of_pod(pod: &Value) -> Option<Autoscaler> {
    let has_ended = matches!(
        pod["status"]["phase"].as_str(),
        Some("Succeeded" | "Failed")
    );
    let (namespace, name) = (
        pod["metadata"]["namespace"].as_str()?,
        pod["metadata"]["name"].as_str()?,
    );
    let containers = pod["spec"]["containers"]
        .as_array()
        .filter(|_| !has_ended)?;
    containers.iter().find_map(|container| {
        let environment = environment(container, namespace);
        let words = command_line(container, &environment)?;
        let region = ["AWS_REGION", "AWS_DEFAULT_REGION"]
            .iter()
            .find_map(|key| environment.get(*key));
        Some(Autoscaler {
            region: region.cloned(),
            pod: name.into(),
            ..Autoscaler::new(format!("pod {namespace}/{name}"), &words)
        })
    })
}

/// The variables that the manifest itself settles.
fn environment(container: &Value, namespace: &str) -> BTreeMap<String, String> {
    let variable = |it: &Value| {
        let is_namespace = it["valueFrom"]["fieldRef"]["fieldPath"] == "metadata.namespace";
        let value = it["value"].as_str().or(is_namespace.then_some(namespace))?;
        Some((it["name"].as_str()?.to_owned(), value.to_owned()))
    };
    container["env"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(variable)
        .collect()
}

/// The arguments, if the container runs an autoscaler.
fn command_line(container: &Value, environment: &BTreeMap<String, String>) -> Option<Vec<String>> {
    let expand = |word: &str, forms: &[(&str, &str)]| {
        let names = environment
            .iter()
            .flat_map(|it| forms.iter().map(move |form| (it, form)));
        names.fold(word.to_owned(), |word, ((name, value), (open, close))| {
            word.replace(&format!("{open}{name}{close}"), value)
        })
    };
    let given = ["command", "args"]
        .iter()
        .filter_map(|list| container[*list].as_array())
        .flatten();
    let mut words: Vec<_> = given
        .filter_map(Value::as_str)
        .map(|word| expand(word, &[("$(", ")")]))
        .collect();
    if let [shell, options, script, ..] = &words[..]
        && shell.ends_with("sh")
        && options.starts_with('-')
        && options.ends_with('c')
    {
        // shlex makes an empty word of a line's continuation.
        words = shlex::split(&expand(script, &[("${", "}")]).replace("\\\n", ""))?;
    }
    let is_program = |path: &str| PROGRAMS.contains(&path.rsplit('/').next().unwrap_or_default());
    let first_flag = words.iter().position(|word| word.starts_with('-'))?;
    let is_autoscaler = match words[..first_flag].last() {
        // Anything after the program's name would be one of Plimsoll's commands.
        Some(program) => is_program(program),
        None => {
            let image = container["image"].as_str()?.rsplit('/').next()?;
            PROGRAMS.iter().any(|program| image.starts_with(program))
                || words
                    .iter()
                    .any(|word| word.starts_with("--node-group-auto-discovery"))
        }
    };
    is_autoscaler.then(|| words.split_off(first_flag))
}

impl Autoscaler {
    fn new(origin: String, words: &[String]) -> Self {
        let (mut flags, mut left_out) = plimsoll_flags::pairs(words);
        left_out.retain(|word| word.starts_with('-'));
        let is_dry_run = plimsoll_flags::parse(words).is_ok_and(|config| config.dry_run);
        flags.retain(|(name, _)| !OF_PROCESS.contains(name));
        Self {
            origin,
            flags: flags
                .iter()
                .map(|(name, value)| format!("--{name}={value}"))
                .collect(),
            region: None,
            pod: String::new(),
            is_dry_run,
            left_out,
        }
    }

    async fn leads(&self, client: &Client) -> bool {
        let Ok(config) = plimsoll_flags::parse(&self.flags) else {
            return false;
        };
        let leases = Api::<Lease>::namespaced(client.clone(), &config.namespace);
        let lease = leases
            .get_opt(&config.election.lease_name)
            .await
            .ok()
            .flatten();
        lease
            .and_then(|it| it.spec?.holder_identity)
            .is_some_and(|holder| holder == self.pod)
    }

    /// Says what of the flags cannot be used from here, and leaves that out.
    fn usable_here(mut self) -> Self {
        let mut flags = std::mem::take(&mut self.flags);
        if self.pod == plimsoll_cluster::live::hostname() {
            for (name, value) in std::env::vars_os()
                .filter_map(|(a, b)| Some((a.into_string().ok()?, b.into_string().ok()?)))
            {
                flags
                    .iter_mut()
                    .for_each(|flag| *flag = flag.replace(&format!("$({name})"), &value));
            }
        }
        for word in &self.left_out {
            let name = word.split('=').next().unwrap_or_default();
            output::warn(format_args!(
                "{name} of {} is not a known flag, and is left out",
                self.origin
            ));
        }
        for flag in flags {
            let why = match flag.strip_prefix("--cloud-config=") {
                _ if flag.contains("$(") || flag.contains("${") => {
                    "has a variable whose value is not in the manifest"
                }
                Some(file) if !file.is_empty() && !Path::new(file).exists() => {
                    "names a file that is not on this machine"
                }
                _ => {
                    self.flags.push(flag);
                    continue;
                }
            };
            output::warn(format_args!(
                "{flag} of {} {why}, and is left out",
                self.origin
            ));
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn flags(container: Value) -> Option<String> {
        let pod = json!({"metadata": {"namespace": "ops", "name": "a"}, "spec": {"containers": [{"image": "proxy"}, container]}});
        of_pod(&pod).map(|it| it.flags.join(" "))
    }

    #[test]
    fn an_autoscaler_is_known_however_its_manifest_starts_it() {
        let env = json!([{"name": "MAX", "value": "5"}, {"name": "HERE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}]);
        for container in [
            json!({"command": ["./cluster-autoscaler", "--nodes=0:$(MAX):a", "--namespace", "$(HERE)"], "env": env}),
            json!({"image": "r.example:5000/plimsoll:1", "args": ["--nodes=0:5:a", "--kubeconfig=/k", "--namespace=ops"]}),
            json!({"command": ["/bin/sh", "-ec"], "args": ["exec /cluster-autoscaler \\\n --nodes='0:${MAX}:a' --new-flag --namespace=ops"], "env": env}),
        ] {
            assert_eq!(
                flags(container.clone()).as_deref(),
                Some("--nodes=0:5:a --namespace=ops"),
                "{container}"
            );
        }
    }

    #[test]
    fn other_programs_and_plimsolls_own_commands_are_not() {
        for container in [
            json!({"command": ["/cluster-proportional-autoscaler", "--namespace=kube-system"]}),
            json!({"image": "plimsoll", "args": ["record", "--nodes=0:5:a"]}),
            json!({"command": ["/plimsoll", "cost", "--nodes=0:5:a"]}),
            json!({"image": "nginx", "args": ["--v=2"]}),
        ] {
            assert_eq!(flags(container.clone()), None, "{container}");
        }
    }
}
