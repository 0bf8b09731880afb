//! The calls that change a group. Each is sent once.

use aws_smithy_runtime_api::{
    box_error::BoxError,
    client::{
        interceptors::{Intercept, context::BeforeTransmitInterceptorContextRef},
        runtime_components::RuntimeComponents,
    },
};
use aws_smithy_types::config_bag::ConfigBag;
use plimsoll_model::InstanceState;
use plimsoll_provider::Fence;

use super::{Action, Api, Failure, Priority::Write, owned};
use crate::record::Member;

const IDS_PER_CALL: usize = 50;

#[derive(Debug)]
pub(super) struct Fenced(pub Fence);

impl Intercept for Fenced {
    fn name(&self) -> &'static str {
        "Fenced"
    }

    fn read_before_transmit(
        &self,
        _: &BeforeTransmitInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        Ok(self.0.check()?)
    }
}

/// The reply to LaunchInstances, which can succeed in part.
#[derive(Debug)]
pub struct Launched {
    pub members: Vec<Member>,
    pub error: Option<String>,
}

impl Api {
    pub async fn set_desired(&self, group: &str, desired: u32) -> Result<(), Failure> {
        let request = self
            .writer
            .set_desired_capacity()
            .auto_scaling_group_name(group)
            .desired_capacity(signed(desired))
            .honor_cooldown(false);
        self.call(Action::SET_DESIRED, Write, Box::pin(request.send()))
            .await
            .map(drop)
    }

    pub async fn terminate(&self, instance: &str, decrement: bool) -> Result<(), Failure> {
        let request = self
            .writer
            .terminate_instance_in_auto_scaling_group()
            .instance_id(instance)
            .should_decrement_desired_capacity(decrement);
        self.call(Action::TERMINATE, Write, Box::pin(request.send()))
            .await
            .map(drop)
    }

    pub async fn protect(
        &self,
        group: &str,
        instances: &[String],
        protected: bool,
    ) -> Result<(), Failure> {
        for ids in instances.chunks(IDS_PER_CALL) {
            let request = self
                .writer
                .set_instance_protection()
                .auto_scaling_group_name(group)
                .set_instance_ids(Some(ids.to_vec()))
                .protected_from_scale_in(protected);
            self.call(Action::PROTECT, Write, Box::pin(request.send()))
                .await?;
        }
        Ok(())
    }

    /// Repeating it with the same `token` launches nothing more.
    pub async fn launch(
        &self,
        group: &str,
        units: u32,
        zone: &str,
        token: &str,
    ) -> Result<Launched, Failure> {
        let request = self
            .writer
            .launch_instances()
            .auto_scaling_group_name(group)
            .requested_capacity(signed(units))
            .availability_zones(zone)
            .client_token(token)
            .retry_strategy(aws_sdk_autoscaling::types::RetryStrategy::None);
        let reply = self
            .call(Action::LAUNCH, Write, Box::pin(request.send()))
            .await?;
        let members = reply.instances().iter().flat_map(|batch| {
            batch.instance_ids().iter().map(|id| Member {
                id: id.clone(),
                state: InstanceState::Starting,
                zone: Some(batch.availability_zone().unwrap_or(zone).into()),
                zone_id: owned(batch.availability_zone_id()),
                instance_type: owned(batch.instance_type()),
                weight: None,
                protected: false,
                config: None,
                image: None,
            })
        });
        let error = reply.errors().first().map(|error| {
            format!(
                "{}: {}",
                error.error_code().unwrap_or("Error"),
                error.error_message().unwrap_or_default()
            )
        });
        Ok(Launched {
            members: members.collect(),
            error,
        })
    }
}

fn signed(size: u32) -> i32 {
    size.try_into().unwrap_or(i32::MAX)
}
