//! Writes to ProvisioningRequests.

use plimsoll_cluster::{Change, Kind, Object};
use plimsoll_model::{RequestChange, RequestUpdate};

use super::Kube;

impl Kube {
    /// `None` if there is no such request.
    pub fn update_request(&mut self, update: &RequestUpdate) -> Option<()> {
        let (kind, key) = (Kind::ProvisioningRequest, update.request.clone());
        let held = self.details().provisioning_requests.get(&key);
        let mut request = held.filter(|it| it.uid == update.uid)?.clone();
        match &update.change {
            RequestChange::Conditions(conditions) => {
                for mut new in conditions.iter().cloned() {
                    if let Some(old) = request.condition(new.kind)
                        && old.status == new.status
                    {
                        new.changed = old.changed;
                    }
                    request.conditions.retain(|old| old.kind != new.kind);
                    request.conditions.push(new);
                }
                self.put(kind, key, Object::ProvisioningRequest(Box::new(request)));
            }
            RequestChange::Delete => self.commit(Change::Delete(kind, key)),
            _ => return None,
        }
        Some(())
    }
}
