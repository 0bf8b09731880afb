//! What AWS says, cut down to what matters. The SDK's replies and the CLI's files both become these.

mod activity;
mod asg;
mod instance_type;
mod launch;
mod requirements;

pub use self::{
    activity::{Activity, is_active_refresh, launch_failure},
    asg::{
        Asg, CapacityUnit, ConfigRef, Distribution, LaunchSettings, Member, NodeGroupRef, Override,
        TemplateRef, Version, instance_state, parse_weight,
    },
    instance_type::{Architecture, InstanceType, Traits},
    launch::{Disks, Image, LaunchConfig, NodeGroup, is_alias},
    requirements::{
        ON_DEMAND_OVER_LOWEST, Range, Requirements, SPOT_OF_ON_DEMAND, SPOT_OVER_LOWEST,
    },
};
