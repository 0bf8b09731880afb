//! Follows one kind of object into a recording, through outages.

use std::{convert::Infallible, pin::pin, time::Duration};

use futures::StreamExt;
use kube::{
    Client,
    api::{WatchEvent, WatchParams},
};
use plimsoll_cluster::{Kind, live::Connection};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::Session;
use crate::commands::objects;

/// The server is asked to end each watch after this long, so longer silence means a dead line.
const WATCH_SECONDS: u32 = 30;
const SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 10);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

struct Watcher<'a> {
    session: &'a Session,
    kind: Kind,
    /// `None` if what was missed can only be found by a list.
    version: Option<String>,
}

pub(super) async fn follow(
    session: &Session,
    connection: &Connection,
    kind: Kind,
    version: String,
) -> Infallible {
    let mut watcher = Watcher {
        session,
        kind,
        version: Some(version),
    };
    let (mut pause, mut working) = (FIRST_PAUSE, None);
    loop {
        // A new client after a failure, as the old one's connection or credentials may be dead.
        let result = match working.take().map_or_else(|| connection.client(), Ok) {
            Ok(client) => (watcher.watch(&client).await).map(|()| working = Some(client)),
            Err(error) => Err(error.to_string()),
        };
        pause = if result.is_ok() {
            FIRST_PAUSE
        } else {
            LONGEST_PAUSE.min(pause * 2)
        };
        if let Err(why) = result {
            session.note(kind.resource(), Err(why));
        }
        sleep(pause).await;
    }
}

impl Watcher<'_> {
    async fn watch(&mut self, client: &Client) -> Result<(), String> {
        let (session, kind) = (self.session, self.kind);
        let version = match self.version.clone() {
            Some(version) => version,
            None => {
                session.recording().list_started(kind.name());
                let version =
                    objects::list(client, kind, None, |it| session.recording().put(it)).await?;
                session.recording().list_ended(kind.name());
                self.version.insert(version).clone()
            }
        };
        let params = WatchParams::default().timeout(WATCH_SECONDS);
        let request = objects::request(kind, None)
            .watch(&params, &version)
            .map_err(|it| it.to_string())?;
        let silent = |_| format!("no answer in {SILENCE:?}");
        let events = timeout(SILENCE, client.request_events::<Value>(request))
            .await
            .map_err(silent)?;
        let mut events = pin!(events.map_err(|error| objects::cause(&error))?);
        // A refusal comes as the first event, so a watch is open once it has stayed quiet a moment.
        let mut is_open = false;
        loop {
            let event = match timeout(
                if is_open { SILENCE } else { FIRST_PAUSE * 4 },
                events.next(),
            )
            .await
            {
                Ok(Some(event)) => Some(event),
                Ok(None) => return Ok(()),
                Err(elapsed) if is_open => return Err(silent(elapsed)),
                Err(_) => None,
            };
            match event {
                Some(Ok(WatchEvent::Added(object) | WatchEvent::Modified(object))) => {
                    session.recording().put(&object);
                    self.reached(&object);
                }
                Some(Ok(WatchEvent::Deleted(object))) => {
                    session.recording().remove(&object);
                    self.reached(&object);
                }
                Some(Ok(WatchEvent::Bookmark(mark))) => {
                    self.version = Some(mark.metadata.resource_version)
                }
                Some(Ok(WatchEvent::Error(status)) | Err(kube::Error::Api(status))) => {
                    // The second is what a server says whose etcd has been restored from a backup.
                    if status.code == 410 || status.message.contains("Too large resource version") {
                        self.version = None;
                        return Ok(());
                    }
                    return Err(status.message);
                }
                Some(Err(error)) => {
                    self.version
                        .take_if(|_| matches!(error, kube::Error::SerdeError(_)));
                    return Err(objects::cause(&error));
                }
                None => {}
            }
            if !std::mem::replace(&mut is_open, true) {
                session.note(kind.resource(), Ok(()));
            }
        }
    }

    fn reached(&mut self, object: &Value) {
        self.version = object["metadata"]["resourceVersion"]
            .as_str()
            .map(String::from);
    }
}
