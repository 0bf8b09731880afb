//! One read of a cluster and its groups, live or from dumps, for the commands that change nothing.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use k8s_openapi::api::coordination::v1::Lease;
use plimsoll_cluster::{Change, Store, convert, live::Connection};
use plimsoll_flags::Config;
use plimsoll_input::InputError;
use plimsoll_inspect::Situation;
use plimsoll_model::{Cluster, ClusterDetails, OwnerKind, PastDecision, Problem, Severity, keys};
use plimsoll_planner::{Inputs, Planner};
use plimsoll_provider::{Clock, Provider, Scope};

use super::autoscaler::{self, Autoscaler};
use crate::{
    error::Error,
    metrics::CloudCalls,
    output::{self, Format},
    providers::{self, Backend, Wiring},
    wiring,
};

#[derive(Debug, clap::Args)]
#[command(after_help = FLAGS_HELP)]
pub struct Sources {
    /// Read the cluster from the output of `kubectl get -o yaml` or `-o json`
    #[arg(long, value_name = "FILE")]
    cluster: Vec<PathBuf>,
    /// Read the groups from the output of the AWS CLI's describe commands
    #[arg(long, value_name = "FILE", num_args = 1..)]
    aws: Vec<PathBuf>,
    #[command(flatten)]
    pub access: Access,
}

pub const FLAGS_HELP: &str = "The controller's flags say which groups there are and how to decide. Unless they name groups,\n\
    a live cluster's running Plimsoll or Cluster Autoscaler supplies those that are not given.";

// The options that kubectl has too.
#[derive(Clone, Debug, clap::Args)]
pub struct Access {
    /// The namespace of the pod or workload, and the first in which to look for the autoscaler
    #[arg(short = 'n', value_name = "NAMESPACE", value_parser = namespace)]
    pub namespace: Option<String>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    pub output: Format,
}

fn namespace(text: &str) -> Result<String, &'static str> {
    let is_name = !text.is_empty() && keys::is_label_value(text);
    is_name
        .then(|| text.into())
        .ok_or("it is not the name of a namespace")
}

/// Where the cluster and the groups are to be read from.
pub struct OpenSources<'a> {
    /// Those given, over those of the running autoscaler.
    #[cfg_attr(not(feature = "simulate"), expect(dead_code))]
    pub flags: Vec<String>,
    pub config: Config,
    pub dumps: &'a [PathBuf],
    /// `None` if the cluster comes from dumps.
    pub connection: Option<Connection>,
    pub provider: Arc<dyn Provider>,
    /// Why no flag names any group, if none does.
    pub groupless: Option<Error>,
}

/// One decision, and all that a command may ask about it.
#[derive(Clone, Copy)]
pub struct Decided<'a> {
    pub inputs: Inputs<'a>,
    pub situation: Situation<'a>,
    pub planner: &'a Planner,
}

pub struct ClusterSnapshot {
    pub cluster: Cluster,
    details: ClusterDetails,
    /// Objects that could not be read, and missing optional permissions.
    pub problems: Vec<Problem>,
    /// What the running controller has stored on its Lease.
    intents: Option<String>,
}

impl Sources {
    #[cfg(feature = "simulate")]
    pub fn live(access: Access) -> Self {
        Self {
            cluster: Vec::new(),
            aws: Vec::new(),
            access,
        }
    }

    /// Runs `work` where it can do I/O.
    pub fn with<T>(
        &self,
        flags: &[String],
        work: impl AsyncFnOnce(OpenSources<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.even_without_groups(flags, async |mut opened| match opened.groupless.take() {
            Some(error) => Err(error),
            None => work(opened).await,
        })
    }

    pub fn even_without_groups<T>(
        &self,
        flags: &[String],
        work: impl AsyncFnOnce(OpenSources<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let runtime = wiring::runtime()?;
        let result = runtime.block_on(async { work(self.open(flags).await?).await });
        runtime.shutdown_background();
        result
    }

    async fn open(&self, given: &[String]) -> Result<OpenSources<'_>, Error> {
        let (mut flags, mut config) = (
            given.to_vec(),
            plimsoll_flags::parse(given).map_err(Error::usage)?,
        );
        if !self.cluster.is_empty() && self.aws.is_empty() {
            return Err(Error::usage(
                "--cluster needs --aws FILE..., so that the groups are from the same moment",
            ));
        }
        let connection = match self.cluster.is_empty() {
            true => Some(wiring::connect(&config, self.access.context.as_deref()).await?),
            false => None,
        };
        let (mut region, mut groupless) = (None, None);
        if let Some(connection) = connection.as_ref().filter(|_| !names_groups(&config)) {
            let namespace = self.access.namespace.as_ref().unwrap_or(&config.namespace);
            match autoscaler::find(
                &connection.client().map_err(Error::usage)?,
                &config,
                namespace,
            )
            .await
            {
                Ok(Some(found)) => {
                    (flags, config) = adopt(&found, given, config)?;
                    region = found.region.filter(|_| {
                        REGION_VARIABLES
                            .iter()
                            .all(|it| std::env::var_os(it).is_none())
                    });
                }
                Ok(None) => {}
                Err(error) => groupless = Some(error),
            }
            let none = "no running Plimsoll or Cluster Autoscaler shows which groups to read; give --node-group-auto-discovery or --nodes";
            groupless = groupless.or((!names_groups(&config)).then(|| Error::usage(none)));
        }
        let provider = match connection.as_ref().filter(|_| self.aws.is_empty()) {
            Some(cluster) => {
                let wiring = Wiring {
                    config: &config,
                    cluster,
                    fence: None,
                    calls: CloudCalls::default(),
                    region: region.as_deref(),
                };
                let connected = Backend::named(&config.cloud.provider)?
                    .connect(wiring)
                    .await;
                connected.map_err(|error| groupless.take().unwrap_or(error))?
            }
            None => providers::offline(&config, &self.aws)?,
        };
        Ok(OpenSources {
            flags,
            config,
            dumps: &self.cluster,
            connection,
            provider,
            // Without flags, every group in the files counts.
            groupless: groupless.filter(|_| self.aws.is_empty()),
        })
    }
}

const REGION_VARIABLES: [&str; 2] = ["AWS_REGION", "AWS_DEFAULT_REGION"];

/// The other backends find their groups without being told, or say what they lack.
fn names_groups(config: &Config) -> bool {
    let cloud = &config.cloud;
    cloud.provider != "aws" || !cloud.nodes.is_empty() || !cloud.auto_discovery.is_empty()
}

/// The autoscaler's flags under those given, which `config` is of.
fn adopt(
    found: &Autoscaler,
    given: &[String],
    config: Config,
) -> Result<(Vec<String>, Config), Error> {
    // A namespace that was given has served to find it. Its own flags say where its Lease is.
    let (mut given, _) = plimsoll_flags::pairs(given);
    given.retain(|(name, _)| *name != "namespace");
    let given: Vec<_> = given
        .iter()
        .map(|(name, value)| format!("--{name}={value}"))
        .collect();
    output::warn(format_args!(
        "using the flags of {}: {}",
        found.origin,
        found.flags.join(" ")
    ));
    let flags = plimsoll_flags::overlay(&found.flags, &given);
    let mut adopted = plimsoll_flags::parse(&flags)
        .map_err(|error| Error::Usage(format!("the flags of {}: {error}", found.origin)))?;
    let strays: Vec<_> = config
        .warnings
        .into_iter()
        .filter(|it| !adopted.warnings.contains(it))
        .collect();
    adopted.warnings.extend(strays);
    Ok((flags, adopted))
}

impl ClusterSnapshot {
    /// What the running controller has stored of its decisions, oldest first.
    pub fn decisions(&self, config: &Config) -> Vec<PastDecision> {
        let status = self.cluster.config_maps.get(&config.status_config_map());
        let text = status.and_then(|data| data.get(plimsoll_driver::DECISIONS_KEY));
        text.map_or(Ok(Vec::new()), |text| serde_json::from_str(text))
            .unwrap_or_else(|error| {
                output::warn(format_args!("the stored decisions cannot be read: {error}"));
                Vec::new()
            })
    }
}

impl OpenSources<'_> {
    pub async fn read(&self) -> Result<ClusterSnapshot, Error> {
        let (store, intents) = match &self.connection {
            Some(connection) => self.read_live(connection).await?,
            None => self.read_dumps()?,
        };
        for key in self.provider.config_maps() {
            self.provider.configure(
                &key,
                store
                    .cluster()
                    .config_maps
                    .get(&key)
                    .unwrap_or(&BTreeMap::new()),
            );
        }
        self.provider
            .observe(Scope::All)
            .await
            .map_err(|error| Error::Failed(format!("cannot read the node groups: {error}")))?;
        Ok(ClusterSnapshot {
            problems: store.problems(),
            details: store.details().clone(),
            cluster: store.into_cluster(),
            intents,
        })
    }

    async fn read_live(&self, connection: &Connection) -> Result<(Store, Option<String>), Error> {
        let mut config_maps = wiring::config_maps(&self.config, &*self.provider);
        config_maps.push(self.config.status_config_map());
        let store = connection
            .read_once(config_maps)
            .await
            .map_err(Error::failed)?;
        let leases = kube::Api::<Lease>::namespaced(
            connection.client().map_err(Error::usage)?,
            &self.config.namespace,
        );
        let lease = leases
            .get_opt(&self.config.election.lease_name)
            .await
            .unwrap_or_else(|error| {
                output::warn(format_args!(
                    "backoffs are not known, as the Lease cannot be read: {error}"
                ));
                None
            });
        Ok((
            store,
            lease.and_then(|lease| lease.metadata.annotations?.remove(keys::STATE_ANNOTATION)),
        ))
    }

    fn read_dumps(&self) -> Result<(Store, Option<String>), Error> {
        let (mut store, mut intents) = (Store::default(), None);
        let mut newest_kubelet = None;
        for path in self.dumps {
            let mut useful = false;
            plimsoll_input::read_objects(path, |item| {
                let (object, metadata) = (&item.value, &item.value["metadata"]);
                if object["kind"] == "Lease"
                    && metadata["name"] == *self.config.election.lease_name
                    && metadata["namespace"] == *self.config.namespace
                {
                    intents = metadata["annotations"][keys::STATE_ANNOTATION]
                        .as_str()
                        .map(str::to_owned);
                    useful = true;
                }
                let kubelet = object["status"]["nodeInfo"]["kubeletVersion"].as_str();
                newest_kubelet = newest_kubelet.max(kubelet.and_then(convert::minor_version));
                if let Some(change) = convert::detailed_value(object) {
                    if metadata["name"].as_str().is_none_or(str::is_empty) {
                        return Err(InputError::new(
                            path.display(),
                            Some(item.line),
                            "this object has no metadata.name",
                        ));
                    }
                    store.apply(change);
                    useful = true;
                }
                Ok(())
            })
            .map_err(Error::usage)?;
            // A failed export must not pass for a cluster with nothing to do.
            if !useful {
                return Err(Error::Usage(format!(
                    "{}: it has no pod, node or other object that Plimsoll reads",
                    path.display()
                )));
            }
        }
        // A dump does not say what the API server is, and no kubelet may be newer than that.
        for change in Change::all_listed().chain(newest_kubelet.map(Change::ServerVersion)) {
            store.apply(change);
        }
        Ok((store, intents))
    }

    /// Makes the decision that the controller would, from what it has stored.
    pub fn decide<T>(
        &self,
        snapshot: &ClusterSnapshot,
        render: impl FnOnce(Decided<'_>) -> T,
    ) -> T {
        let (settings, conventions, now) = (
            &self.config.planner,
            self.provider.conventions(),
            Clock::System.now(),
        );
        let mut planner = Planner::with_options(
            settings.clone(),
            self.config.planner_options.clone(),
            conventions.clone(),
            0,
        );
        let learned = snapshot
            .cluster
            .config_maps
            .get(&self.config.status_config_map())
            .and_then(|data| data.get(plimsoll_driver::LEARNED_KEY));
        let restored = [
            learned.map(|text| planner.restore_learned(text)),
            snapshot
                .intents
                .as_ref()
                .map(|text| planner.restore_intents(text, now)),
        ];
        for error in restored.into_iter().flatten().filter_map(Result::err) {
            output::warn(format_args!(
                "some of the controller's stored state is ignored, as {error}"
            ));
        }
        let groups = self.provider.groups();
        let group_details = self.provider.group_details();
        let mut inputs = Inputs::new(&snapshot.cluster, &groups, now);
        inputs.cluster_details = &snapshot.details;
        inputs.group_details = &group_details;
        inputs.at_once = true;
        let plan = planner.decide(inputs).plan;
        let situation = Situation {
            cluster: &snapshot.cluster,
            groups: &groups,
            settings,
            conventions: &conventions,
            plan: &plan,
            report: planner.report(),
        };
        render(Decided {
            inputs,
            situation,
            planner: &planner,
        })
    }

    /// Reads, and says on standard error what may make the answer less than whole.
    pub async fn read_and_warn(&self) -> Result<ClusterSnapshot, Error> {
        let snapshot = self.read().await?;
        let provider = self.provider.problems();
        for warning in self.config.warnings.iter().chain(
            snapshot
                .problems
                .iter()
                .chain(&provider)
                .map(|problem| &problem.message),
        ) {
            output::warn(warning);
        }
        for group in self.provider.groups() {
            // Its nodes would pass for those of no group.
            let errors = (group.problems.iter()).filter(|it| it.severity == Severity::Error);
            for problem in errors.filter(|_| group.instances.is_empty()) {
                output::warn(format_args!("group {}: {}", group.id, problem.message));
            }
        }
        let cluster = &snapshot.cluster;
        let mut owners = cluster
            .pods
            .values()
            .filter_map(|it| it.policy.owner.as_ref());
        if cluster.controllers.is_empty() && owners.any(|it| it.kind == OwnerKind::ReplicaSet) {
            output::warn(
                "there are pods of ReplicaSets but no ReplicaSet, so they seem orphaned; a dump needs those too",
            );
        }
        Ok(snapshot)
    }
}
