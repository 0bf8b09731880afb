//! Every call to AWS. Timeouts, retries and pacing are here and not in the SDK, which would retry writes.

macro_rules! client_config {
    ($sdk:ident, $service:literal, $connection:expr) => {{
        let mut config = $sdk::config::Builder::from($connection.config())
            .retry_config(aws_smithy_types::retry::RetryConfig::disabled());
        if let Some(endpoint) = $connection.endpoint($service) {
            config = config.endpoint_url(&endpoint.url);
            if let Some(region) = &endpoint.signing_region {
                config = config.region(aws_config::Region::new(region.clone()));
            }
        }
        config
    }};
}

mod activities;
mod autoscaling;
mod date;
mod ec2;
mod eks;
mod failure;
mod limiter;
mod prices;
mod requirements;
mod sqs;
#[cfg(test)]
mod tests;
mod writes;

use std::{
    collections::BTreeMap,
    error::Error,
    ops::RangeInclusive,
    sync::{Mutex, OnceLock, atomic::AtomicBool},
    time::Duration,
};

use aws_smithy_runtime_api::client::{orchestrator::HttpResponse, result::SdkError};
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use plimsoll_model::Time;
use plimsoll_provider::Fence;
use tokio::time::Instant;

pub use self::{
    activities::Span,
    autoscaling::GroupReply,
    failure::{Failure, Kind},
    limiter::Priority,
    sqs::{BATCH, Message},
    writes::Launched,
};
use self::{date::LastDate, limiter::Limiter};
use crate::{Call, CallObserver, Connection, lock};

const TIMEOUT: Duration = Duration::from_secs(10);
/// A page of large groups is slow to make and, on a tenth of a CPU, to parse.
const GROUPS_TIMEOUT: Duration = Duration::from_secs(20);
const READ_ATTEMPTS: u32 = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(250);
const DENIAL_LASTS: Duration = Duration::from_secs(3600);
const MOST_PAGES: usize = 1000;

/// An IAM action.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Action {
    pub service: &'static str,
    pub name: &'static str,
}

impl Action {
    pub const GROUPS: Self = Self::scaling("DescribeAutoScalingGroups");
    pub const ACTIVITIES: Self = Self::scaling("DescribeScalingActivities");
    pub const INSTANCES: Self = Self::scaling("DescribeAutoScalingInstances");
    pub const CONFIGURATIONS: Self = Self::scaling("DescribeLaunchConfigurations");
    pub const REFRESHES: Self = Self::scaling("DescribeInstanceRefreshes");
    pub const WARM_POOL: Self = Self::scaling("DescribeWarmPool");
    pub const SET_DESIRED: Self = Self::scaling("SetDesiredCapacity");
    pub const TERMINATE: Self = Self::scaling("TerminateInstanceInAutoScalingGroup");
    pub const LAUNCH: Self = Self::scaling("LaunchInstances");
    pub const PROTECT: Self = Self::scaling("SetInstanceProtection");
    pub const TEMPLATES: Self = Self::ec2("DescribeLaunchTemplateVersions");
    /// Needed by [`Self::TEMPLATES`] to resolve an image alias.
    pub const ALIAS: Self = Self {
        service: "ssm",
        name: "GetParameters",
    };
    pub const IMAGES: Self = Self::ec2("DescribeImages");
    pub const TYPES: Self = Self::ec2("DescribeInstanceTypes");
    pub const MATCHES: Self = Self::ec2("GetInstanceTypesFromInstanceRequirements");
    pub const NODE_GROUP: Self = Self {
        service: "eks",
        name: "DescribeNodegroup",
    };

    pub const SPOT_PRICES: Self = Self::ec2("DescribeSpotPriceHistory");
    pub const RESERVATIONS: Self = Self::ec2("DescribeCapacityReservations");
    pub const ON_DEMAND_PRICES: Self = Self {
        service: "pricing",
        name: "GetProducts",
    };
    pub const QUEUE_URL: Self = Self::sqs("GetQueueUrl");
    pub const RECEIVE: Self = Self::sqs("ReceiveMessage");
    pub const DELETE: Self = Self::sqs("DeleteMessage");

    const fn sqs(name: &'static str) -> Self {
        Self {
            service: "sqs",
            name,
        }
    }

    const fn scaling(name: &'static str) -> Self {
        Self {
            service: "autoscaling",
            name,
        }
    }

    const fn ec2(name: &'static str) -> Self {
        Self {
            service: "ec2",
            name,
        }
    }

    /// What is lost where IAM does not allow it.
    pub fn loss(self) -> &'static str {
        match self {
            Self::GROUPS => "no group can be read",
            Self::ACTIVITIES => {
                "a failed launch is noticed only when it times out, and an instance refresh not at all"
            }
            Self::WARM_POOL => {
                "warm pool instances are found by listing every instance in the region"
            }
            Self::INSTANCES => "warm pool instances are not recognised",
            Self::CONFIGURATIONS | Self::TEMPLATES => {
                "an empty group's next node is predicted from its tags and policy alone"
            }
            Self::REFRESHES => "the end of an instance refresh is guessed from scaling activities",
            Self::SET_DESIRED => "no group can grow",
            Self::TERMINATE => "no group can shrink",
            Self::LAUNCH => "AWS picks the zone of each new instance",
            Self::PROTECT => "unfilled demand stands while a group has busy instances",
            Self::ALIAS => "an image that is named by an SSM parameter is not known",
            Self::SPOT_PRICES => "Spot prices are guessed",
            Self::ON_DEMAND_PRICES => "On-Demand prices come from the built-in table",
            Self::RESERVATIONS => "capacity reservations are not counted as paid for",
            Self::QUEUE_URL | Self::RECEIVE => "no notice is read from the interruption queue",
            Self::DELETE => "notices stay on the interruption queue",
            Self::IMAGES => "the operating system and disk size are guessed",
            Self::TYPES | Self::MATCHES => "instance types come from the built-in table",
            _ => {
                "the labels and taints of managed node groups are known only from tags, user data and real nodes"
            }
        }
    }
}

impl std::fmt::Display for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.service, self.name)
    }
}

#[derive(Debug)]
pub struct Api {
    scaling: aws_sdk_autoscaling::Client,
    /// Asks the fence once a request is signed, as credentials can take long to get.
    writer: aws_sdk_autoscaling::Client,
    ec2: aws_sdk_ec2::Client,
    eks: aws_sdk_eks::Client,
    /// These two are made only for the flags that need them.
    sqs: OnceLock<aws_sdk_sqs::Client>,
    pricing: OnceLock<aws_sdk_pricing::Client>,
    connection: Connection,
    limiter: Limiter,
    last_date: LastDate,
    /// This endpoint does not take a filter on scaling activities.
    refuses_filter: AtomicBool,
    /// When each action was last denied, unless it has since succeeded.
    denials: Mutex<BTreeMap<Action, Instant>>,
    observer: Option<CallObserver>,
}

impl Api {
    pub fn new(connection: &Connection, fence: Fence, observer: Option<CallObserver>) -> Self {
        Self::with_scaling(
            Self::scaling_config(connection),
            connection,
            fence,
            observer,
        )
    }

    fn scaling_config(connection: &Connection) -> aws_sdk_autoscaling::config::Builder {
        client_config!(aws_sdk_autoscaling, "autoscaling", connection)
    }

    fn with_scaling(
        scaling: aws_sdk_autoscaling::config::Builder,
        connection: &Connection,
        fence: Fence,
        observer: Option<CallObserver>,
    ) -> Self {
        let last_date = LastDate::default();
        Self {
            scaling: aws_sdk_autoscaling::Client::from_conf(
                scaling.clone().interceptor(last_date.clone()).build(),
            ),
            writer: aws_sdk_autoscaling::Client::from_conf(
                scaling.interceptor(writes::Fenced(fence)).build(),
            ),
            ec2: aws_sdk_ec2::Client::from_conf(
                client_config!(aws_sdk_ec2, "ec2", connection).build(),
            ),
            eks: aws_sdk_eks::Client::from_conf(
                client_config!(aws_sdk_eks, "eks", connection).build(),
            ),
            sqs: OnceLock::new(),
            pricing: OnceLock::new(),
            connection: connection.clone(),
            limiter: Limiter::new(),
            last_date,
            refuses_filter: AtomicBool::new(false),
            denials: Mutex::default(),
            observer,
        }
    }

    /// What AWS's clock can show now, once a reply has told.
    pub fn time(&self) -> Option<RangeInclusive<Time>> {
        self.last_date.now()
    }

    pub fn is_backing_off(&self) -> bool {
        self.limiter.is_backing_off()
    }

    /// Whether it is not yet worth trying again.
    pub fn is_denied(&self, action: Action) -> bool {
        lock(&self.denials)
            .get(&action)
            .is_some_and(|at| at.elapsed() < DENIAL_LASTS)
    }

    pub fn denied(&self) -> Vec<Action> {
        lock(&self.denials).keys().copied().collect()
    }

    /// Sends one request, once.
    async fn call<T, E>(
        &self,
        action: Action,
        priority: Priority,
        request: std::pin::Pin<Box<impl Future<Output = Result<T, SdkError<E, HttpResponse>>>>>,
    ) -> Result<T, Failure>
    where
        E: ProvideErrorMetadata + Error + 'static,
    {
        if action.service == Action::GROUPS.service {
            self.limiter.admit(priority).await;
        }
        let started = Instant::now();
        let limit = match action {
            Action::GROUPS => GROUPS_TIMEOUT,
            Action::RECEIVE => crate::notices::LONG_POLL + TIMEOUT,
            _ => TIMEOUT,
        };
        let result = match tokio::time::timeout(limit, request).await {
            Ok(reply) => reply.map_err(|error| Failure::from_sdk(action, &error)),
            Err(_) => Err(Failure::new(
                action,
                Kind::TimedOut,
                format!("no reply within {limit:?}"),
            )),
        };
        self.note(action, priority, started, result.as_ref().err());
        result
    }

    fn note(
        &self,
        action: Action,
        priority: Priority,
        started: Instant,
        failure: Option<&Failure>,
    ) {
        match failure.map(|failure| failure.kind) {
            _ if action.service != Action::GROUPS.service => {}
            None => self.limiter.succeeded(priority),
            Some(Kind::Throttled) => self.limiter.throttled(),
            Some(_) => {}
        }
        match failure.map(|failure| failure.kind) {
            None => drop(lock(&self.denials).remove(&action)),
            Some(Kind::Denied) if lock(&self.denials).insert(action, started).is_none() => {
                tracing::warn!("IAM does not allow {action}, so {}", action.loss());
            }
            Some(_) => {}
        }
        if let Some(observer) = &self.observer {
            let status = failure.map_or("success", |failure| {
                failure.code.as_deref().unwrap_or("error")
            });
            observer.notify(Call {
                endpoint: if action == Action::ALIAS {
                    Action::TEMPLATES.name
                } else {
                    action.name
                },
                status,
                duration: started.elapsed(),
            });
        }
    }

    /// Sends a request that changes nothing, again if it fails quickly and by chance.
    async fn read<T, E, F>(
        &self,
        action: Action,
        priority: Priority,
        request: impl Fn() -> F,
    ) -> Result<T, Failure>
    where
        E: ProvideErrorMetadata + Error + 'static,
        F: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
    {
        let mut attempt = 1;
        loop {
            match self.call(action, priority, Box::pin(request())).await {
                Err(Failure {
                    kind: Kind::Throttled | Kind::Busy | Kind::Broken,
                    ..
                }) if attempt < READ_ATTEMPTS => {}
                result => return result,
            }
            tokio::time::sleep(RETRY_PAUSE * attempt * attempt).await;
            attempt += 1;
        }
    }

    /// Reads every page or none: part of a list would pass for the whole.
    async fn pages<T, E, F, Item>(
        &self,
        action: Action,
        priority: Priority,
        request: impl Fn(Option<String>) -> F,
        open: impl Fn(T) -> (Vec<Item>, Option<String>),
    ) -> Result<Vec<Item>, Failure>
    where
        E: ProvideErrorMetadata + Error + 'static,
        F: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
    {
        let (mut all, mut token) = (Vec::new(), None);
        for _ in 0..MOST_PAGES {
            let (items, next) = open(
                self.read(action, priority, || request(token.clone()))
                    .await?,
            );
            all.extend(items);
            match next.filter(|next| !next.is_empty()) {
                None => return Ok(all),
                next if next == token => break,
                next => token = next,
            }
        }
        Err(Failure::new(
            action,
            Kind::Broken,
            "the list of pages does not end",
        ))
    }
}

fn count(number: Option<i32>) -> Option<u32> {
    number?.try_into().ok()
}

fn owned(text: Option<&str>) -> Option<String> {
    text.filter(|text| !text.is_empty()).map(String::from)
}
