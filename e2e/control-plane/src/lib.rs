//! A real Kubernetes control plane as local processes, for tests.
//!
//! It knows nothing of Plimsoll, so any crate can use it as a dev-dependency. The helpers it needs
//! to install programs and to leave nothing running are public, as the other rigs share them.

mod credentials;
mod guard;
mod plane;
mod process;
pub mod tools;

pub use credentials::connect;
pub use guard::Guard;
pub use plane::{ControlPlane, Options};
pub use process::{Daemon, free_port, run, wait_for};
