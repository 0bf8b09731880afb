//! Reads of prices and of capacity reservations.

use aws_sdk_ec2::types as ec2;
use aws_sdk_pricing::types::{Filter, FilterType};
use aws_smithy_types::DateTime;
use plimsoll_model::{Price, Time};
use serde_json::Value;

use super::{Action, Api, Failure, Priority::Background, count};
use crate::prices::{Offering, Reserved};

impl Api {
    /// `None` where the Price List API has no dollar prices.
    fn pricing(&self) -> Option<(&aws_sdk_pricing::Client, &str)> {
        let region: &str = self.connection.config().region()?.as_ref();
        let endpoint = match region.split('-').collect::<Vec<_>>()[..] {
            ["cn" | "eusc", ..] | [_, _, _, _, ..] => return None,
            ["eu", ..] => "eu-central-1",
            ["ap", ..] => "ap-south-1",
            _ => "us-east-1",
        };
        let client = self.pricing.get_or_init(|| {
            let config = client_config!(aws_sdk_pricing, "pricing", self.connection);
            aws_sdk_pricing::Client::from_conf(
                config.region(aws_config::Region::new(endpoint)).build(),
            )
        });
        Some((client, region))
    }

    pub async fn on_demand_price(&self, instance_type: &str) -> Result<Option<Price>, Failure> {
        let Some((client, region)) = self.pricing() else {
            return Ok(None);
        };
        let is_metal = instance_type.contains(".metal");
        let terms = [
            ("instanceType", instance_type),
            ("regionCode", region),
            ("operatingSystem", "Linux"),
            ("preInstalledSw", "NA"),
            ("capacitystatus", "Used"),
            ("marketoption", "OnDemand"),
            ("tenancy", if is_metal { "Dedicated" } else { "Shared" }),
        ];
        let filter = |(field, value): (&str, &str)| {
            let filter = Filter::builder().r#type(FilterType::TermMatch);
            filter.field(field).value(value).build().ok()
        };
        let request = (client.get_products().service_code("AmazonEC2"))
            .set_filters(Some(terms.into_iter().filter_map(filter).collect()));
        let products = self.pages(
            Action::ON_DEMAND_PRICES,
            Background,
            |token| request.clone().set_next_token(token).send(),
            |page| (page.price_list.unwrap_or_default(), page.next_token),
        );
        Ok(products.await?.iter().find_map(|it| hourly_price(it)))
    }

    pub async fn spot_prices(
        &self,
        types: &[String],
        now: Time,
    ) -> Result<Vec<(Offering, Price)>, Failure> {
        let request = (self.ec2.describe_spot_price_history())
            .set_instance_types(Some(types.iter().map(|it| it.as_str().into()).collect()))
            .product_descriptions("Linux/UNIX")
            .product_descriptions("Linux/UNIX (Amazon VPC)")
            .start_time(DateTime::from_secs(now.unix_seconds()));
        let history = self.pages(
            Action::SPOT_PRICES,
            Background,
            |token| request.clone().set_next_token(token).send(),
            |page| (page.spot_price_history.unwrap_or_default(), page.next_token),
        );
        let mut history = history.await?;
        history.sort_by_key(|it| it.timestamp);
        let read = |it: &ec2::SpotPrice| {
            let offering = Offering {
                instance_type: it.instance_type()?.as_str().into(),
                zone: it.availability_zone()?.into(),
            };
            Some((offering, dollars(it.spot_price()?)?))
        };
        Ok(history.iter().filter_map(read).collect())
    }

    /// Those that any matching On-Demand Linux instance lands in.
    pub async fn open_reservations(&self) -> Result<Vec<(Offering, Reserved)>, Failure> {
        let request = self.ec2.describe_capacity_reservations();
        let all = self.pages(
            Action::RESERVATIONS,
            Background,
            |token| request.clone().set_next_token(token).send(),
            |page| {
                (
                    page.capacity_reservations.unwrap_or_default(),
                    page.next_token,
                )
            },
        );
        let is_open = |it: &&ec2::CapacityReservation| {
            it.state() == Some(&ec2::CapacityReservationState::Active)
                && it.instance_match_criteria() == Some(&ec2::InstanceMatchCriteria::Open)
                && it.instance_platform()
                    == Some(&ec2::CapacityReservationInstancePlatform::LinuxUnix)
                && it.tenancy() != Some(&ec2::CapacityReservationTenancy::Dedicated)
        };
        let read = |it: &ec2::CapacityReservation| {
            let offering = Offering {
                instance_type: it.instance_type()?.into(),
                zone: it.availability_zone()?.into(),
            };
            let free = count(it.available_instance_count)?;
            let used = count(it.total_instance_count)?.saturating_sub(free);
            Some((offering, Reserved { free, used }))
        };
        Ok(all.await?.iter().filter(is_open).filter_map(read).collect())
    }
}

fn hourly_price(product: &str) -> Option<Price> {
    let product: Value = serde_json::from_str(product).ok()?;
    let terms = product["terms"]["OnDemand"].as_object()?.values();
    let dimensions = terms.filter_map(|term| term["priceDimensions"].as_object());
    (dimensions.flat_map(|it| it.values()))
        .find_map(|it| dollars(it["pricePerUnit"]["USD"].as_str()?))
}

fn dollars(text: &str) -> Option<Price> {
    let dollars = text
        .parse::<f64>()
        .ok()
        .filter(|it| *it > 0.0 && *it < 1e6)?;
    Some(Price((dollars * 1e6).round() as u64))
}
