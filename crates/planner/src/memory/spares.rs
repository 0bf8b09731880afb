//! Spare nodes that came up useless. No pod waits for one, so no class of pods can judge it.

use plimsoll_model::{LaunchId, Time};

use crate::{context::Context, stored::v1};

#[derive(Default)]
pub(crate) struct SpareMisses(pub(super) Option<v1::SpareMisses>);

impl SpareMisses {
    /// `useless` is when the group's newest node was created, if it is useless and so are its siblings.
    /// `sound` is the same for the newest that is not.
    pub fn review(
        &mut self,
        ctx: &Context<'_>,
        launch: &LaunchId,
        useless: Option<Time>,
        sound: Option<Time>,
    ) {
        let health = &ctx.settings.health;
        self.0.take_if(|it| {
            it.launch != *launch
                || sound >= Some(it.noted)
                || ctx.now >= it.held_until + health.backoff_reset
        });
        if useless > self.0.as_ref().map(|it| it.noted) {
            let earlier = self.0.as_ref().map_or(0, |it| it.count);
            // The first may be bad luck.
            let wait = earlier.checked_sub(1).map(|it| health.ever_longer(it));
            self.0 = Some(v1::SpareMisses {
                launch: launch.clone(),
                count: earlier.saturating_add(1),
                noted: ctx.now.max(useless.unwrap_or(ctx.now)),
                held_until: ctx.now + wait.unwrap_or_default(),
            });
        }
    }

    /// How many spares may be on their way, if there is a limit.
    pub fn allowance(&self, ctx: &Context<'_>) -> Option<u32> {
        (self.0.as_ref()).map(|it| u32::from(ctx.has_come(it.held_until)))
    }
}
