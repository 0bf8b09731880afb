//! What AWS says, cut down to what matters. The SDK's replies and the CLI's files both become these.

mod activity;
mod asg;
mod instance_type;
mod launch;
mod requirements;

pub use self::{activity::*, asg::*, instance_type::*, launch::*, requirements::*};
