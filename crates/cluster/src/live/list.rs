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
/// A reply that grows beyond this is dropped, and fewer objects are asked for.
const PAGE_BYTES: usize = 12 << 20;
/// A little more than the minute after which the API server gives up by itself.
const PAGE_LIMIT: Duration = Duration::from_secs(70);

/// How many objects the next page of one list asks for.
pub(super) struct PageSize(u32);

impl Default for PageSize {
    fn default() -> Self {
        Self(PAGE_SIZE)
    }
}

/// The path of a source, ending where more of the query can follow.
pub(super) fn path(source: &Source) -> String {
    match source {
        Source::ConfigMap(key) => format!(
            "/api/v1/namespaces/{}/configmaps?fieldSelector=metadata.name%3D{}&",
            escaped(&key.namespace),
            escaped(&key.name)
        ),
        Source::All(kind) => format!("{}/{}?", kind.api_path(), kind.resource()),
    }
}

/// Reads the page that `token` continues with; the first if it is empty. No resource version is
/// named, so the list is never older than what has been seen before.
async fn page(
    http: &Http,
    source: &Source,
    token: &str,
    PageSize(size): &mut PageSize,
) -> Result<Page, CallError> {
    loop {
        let mut path = format!("{}limit={size}", path(source));
        if !token.is_empty() {
            path = format!("{path}&continue={}", escaped(token));
        }
        // A server may also ignore the limit.
        let most = if *size > 1 { PAGE_BYTES } else { usize::MAX };
        let Some(json) = http.get_at_most(&path, most, PAGE_LIMIT).await? else {
            *size = (*size / 10).max(1);
            continue;
        };
        if json.len() < PAGE_BYTES / 3 {
            *size = (*size * 2).min(PAGE_SIZE);
        }
        return Page::read(source.kind(), &json).map_err(CallError::garbled);
    }
}

/// Reads a page under one of the `permits`, and again if the server was busy.
pub(super) async fn patient_page<'p>(
    http: &Http,
    source: &Source,
    (token, size): (&str, &mut PageSize),
    permits: &'p Semaphore,
    mut retries: Retries,
) -> Result<(Page, Option<SemaphorePermit<'p>>), CallError> {
    loop {
        let permit = permits.acquire().await.ok();
        match page(http, source, token, size).await {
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
    let mut size = PageSize::default();
    loop {
        let next = (token.as_str(), &mut size);
        let (Page { metadata, changes }, _) =
            patient_page(http, source, next, &one_at_a_time, Retries::default()).await?;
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
