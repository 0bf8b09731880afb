//! Paged lists.

use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};

use super::{
    http::{CallError, Http, escaped},
    retry::Retries,
};
use crate::{Change, Source, Store, convert::Page};

/// A few megabytes of ordinary pods.
const PAGE_SIZE: u32 = 500;
/// A little more than the minute after which the API server gives up by itself.
const PAGE_LIMIT: Duration = Duration::from_secs(70);

/// The path of a source, ending where more of the query can follow.
pub(super) fn path(source: &Source) -> String {
    match source {
        Source::ConfigMap(key) => format!(
            "/api/v1/namespaces/{}/configmaps?fieldSelector=metadata.name%3D{}&",
            escaped(&key.namespace),
            escaped(&key.name)
        ),
        Source::All(kind) => match kind.group() {
            "" => format!("/api/v1/{}?", kind.resource()),
            group => format!("/apis/{group}/v1/{}?", kind.resource()),
        },
    }
}

/// Reads the page that `token` continues with; the first if it is empty. No resource version is
/// named, so the list is never older than what has been seen before.
async fn page(http: &Http, source: &Source, token: &str) -> Result<Page, CallError> {
    let mut path = format!("{}limit={PAGE_SIZE}", path(source));
    if !token.is_empty() {
        path = format!("{path}&continue={}", escaped(token));
    }
    let json = http.get_bytes(&path, PAGE_LIMIT).await?;
    Page::read(source.kind(), &json).map_err(CallError::garbled)
}

/// Reads a page under one of the `permits`, and again if the server was busy.
pub(super) async fn patient_page<'p>(
    http: &Http,
    source: &Source,
    token: &str,
    permits: &'p Semaphore,
    mut retries: Retries,
) -> Result<(Page, Option<SemaphorePermit<'p>>), CallError> {
    loop {
        let permit = permits.acquire().await.ok();
        match page(http, source, token).await {
            Ok(page) => return Ok((page, permit)),
            Err(error) => {
                drop(permit);
                retries.wait(error, !token.is_empty()).await?;
            }
        }
    }
}

pub(super) async fn into_store(
    http: &Http,
    source: &Source,
    store: &mut Store,
) -> Result<(), CallError> {
    let (mut token, one_at_a_time) = (String::new(), Semaphore::new(1));
    loop {
        let (Page { metadata, changes }, _) =
            patient_page(http, source, &token, &one_at_a_time, Retries::default()).await?;
        for change in changes {
            store.apply(change);
        }
        token = metadata.next;
        if token.is_empty() {
            store.apply(Change::ListEnded(source.clone()));
            return Ok(());
        }
    }
}
