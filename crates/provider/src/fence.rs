//! The last check before a write.

use std::{fmt, sync::Arc};

use plimsoll_model::WriteError;

/// Says whether this process may write at this instant. A write can wait long on a read or a rate
/// limit, and the lease may be lost meanwhile.
#[derive(Clone)]
pub struct Fence(Arc<dyn Fn() -> bool + Send + Sync>);

impl Fence {
    pub fn new(may_write: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self(Arc::new(may_write))
    }

    pub fn open() -> Self {
        Self::new(|| true)
    }

    pub fn closed() -> Self {
        Self::new(|| false)
    }

    pub fn check(&self) -> Result<(), WriteError> {
        if (self.0)() {
            Ok(())
        } else {
            Err(WriteError::Unavailable("this replica may not write".into()))
        }
    }
}

impl fmt::Debug for Fence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Fence")
    }
}
