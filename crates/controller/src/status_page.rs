//! Serves the read-only status page.

use std::net::IpAddr;

use axum::{
    Json, Router,
    extract::Request,
    http::{
        StatusCode,
        header::{CONTENT_SECURITY_POLICY, HOST, X_CONTENT_TYPE_OPTIONS},
        uri::Authority,
    },
    middleware::{self, Next},
    response::{Html, IntoResponse, Response},
    routing::get,
};
use plimsoll_driver::{Monitor, Role};
use plimsoll_inspect::page::{self, Entry, FullStatus, Point, StatusPage};

use crate::{http, metrics::LatestFleet};

/// The page is a convenience, so a port in use does not stop the controller.
pub async fn start(address: &str, monitor: Monitor, fleet: LatestFleet) {
    match http::bind(address).await {
        Ok(listener) => {
            tracing::info!("the status page is on {}", http::url(&listener));
            let mut router = router(monitor, fleet);
            if listener.local_addr().is_ok_and(|it| it.ip().is_loopback()) {
                router = router.layer(middleware::from_fn(only_local_names));
            }
            tokio::spawn(http::serve(listener, router));
        }
        Err(why) => tracing::warn!("there is no status page: {why}"),
    }
}

/// A web page could otherwise point a name of its own at loopback, and read this one.
async fn only_local_names(request: Request, next: Next) -> Response {
    match request.headers().get(HOST) {
        Some(host) if !is_local(host.as_bytes()) => {
            (StatusCode::FORBIDDEN, "open the page at localhost").into_response()
        }
        _ => next.run(request).await,
    }
}

fn is_local(host: &[u8]) -> bool {
    Authority::try_from(host).is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok()
    })
}

fn router(monitor: Monitor, fleet: LatestFleet) -> Router {
    let route = |render: fn(&FullStatus<'_>) -> Response| {
        let (monitor, fleet) = (monitor.clone(), fleet.clone());
        get(move || std::future::ready(respond(&monitor, &fleet, render)))
    };
    Router::new()
        .route("/", route(|page| Html(page.html()).into_response()))
        .route("/status.json", route(|page| Json(page).into_response()))
}

fn respond(
    monitor: &Monitor,
    fleet: &LatestFleet,
    render: fn(&FullStatus<'_>) -> Response,
) -> Response {
    let report = monitor.report();
    let point = |sample: plimsoll_driver::Sample| Point {
        at: sample.at,
        desired: sample.desired,
        ready: sample.ready,
        pending: sample.pending,
    };
    let page = StatusPage {
        now: monitor.now(),
        role: match monitor.role() {
            Role::Standby => "standby",
            Role::Leader => "leader",
            Role::DryRun => "dry run",
        },
        unhealthy: monitor.health().err(),
        report: report.as_deref(),
        problems: monitor.problems(),
        history: monitor.history().into_iter().map(point).collect(),
        decisions: monitor
            .decisions()
            .into_iter()
            .map(|decision| Entry {
                at: decision.at,
                text: decision.text,
            })
            .collect(),
    };
    let fleet = fleet.get().filter(|_| report.is_some());
    let mut page = FullStatus::new(&page);
    page.scaling = monitor.past_decisions();
    if let Some(fleet) = &fleet {
        (page.cost, page.replacements) = (Some(&fleet.costs), &fleet.replacements);
    }
    (
        [
            (CONTENT_SECURITY_POLICY, page::CONTENT_SECURITY_POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ],
        render(&page),
    )
        .into_response()
}

#[cfg(test)]
mod tests {
    use super::is_local;

    #[test]
    fn only_names_that_no_one_else_can_point_at_loopback_are_local() {
        for host in [
            "localhost",
            "LOCALHOST:8086",
            "127.0.0.1:8086",
            "[::1]:8086",
        ] {
            assert!(is_local(host.as_bytes()), "{host}");
        }
        for host in [
            "example.com",
            "localhost.example.com:8086",
            "127.0.0.1.example.com",
            "",
        ] {
            assert!(!is_local(host.as_bytes()), "{host}");
        }
    }
}
