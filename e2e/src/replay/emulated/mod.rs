//! An emulator such as moto in the place of AWS.
//!
//! An emulator keeps no journal and boots no nodes. So Plimsoll's calls pass through a recording
//! proxy, the groups are read back after each write, and a [`Mirror`] works out what happened.

mod mirror;
mod provision;
mod proxy;

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use anyhow::{Result, bail};
use jiff::Timestamp;
use plimsoll_fake_asg::{CloudEvent, CloudSpec, Moment, Writer, spec::Account};
use tokio::net::TcpListener;

use self::mirror::{Cause, Mirror};
pub use self::provision::Admin;

pub(super) struct Emulated {
    admin: Admin,
    upstream: proxy::Upstream,
    mirror: Mutex<Mirror>,
    /// Held across a call and the read that follows it, so that each change has one cause.
    turn: tokio::sync::Mutex<()>,
    /// The first time that a call's effect could not be recorded.
    broken: OnceLock<String>,
}

impl Emulated {
    pub async fn start(spec: &CloudSpec, url: &str, origin: Timestamp) -> Result<Self> {
        let account = Account::new(spec)?;
        let admin = Admin::new(url, &account.region);
        admin.provision(spec).await?;
        let mirror = Mirror::new(account, &admin.groups().await?, origin);
        Ok(Self {
            admin,
            upstream: proxy::Upstream::new(url),
            mirror: Mutex::new(mirror),
            turn: tokio::sync::Mutex::new(()),
            broken: OnceLock::new(),
        })
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener) -> std::io::Result<()> {
        axum::serve(
            listener,
            axum::Router::new().fallback(proxy::relay).with_state(self),
        )
        .await
    }

    pub fn mirror(&self) -> MutexGuard<'_, Mirror> {
        self.mirror.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn check(&self) -> Result<()> {
        match self.broken.get() {
            Some(problem) => bail!("the emulator failed: {problem}"),
            None => Ok(()),
        }
    }

    pub async fn apply(&self, event: &CloudEvent) -> Result<()> {
        let _turn = self.turn.lock().await;
        match event {
            CloudEvent::NewTemplateVersion { group, template } => {
                self.mirror().account.add_version(group, template)?;
                let account = self.mirror().account.clone();
                let name = account.groups[group].template_name().unwrap_or_default();
                self.admin
                    .add_version(&account, name, account.launch_templates[name].0.len())
                    .await
            }
            CloudEvent::SetDesired {
                group,
                to,
                by,
                when: Moment::Now,
            } => {
                let now = self.mirror().desired(group);
                let desired = to.unwrap_or(now).saturating_add_signed(by.unwrap_or(0));
                self.admin.set_desired(group, desired).await?;
                self.read_back(
                    &Cause::Set {
                        group: group.clone(),
                        by: Writer::Other,
                    },
                    Timestamp::now(),
                )
                .await
            }
            CloudEvent::NeverRegister { group, lasts: None } => {
                self.mirror().never_register.push(group.clone());
                Ok(())
            }
            CloudEvent::Recover { group } => {
                self.mirror()
                    .never_register
                    .retain(|it| group.is_some() && it != group);
                Ok(())
            }
            _ => bail!("an emulator cannot do this; say `emulator: false`"),
        }
    }

    async fn read_back(&self, cause: &Cause, at: Timestamp) -> Result<()> {
        let groups = self.admin.groups().await?;
        self.mirror().catch_up(&groups, cause, at);
        Ok(())
    }
}
