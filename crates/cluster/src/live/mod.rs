//! A real API server behind the port.

mod api;
mod config;
mod credentials;
mod discovery;
mod events;
mod http;
mod lease;
mod limiter;
mod list;
mod permissions;
mod retry;
mod troubles;
mod watch;
mod writer;

#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use api::{Api, ApiOptions};
pub use config::{ConnectError, ConnectOptions, Fallback};
pub use lease::{Elected, LeaseOptions, hostname};
pub use limiter::Limiter;
pub use permissions::Needs;
use plimsoll_model::{ObjectKey, Problem};
use tokio::sync::mpsc;

use self::{
    credentials::Credentials,
    http::{CallError, Dialer, Http},
    limiter::Rate,
    troubles::Troubles,
    watch::Relists,
};
pub use crate::port::UNAVAILABLE;
use crate::{Change, Kind, Leadership, Source, Store};

/// Why a cluster could not be read once through.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    #[error("{}; {}", .0.message, .0.fix)]
    Forbidden(Problem),
    #[error("the API server at {server} cannot be used: {why}")]
    Unavailable { server: String, why: String },
}

/// The way to one cluster. Everything made from it shares its [problems](crate::ClusterApi::problems).
pub struct Connection {
    dialer: Arc<Dialer>,
    http: Arc<Http>,
    rate: Rate,
    troubles: Arc<Troubles>,
    relists: Arc<Relists>,
    /// Those of [`Kind::ON_REQUEST`] that are read.
    requested: Vec<Kind>,
}

impl Connection {
    /// Reads the configuration and credentials. It sends nothing.
    pub async fn open(options: &ConnectOptions) -> Result<Self, ConnectError> {
        Self::open_context(options, None).await
    }

    /// The same, in this context of the kubeconfig and not its current one.
    pub async fn open_context(
        options: &ConnectOptions,
        context: Option<&str>,
    ) -> Result<Self, ConnectError> {
        let credentials = Credentials::load(options, context)?;
        let server = credentials.server();
        let dialer = Dialer::new(move || credentials.client());
        Self::over(dialer, server, Rate::new(options.qps, options.burst))
    }

    fn over(dialer: Arc<Dialer>, server: String, rate: Rate) -> Result<Self, ConnectError> {
        Ok(Self {
            http: Arc::new(Http::new(dialer.clone())?),
            dialer,
            rate,
            troubles: Arc::new(Troubles::new(server)),
            relists: Arc::default(),
            requested: Vec::new(),
        })
    }

    /// Has these of [`Kind::ON_REQUEST`] read as well.
    pub fn also_reading(mut self, kinds: Vec<Kind>) -> Self {
        self.requested = kinds;
        self
    }

    /// Lists and then watches every kind and these ConfigMaps, retrying for ever, until the receiver
    /// is dropped.
    pub fn watch(&self, config_maps: Vec<ObjectKey>) -> mpsc::Receiver<Change> {
        watch::spawn(
            &self.http,
            &self.troubles,
            &self.relists,
            sources(config_maps, &self.requested),
        )
    }

    /// Lists everything once.
    pub async fn read_once(&self, config_maps: Vec<ObjectKey>) -> Result<Store, ReadError> {
        let mut store = Store::default();
        if let Some(minor) = discovery::minor_version(&self.http).await {
            store.apply(Change::ServerVersion(minor));
        }
        for source in sources(config_maps, &self.requested) {
            match list::into_store(&self.http, &source, &mut store).await {
                Ok(()) => {}
                Err(error) if discovery::is_unserved(&self.http, source.kind(), &error).await => {
                    store.apply(Change::Unserved(source));
                }
                Err(error) if !error.is_forbidden() => return Err(self.unavailable(&error)),
                Err(_) if source.kind().is_required() => {
                    return Err(ReadError::Forbidden(source.forbidden()));
                }
                Err(_) => drop(store.apply(Change::Forbidden(source))),
            }
        }
        Ok(store)
    }

    /// Asks the API server which of the permissions that the controller uses the caller lacks.
    pub async fn missing_permissions(&self, needs: &Needs) -> Result<Vec<Problem>, ReadError> {
        let missing = permissions::missing(&self.http, needs, &self.requested).await;
        missing.map_err(|error| self.unavailable(&error))
    }

    /// Stands for election on a thread and a connection of its own, which nothing else can hold up.
    pub fn elect(&self, options: LeaseOptions) -> Result<Elected, ConnectError> {
        lease::spawn(self.dialer.clone(), self.troubles.clone(), options)
    }

    /// Records a `LeaderElection` event on the Lease at the start of each term, for as long as it is polled.
    pub fn announce_terms(
        &self,
        leadership: Arc<dyn Leadership>,
        lease: LeaseOptions,
    ) -> impl Future<Output = ()> + Send + use<> {
        events::announce_terms(writer::Writer::new(self, leadership), lease)
    }

    /// Writes that are sent only while `leadership` allows them.
    pub fn api(&self, leadership: Arc<dyn Leadership>, options: ApiOptions) -> Api {
        Api::new(self, leadership, options)
    }

    /// A plain client whose credentials are renewed as this connection's are. It repeats a read
    /// that meets an overloaded server, and never a write. Nothing fences or limits it.
    pub fn client(&self) -> Result<kube::Client, ConnectError> {
        let http = self.http.clone();
        let service = tower::service_fn(move |request| {
            let http = http.clone();
            async move { http.forward(request).await }
        });
        Ok(kube::Client::new(service, "default"))
    }

    fn unavailable(&self, error: &CallError) -> ReadError {
        ReadError::Unavailable {
            server: self.troubles.server().into(),
            why: error.to_string(),
        }
    }
}

fn sources(mut config_maps: Vec<ObjectKey>, requested: &[Kind]) -> Vec<Source> {
    config_maps.sort();
    config_maps.dedup();
    let config_maps = config_maps.into_iter().map(Source::ConfigMap);
    config_maps
        .chain(kinds(requested).map(Source::All))
        .collect()
}

fn kinds(requested: &[Kind]) -> impl Iterator<Item = Kind> {
    (Kind::WATCHED.into_iter()).chain(Kind::OPTIONAL.iter().chain(requested).copied())
}
