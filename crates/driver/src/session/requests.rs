//! Writes to ProvisioningRequests, one at a time for each.

use std::collections::btree_map::Entry;

use plimsoll_cluster::ApiError;
use plimsoll_model::{RequestChange, RequestUpdate};

use super::{Context, Done, Session};

impl Session {
    /// The planner repeats a write until the watch shows it, so only the latest waits.
    pub(super) fn update_request(&mut self, update: RequestUpdate) {
        match self.request_updates.entry(update.request.clone()) {
            Entry::Occupied(mut busy) => drop(busy.insert(Some(update))),
            Entry::Vacant(idle) => {
                idle.insert(None);
                let api = self.ports.api.clone();
                self.tasks.spawn(async move {
                    let result = api.update_request(&update).await;
                    Done::RequestUpdated(Box::new(update), result)
                });
            }
        }
    }

    pub(super) fn request_updated(
        &mut self,
        update: &RequestUpdate,
        result: Result<(), ApiError>,
        context: &mut Context<'_>,
    ) {
        let request = &update.request;
        match (result, &update.change) {
            (Ok(()), RequestChange::Conditions(conditions)) => {
                for it in conditions {
                    let (kind, status, message) = (it.kind, it.status, &it.message);
                    tracing::info!(
                        "ProvisioningRequest {request} has {kind:?}={status}: {message}"
                    );
                }
            }
            (Ok(()) | Err(ApiError::Gone | ApiError::Fenced), _) => {}
            (Err(error), _) => (context.reporter).failed(
                "update a ProvisioningRequest",
                format!("{request}: {error}"),
            ),
        }
        let next = self.request_updates.remove(request).flatten();
        if let Some(next) = next.filter(|_| !self.closing) {
            self.update_request(next);
        }
    }
}
