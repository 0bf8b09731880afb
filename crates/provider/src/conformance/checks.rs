//! The checks. Each is judged by what the backend really holds afterwards.

use std::{
    collections::BTreeSet,
    fmt::Debug,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering},
    },
    time::Duration,
};

use plimsoll_model::{
    Group, GroupId, Growth, InstanceId, Removal, Resized, Withdrawal, WriteError, keys,
};

use super::{Fate, Rig, Sizes, Truth};
use crate::{Fence, Provider, Scope};

type Verdict<T = ()> = Result<T, String>;
type Written = Result<Resized, WriteError>;

const THREE: Sizes = Sizes {
    min: 0,
    desired: 3,
    max: 8,
};
/// How often a write may be put off, with the backend settling in between.
const ATTEMPTS: u32 = 4;
/// The most times that one removal may ask the fence.
const MOST_STEPS: u32 = 12;

fn same<T: Debug + PartialEq>(what: &str, found: T, expected: T) -> Verdict {
    if found == expected {
        Ok(())
    } else {
        Err(format!("{what} is {found:?}, not {expected:?}"))
    }
}

fn resized(result: Written, from: u32, to: u32) -> Verdict {
    same(
        "the outcome",
        result.map(|resized| (resized.from, resized.to)),
        Ok((from, to)),
    )
}

fn refused(what: &str, result: Written) -> Verdict {
    match result {
        Err(WriteError::Refused(_)) => Ok(()),
        _ => Err(format!("{what} gave {result:?}, not a refusal")),
    }
}

/// One group, and one process's view of it.
struct Fixture<'r> {
    rig: &'r dyn Rig,
    provider: Arc<dyn Provider>,
    id: GroupId,
    before: Truth,
}

impl<'r> Fixture<'r> {
    async fn new(rig: &'r mut dyn Rig, sizes: Sizes) -> Verdict<Self> {
        let id = rig.new_group(sizes).await;
        let fixture = Self {
            provider: rig.start(Fence::open()).await,
            before: rig.truth(&id).await,
            rig,
            id,
        };
        same(
            "the number of instances that the rig made",
            fixture.before.instances.len(),
            sizes.desired as usize,
        )?;
        fixture.observe(Scope::All).await?;
        Ok(fixture)
    }

    async fn restart(&mut self, fence: Fence) -> Verdict {
        self.provider = self.rig.start(fence).await;
        self.observe(Scope::All).await
    }

    async fn observe(&self, scope: Scope) -> Verdict {
        self.provider
            .observe(scope)
            .await
            .map_err(|error| format!("observing failed: {error}"))
    }

    fn group(&self) -> Verdict<Arc<Group>> {
        let found = self
            .provider
            .groups()
            .into_iter()
            .find(|group| group.id == self.id);
        found.ok_or_else(|| format!("group {} is not shown", self.id))
    }

    fn can_replace(&self) -> bool {
        (self.provider.group_details().get(&self.id)).is_none_or(|it| !it.cannot_replace)
    }

    fn shown(&self) -> Verdict<Truth> {
        let group = self.group()?;
        Ok(Truth {
            desired: group.desired,
            instances: group.active().map(|instance| instance.id.clone()).collect(),
        })
    }

    /// What the backend holds once it is quiet, which the provider must then show too.
    async fn settled(&self) -> Verdict<Truth> {
        self.rig.settle().await;
        self.observe(Scope::Groups([self.id.clone()].into()))
            .await?;
        let truth = self.rig.truth(&self.id).await;
        same("what is shown of the settled group", &self.shown()?, &truth)?;
        Ok(truth)
    }

    /// Neither first nor last, so that a backend left to choose is unlikely to hit on it.
    fn victim(&self) -> InstanceId {
        self.before
            .instances
            .iter()
            .nth(1)
            .cloned()
            .unwrap_or_else(|| "none".into())
    }

    fn spared(&self) -> BTreeSet<InstanceId> {
        &self.before.instances - &[self.victim()].into()
    }

    async fn grow(&self, from: u32, units: u32) -> Written {
        self.provider
            .grow(&Growth {
                group: self.id.clone(),
                from,
                units,
                zone: None,
            })
            .await
    }

    async fn remove(&self, removal: Removal) -> Written {
        self.provider
            .remove(&self.id, &self.victim(), removal)
            .await
    }

    async fn finish_removal(&self) -> Verdict {
        for _ in 0..ATTEMPTS {
            match self.remove(Removal::Shrink).await {
                Ok(_) => return self.only_victim_went().await,
                Err(error @ WriteError::Refused(_)) => {
                    return Err(format!("the repeat was {error}"));
                }
                Err(_) => self.rig.settle().await,
            }
        }
        Err(format!(
            "the removal had not succeeded after {ATTEMPTS} attempts"
        ))
    }

    async fn only_victim_went(&self) -> Verdict {
        same(
            "the group",
            self.settled().await?,
            Truth {
                desired: self.before.desired - 1,
                instances: self.spared(),
            },
        )
    }

    async fn unchanged(&self) -> Verdict {
        same("the group", &self.settled().await?, &self.before)
    }
}

pub async fn template_at_zero(rig: &mut dyn Rig) -> Verdict {
    let mut fixture = Fixture::new(
        rig,
        Sizes {
            desired: 0,
            ..THREE
        },
    )
    .await?;
    let launch = fixture.group()?.launch.clone();
    let sized = |resource| {
        launch.machines.iter().all(|machine| {
            machine
                .template
                .allocatable
                .get(resource)
                .is_some_and(|fact| !fact.value.is_zero())
        })
    };
    if launch.machines.is_empty() || ![keys::CPU, keys::MEMORY, keys::PODS].into_iter().all(sized) {
        return Err("an empty group has no machine with allocatable CPU, memory and pods".into());
    }
    fixture.restart(Fence::open()).await?;
    same(
        "the launch id after a restart",
        &fixture.group()?.launch.id,
        &launch.id,
    )?;
    resized(fixture.grow(0, 1).await, 0, 1)?;
    fixture.settled().await?;
    let launches: Vec<_> = fixture
        .group()?
        .active()
        .map(|instance| (instance.launch.clone(), instance.provider_id.is_some()))
        .collect();
    same(
        "the new instance's launch id, and whether it has a provider id,",
        launches,
        vec![(Some(launch.id.clone()), true)],
    )
}

pub async fn growth(rig: &mut dyn Rig) -> Verdict {
    let fixture = Fixture::new(rig, THREE).await?;
    resized(fixture.grow(3, 2).await, 3, 5)?;
    same(
        "desired capacity as shown at once",
        fixture.group()?.desired,
        5,
    )?;
    // Two decisions that rest on the same size buy once.
    let (first, second) = tokio::join!(fixture.grow(5, 1), fixture.grow(5, 1));
    same(
        "the number of rival scale-ups made",
        usize::from(first.is_ok()) + usize::from(second.is_ok()),
        1,
    )?;
    let after = fixture.settled().await?;
    same("the size", (after.desired, after.instances.len()), (6, 6))?;
    same(
        "what was lost",
        &fixture.before.instances - &after.instances,
        BTreeSet::new(),
    )
}

pub async fn bounds(rig: &mut dyn Rig) -> Verdict {
    let fixture = Fixture::new(
        rig,
        Sizes {
            min: 3,
            desired: 3,
            max: 4,
        },
    )
    .await?;
    same(
        "the range",
        (fixture.group()?.min, fixture.group()?.max),
        (3, 4),
    )?;
    for result in [
        fixture.grow(3, 2).await,
        fixture.remove(Removal::Shrink).await,
    ] {
        refused("a write beyond the bounds", result)?;
    }
    fixture.unchanged().await
}

pub async fn another_writer(rig: &mut dyn Rig) -> Verdict {
    let fixture = Fixture::new(rig, THREE).await?;
    fixture.rig.set_desired(&fixture.id, 6).await;
    fixture.rig.settle().await;
    same(
        "a scale-up that rests on the old size",
        fixture.grow(3, 1).await,
        Err(WriteError::Stale),
    )?;
    same(
        "desired capacity as then shown",
        fixture.group()?.desired,
        6,
    )?;
    fixture.rig.set_desired(&fixture.id, 8).await;
    fixture.rig.settle().await;
    resized(fixture.remove(Removal::Shrink).await, 8, 7)?;
    let after = fixture.settled().await?;
    same(
        "what is left",
        (after.desired, &fixture.before.instances & &after.instances),
        (7, fixture.spared()),
    )
}

pub async fn named_removal(rig: &mut dyn Rig) -> Verdict {
    let fixture = Fixture::new(rig, THREE).await?;
    resized(fixture.remove(Removal::Shrink).await, 3, 2)?;
    same(
        "the group as shown at once",
        fixture.shown()?,
        Truth {
            desired: 2,
            instances: fixture.spared(),
        },
    )?;
    fixture.only_victim_went().await
}

/// The backend acts on each step of a removal as it is taken, where the other checks let it act only
/// afterwards. If a first step alone makes it replace the instance, the rest finds nothing to do.
pub async fn removal_lowers_size(rig: &mut dyn Rig) -> Verdict {
    let fixture = Fixture::new(rig, THREE).await?;
    let is_over = AtomicBool::new(false);
    let removal = async {
        let result = fixture.remove(Removal::Shrink).await;
        is_over.store(true, Ordering::Relaxed);
        result
    };
    let backend = async {
        while !is_over.load(Ordering::Relaxed) {
            fixture.rig.settle().await;
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    let (result, ()) = tokio::join!(removal, backend);
    resized(result, 3, 2)?;
    fixture.only_victim_went().await
}

pub async fn replacement(rig: &mut dyn Rig) -> Verdict {
    let fixture = Fixture::new(rig, Sizes { min: 3, ..THREE }).await?;
    let result = fixture.remove(Removal::Replace).await;
    if !fixture.can_replace() {
        refused(
            "a replacement that the provider says it cannot make",
            result,
        )?;
        return fixture.unchanged().await;
    }
    resized(result, 3, 3)?;
    let after = fixture.settled().await?;
    same("the size", (after.desired, after.instances.len()), (3, 3))?;
    same(
        "what is left",
        &fixture.before.instances & &after.instances,
        fixture.spared(),
    )
}

pub async fn repeated_removal(rig: &mut dyn Rig) -> Verdict {
    let mut fixture = Fixture::new(rig, THREE).await?;
    resized(fixture.remove(Removal::Shrink).await, 3, 2)?;
    resized(fixture.remove(Removal::Shrink).await, 2, 2)?;
    fixture.restart(Fence::open()).await?;
    fixture.finish_removal().await?;
    resized(fixture.remove(Removal::Shrink).await, 2, 2)?;
    fixture.only_victim_went().await
}

/// The lease is lost at each step in turn, and the next leader starts the removal again.
pub async fn interrupted_removal(rig: &mut dyn Rig) -> Verdict {
    for steps in 0..=MOST_STEPS {
        let mut fixture = Fixture::new(rig, THREE).await?;
        let left = Arc::new(AtomicU32::new(u32::MAX));
        let counted = left.clone();
        fixture
            .restart(Fence::new(move || {
                counted
                    .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| {
                        left.checked_sub(1)
                    })
                    .is_ok()
            }))
            .await?;
        left.store(steps, Ordering::Relaxed);
        let finished = fixture.remove(Removal::Shrink).await.is_ok();
        fixture.restart(Fence::open()).await?;
        fixture
            .finish_removal()
            .await
            .map_err(|saw| format!("after {steps} steps, {saw}"))?;
        if finished {
            return Ok(());
        }
    }
    Err(format!(
        "a removal did not finish within {MOST_STEPS} steps"
    ))
}

pub async fn unknown_outcome(rig: &mut dyn Rig) -> Verdict {
    for fate in [Fate::Applied, Fate::Lost] {
        let fixture = Fixture::new(rig, THREE).await?;
        fixture.rig.break_next_write(fate).await;
        let result = fixture.grow(3, 2).await;
        match (&result, fixture.settled().await?.desired) {
            (Ok(_), 5) | (Err(WriteError::Unknown(_)), 3 | 5) | (Err(_), 3) => {}
            (_, desired) => {
                return Err(format!(
                    "a scale-up of 3 to 5 gave {result:?}, and desired capacity is {desired}"
                ));
            }
        }
        same(
            "whether writes are still frozen",
            fixture.group()?.conditions.writes_frozen,
            false,
        )?;

        let fixture = Fixture::new(rig, THREE).await?;
        fixture.rig.break_next_write(fate).await;
        fixture
            .finish_removal()
            .await
            .map_err(|saw| format!("with a write {fate:?}, {saw}"))?;
    }
    Ok(())
}

/// Whether or not it can withdraw, there is nothing to withdraw from a full group.
pub async fn withdrawal(rig: &mut dyn Rig) -> Verdict {
    let fixture = Fixture::new(rig, THREE).await?;
    let _ = fixture
        .provider
        .withdraw(&Withdrawal {
            group: fixture.id.clone(),
            units: 1,
            idle: Vec::new(),
        })
        .await;
    fixture.unchanged().await
}

pub async fn fence(rig: &mut dyn Rig) -> Verdict {
    let mut fixture = Fixture::new(rig, THREE).await?;
    fixture.restart(Fence::closed()).await?;
    let mut results = vec![
        fixture.grow(3, 1).await,
        fixture.remove(Removal::Shrink).await,
    ];
    if fixture.can_replace() {
        results.push(fixture.remove(Removal::Replace).await);
    }
    for result in results {
        if !matches!(result, Err(WriteError::Unavailable(_))) {
            return Err(format!("a write behind a closed fence gave {result:?}"));
        }
    }
    fixture.unchanged().await
}
