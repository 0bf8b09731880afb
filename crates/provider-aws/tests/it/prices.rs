use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use plimsoll_model::Price;
use plimsoll_provider::{Fence, Provider, Scope};
use plimsoll_provider_aws::AwsProvider;
use serde_json::json;

use crate::{rig::*, scripted};

const ACCOUNT: &str = "
groups:
  a: {zones: [eu-central-1a]}
  spot: {zones: [eu-central-1a, eu-central-1b], launchTemplate: {instanceType: m5.large, spot: true}}";

fn prices(provider: &AwsProvider) -> Vec<(Option<Price>, &'static str)> {
    let details = provider.group_details();
    let of = |group: &Arc<plimsoll_model::Group>| {
        let machine = &group.launch.machines[0];
        (
            machine.price,
            details[&group.id].price_sources[&machine.machine_type],
        )
    };
    provider.groups().iter().map(of).collect()
}

fn answer(call: &str, body: &str) -> Option<(u16, String)> {
    let spot = |zone, price| {
        format!(
            "<item><instanceType>m5.large</instanceType><availabilityZone>{zone}</availabilityZone><spotPrice>{price}</spotPrice></item>"
        )
    };
    let reservation = |criteria| {
        format!(
            "<item><instanceType>m5.large</instanceType><availabilityZone>eu-central-1a</availabilityZone><state>active</state>\
             <instancePlatform>Linux/UNIX</instancePlatform><instanceMatchCriteria>{criteria}</instanceMatchCriteria>\
             <totalInstanceCount>5</totalInstanceCount><availableInstanceCount>3</availableInstanceCount></item>"
        )
    };
    let reply = match call {
        "DescribeSpotPriceHistory" => {
            let items = spot("eu-central-1a", "0.040000")
                + &spot("eu-central-1b", "0.060000")
                + &spot("eu-central-1c", "junk");
            format!(
                "<{call}Response><spotPriceHistorySet>{items}</spotPriceHistorySet><nextToken/></{call}Response>"
            )
        }
        "DescribeCapacityReservations" => {
            let items = reservation("open") + &reservation("targeted");
            format!(
                "<{call}Response><capacityReservationSet>{items}</capacityReservationSet></{call}Response>"
            )
        }
        "GetProducts" => {
            assert!(
                body.contains("\"eu-central-1\"") && body.contains("\"m5.large\""),
                "{body}"
            );
            let terms = json!({"OnDemand": {"A.B": {"priceDimensions": {"A.B.C": {"pricePerUnit": {"USD": "0.1150000000"}}}}}});
            json!({"PriceList": [json!({"terms": terms}).to_string()]}).to_string()
        }
        _ => return None,
    };
    Some((200, reply))
}

#[tokio::test(start_paused = true)]
async fn prices_and_open_reservations_come_from_aws_and_name_their_source() {
    let rig = Rig::new(ACCOUNT).await;
    let provider = scripted::provider(&rig, Fence::open(), answer).with_live_prices();
    provider.observe(Scope::All).await.unwrap();
    assert_eq!(
        prices(&provider),
        [
            (Some(Price(115_000)), "the Price List API"),
            (Some(Price(50_000)), "Spot price history")
        ]
    );
    let reserved = provider
        .group_details()
        .into_values()
        .map(|it| (it.reservations.free, it.reservations.used));
    assert_eq!(reserved.collect::<Vec<_>>(), [(3, 2), (0, 0)]);
}

#[tokio::test(start_paused = true)]
async fn denied_calls_leave_the_table_and_are_not_repeated_every_round() {
    let rig = Rig::new(ACCOUNT).await;
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let provider = scripted::provider(&rig, Fence::open(), move |call, body| {
        answer(call, body)?;
        counted.fetch_add(1, Ordering::Relaxed);
        Some(match call {
            "GetProducts" => (400, json!({"__type": "AccessDeniedException"}).to_string()),
            _ => (403, "<Response><Errors><Error><Code>UnauthorizedOperation</Code></Error></Errors></Response>".into()),
        })
    });
    let provider = provider.with_live_prices();
    for _ in 0..10 {
        provider.observe(Scope::All).await.unwrap();
        pass(60).await;
    }
    assert_eq!(prices(&provider), prices(&rig.provider));
    assert_eq!(prices(&provider)[0].1, "the built-in table");
    assert_eq!(
        (calls.load(Ordering::Relaxed), provider.problems().len()),
        (3, 3)
    );
}
