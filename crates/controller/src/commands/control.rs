//! The controller: what runs when there is no subcommand.

use std::{
    process::ExitCode,
    sync::{Arc, OnceLock},
};

use plimsoll_cluster::{
    Leadership, Unelected,
    live::{self, ApiOptions, Connection, LeaseOptions},
};
use plimsoll_driver::{Driver, Parts};
use plimsoll_flags::Config;
use plimsoll_provider::{Clock, Fence};

use crate::{
    error::Error,
    grpc, http, logging,
    metrics::{self, CloudCalls, MetricsRecorder},
    providers::{Backend, Wiring},
    wiring,
};

pub fn run(flags: &[String]) -> Result<ExitCode, Error> {
    let config = &plimsoll_flags::parse(flags).map_err(Error::usage)?;
    let backend = Backend::named(&config.cloud.provider)?;
    logging::start(config)?;
    exit_on_panic();
    let runtime = wiring::runtime()?;
    let result = runtime.block_on(control(config, flags, backend));
    // A name lookup or a credential helper that hangs must not hold up the exit.
    runtime.shutdown_background();
    result.map(|()| ExitCode::SUCCESS)
}

async fn control(config: &Config, flags: &[String], backend: &Backend) -> Result<(), Error> {
    // Everything that can be wrong with the input is found before standing for the lease.
    let connection = wiring::connect(config, None).await?;
    let expander = grpc::expander(config)?;
    let (cloud_calls, elected) = (
        CloudCalls::default(),
        Arc::new(OnceLock::<Arc<dyn Leadership>>::new()),
    );
    let fence = Fence::new({
        let elected = elected.clone();
        move || {
            elected
                .get()
                .is_some_and(|leadership| leadership.may_write())
        }
    });
    let wiring = Wiring {
        config,
        cluster: &connection,
        fence: (!config.dry_run).then_some(fence),
        calls: cloud_calls.clone(),
        region: None,
    };
    let provider = backend.connect(wiring).await?;
    let listener = http::bind(&config.http.address)
        .await
        .map_err(|why| Error::Usage(format!("--address: {why}")))?;
    let stop = wiring::stop_on_signal()?;
    let mode = if config.dry_run { ", as a dry run" } else { "" };
    tracing::info!(
        "Plimsoll {} is starting with the {} provider{mode}; health and metrics are at {}",
        env!("CARGO_PKG_VERSION"),
        config.cloud.provider,
        http::url(&listener),
    );

    let leadership = leadership(config, &connection)?;
    elected.get_or_init(|| leadership.clone());
    let options = ApiOptions {
        status: config.status_config_map(),
        record_duplicated_events: config.reporting.duplicate_events,
    };
    let recorder = Arc::new(MetricsRecorder::new(provider.clone()));
    let parts = Parts {
        changes: connection.watch(wiring::config_maps(config, &*provider)),
        api: Arc::new(connection.api(leadership.clone(), options)),
        provider,
        leadership,
        clock: Clock::System,
        seed: fastrand::u64(..),
        expander,
        observer: Some(recorder.clone()),
    };
    let (driver, monitor) = Driver::new(config, parts);
    driver.publish_flags(super::autoscaler::published(flags));
    let registry = metrics::registry(config, &monitor, &recorder, &cloud_calls);
    if let Some(address) = &config.http.status_page_address {
        crate::status_page::start(address, monitor.clone(), recorder.fleet.clone()).await;
    }
    tokio::spawn(http::serve(listener, http::probes(monitor, registry)));

    driver.run(stop.clone()).await;
    if !stop.is_cancelled() {
        return Err(Error::failed("the watches of the cluster have ended"));
    }
    tracing::info!("stopped");
    Ok(())
}

fn leadership(config: &Config, connection: &Connection) -> Result<Arc<dyn Leadership>, Error> {
    let election = &config.election;
    if config.dry_run {
        return Ok(Arc::new(Unelected::read_only()));
    }
    if !election.enabled {
        return Ok(Arc::new(Unelected::writing()));
    }
    let options = LeaseOptions {
        namespace: config.namespace.clone(),
        name: election.lease_name.clone(),
        identity: live::hostname(),
        duration: election.lease_duration,
        renew_deadline: election.renew_deadline,
        retry_period: election.retry_period,
    };
    options.check().map_err(Error::Usage)?;
    let elected = Arc::new(connection.elect(options.clone()).map_err(Error::usage)?);
    tokio::spawn(connection.announce_terms(elected.clone(), options));
    Ok(elected)
}

/// A controller that has lost one of its tasks, such as a watch, would act on a frozen view.
fn exit_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(1);
    }));
}
