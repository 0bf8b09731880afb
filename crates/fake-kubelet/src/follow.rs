//! A list and watch that never gives up.

use std::{collections::BTreeMap, convert::Infallible, fmt::Debug, pin::pin};

use futures::TryStreamExt;
use kube::{
    Api, Resource, ResourceExt,
    api::{ListParams, WatchEvent, WatchParams},
};
use serde::de::DeserializeOwned;

use crate::AFTER_FAILURE;

/// What [`follow`] reports.
#[derive(Debug)]
pub enum Seen<'a, K> {
    Present(&'a K),
    /// As it was last seen.
    Deleted(&'a K),
    /// Everything that exists has been reported.
    Listed,
}

/// Reports every object and every change to one, deletions during a broken watch included.
pub async fn follow<K>(api: Api<K>, mut report: impl FnMut(Seen<'_, K>)) -> Infallible
where
    K: Resource + Clone + Debug + DeserializeOwned,
{
    let mut known = BTreeMap::new();
    loop {
        if let Err(error) = list_and_watch(&api, &mut known, &mut report).await {
            tracing::debug!("a watch of {} broke: {error}", api.resource_url());
        }
        tokio::time::sleep(AFTER_FAILURE).await;
    }
}

async fn list_and_watch<K>(
    api: &Api<K>,
    known: &mut BTreeMap<Option<String>, K>,
    report: &mut impl FnMut(Seen<'_, K>),
) -> kube::Result<()>
where
    K: Resource + Clone + Debug + DeserializeOwned,
{
    let list = api.list(&ListParams::default()).await?;
    let mut version = list.metadata.resource_version.unwrap_or_default();
    let listed = list
        .items
        .into_iter()
        .map(|object| (object.uid(), object))
        .collect();
    let before = std::mem::replace(known, listed);
    for (_, object) in before.iter().filter(|(uid, _)| !known.contains_key(*uid)) {
        report(Seen::Deleted(object));
    }
    known
        .values()
        .for_each(|object| report(Seen::Present(object)));
    report(Seen::Listed);
    loop {
        let mut events = pin!(api.watch(&WatchParams::default(), &version).await?);
        while let Some(event) = events.try_next().await? {
            match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                    version = object.resource_version().unwrap_or_default();
                    report(Seen::Present(&object));
                    known.insert(object.uid(), object);
                }
                WatchEvent::Deleted(object) => {
                    version = object.resource_version().unwrap_or_default();
                    report(Seen::Deleted(&object));
                    known.remove(&object.uid());
                }
                WatchEvent::Bookmark(mark) => version = mark.metadata.resource_version,
                WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
            }
        }
    }
}
