//! `--cloud-provider=aws`.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use plimsoll_flags::Config;
use plimsoll_input::InputError;
use plimsoll_provider::{Clock, Fence};
use plimsoll_provider_aws::{
    AwsProvider, CallObserver, Connection, Dump, DumpError, MessageOutcome, OfflineProvider,
    Options,
};

use super::{Connected, Wiring};
use crate::error::Error;

pub(super) async fn connect(wiring: Wiring<'_>) -> Connected {
    let options = options(&wiring)?;
    let connection = Connection::load_in(wiring.region, wiring.config.cloud.config_file.as_deref())
        .await
        .map_err(Error::usage)?;
    let fence = wiring.fence.unwrap_or_else(Fence::closed);
    let mut provider = AwsProvider::new(&connection, options, Clock::System, fence);
    let (aws, calls) = (&wiring.config.cloud.aws, wiring.calls);
    if aws.live_prices {
        provider = provider.with_live_prices();
    }
    if let Some(queue) = &aws.interruption_queue {
        (MessageOutcome::ALL.iter()).for_each(|it| calls.count_messages(it.name(), 0));
        provider =
            provider.with_interruption_queue(queue, move |it| calls.count_messages(it.name(), 1));
    }
    Ok(Arc::new(provider))
}

pub(super) fn options(wiring: &Wiring<'_>) -> Result<Options, Error> {
    let (cloud, calls) = (&wiring.config.cloud, wiring.calls.clone());
    Ok(Options {
        static_instance_list: cloud.aws.static_instance_list,
        launch_instances: cloud.aws.launch_instances,
        protect_during_withdrawal: cloud.aws.protect_during_withdrawal,
        on_call: Some(CallObserver::new(move |call| {
            calls.record(call.endpoint, call.status, call.duration)
        })),
        ..Options::parse(&cloud.nodes, &cloud.auto_discovery).map_err(Error::usage)?
    })
}

/// Groups from saved output of the AWS CLI.
pub fn offline(config: &Config, files: &[PathBuf]) -> Connected {
    let mut dump = Dump::default();
    for path in files {
        read(path, &mut dump).map_err(Error::usage)?;
    }
    let options =
        Options::parse(&config.cloud.nodes, &config.cloud.auto_discovery).map_err(Error::usage)?;
    Ok(Arc::new(OfflineProvider::new(dump, options, Clock::System)))
}

fn read(path: &Path, dump: &mut Dump) -> Result<(), InputError> {
    let refusal = |why: &dyn std::fmt::Display| InputError::new(path.display(), None, why);
    let mut recognised = std::collections::BTreeSet::new();
    let documents = plimsoll_input::read_lists(path, |item| {
        match dump.add(&serde_json::Value::from_iter([(item.key, item.value)])) {
            Ok(()) => drop(recognised.insert(item.document)),
            // Such as NextToken.
            Err(DumpError::Unrecognised) => {}
            Err(DumpError::Incomplete { list, needs, .. }) => {
                let index = item.index;
                return Err(refusal(&DumpError::Incomplete { list, index, needs }));
            }
        }
        Ok(())
    })?;
    match documents {
        0 => Err(refusal(&"it is empty")),
        _ if recognised.len() < documents => Err(refusal(&DumpError::Unrecognised)),
        _ => Ok(()),
    }
}
