//! A small HTTP server with limits on time and size, and the endpoints that probes and scrapers use.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    http::{
        HeaderMap, StatusCode,
        header::{ACCEPT, CONTENT_TYPE},
    },
    response::{IntoResponse, Response},
    routing::get,
};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use plimsoll_driver::Monitor;
use prometheus_client::{encoding::text::encode, registry::Registry};
use tokio::{
    net::TcpListener,
    task::JoinSet,
    time::{sleep, timeout},
};

const HEAD_TIMEOUT: Duration = Duration::from_secs(5);
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_HEAD_BYTES: usize = 32 * 1024;
const MAX_CONNECTIONS: usize = 256;

/// Listens on `HOST:PORT`. As in Go, no host means every interface of both families.
pub async fn bind(address: &str) -> Result<TcpListener, String> {
    let bound = match address.strip_prefix(':') {
        Some(port) => TcpListener::bind(format!("[::]:{port}"))
            .await
            .or_else(|_| {
                let listener = std::net::TcpListener::bind(format!("0.0.0.0:{port}"))?;
                listener.set_nonblocking(true)?;
                TcpListener::from_std(listener)
            }),
        None => TcpListener::bind(address).await,
    };
    bound.map_err(|error| format!("cannot listen on {address}: {error}"))
}

pub fn url(listener: &TcpListener) -> String {
    listener.local_addr().map_or_else(
        |error| error.to_string(),
        |address| format!("http://{address}"),
    )
}

/// Serves for ever. Each connection carries one request, whose body is never read.
pub async fn serve(listener: TcpListener, router: Router) {
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(MAX_HEAD_BYTES)
        .keep_alive(false);
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        match listener.accept().await {
            Ok((stream, _)) => {
                let connection = builder.serve_connection(
                    TokioIo::new(stream),
                    TowerToHyperService::new(router.clone()),
                );
                connections.spawn(timeout(CONNECTION_TIMEOUT, connection));
            }
            // Most likely out of file descriptors, which takes time to pass.
            Err(_) => sleep(Duration::from_millis(100)).await,
        }
    }
}

pub fn probes(monitor: Monitor, registry: Registry) -> Router {
    let registry = Arc::new(registry);
    Router::new()
        .route(
            "/health-check",
            get(move || std::future::ready(health(&monitor))),
        )
        .route(
            "/metrics",
            get(move |headers| std::future::ready(metrics(&registry, &headers))),
        )
}

fn health(monitor: &Monitor) -> Response {
    match monitor.health() {
        Ok(()) => "OK".into_response(),
        Err(why) => (StatusCode::INTERNAL_SERVER_ERROR, format!("Error: {why}")).into_response(),
    }
}

fn metrics(registry: &Registry, headers: &HeaderMap) -> Response {
    let accepts = |kind| {
        let mut values = headers.get_all(ACCEPT).iter();
        values.any(|it| it.to_str().is_ok_and(|it| it.contains(kind)))
    };
    let mut text = String::new();
    match encode(&mut text, registry) {
        Ok(()) if accepts("text/plain") && !accepts("application/openmetrics-text") => (
            [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
            crate::metrics::classic(&text),
        )
            .into_response(),
        Ok(()) => (
            [(
                CONTENT_TYPE,
                "application/openmetrics-text; version=1.0.0; charset=utf-8",
            )],
            text,
        )
            .into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

#[cfg(test)]
mod tests {
    use axum::body::to_bytes;
    use prometheus_client::metrics::{counter::Counter, gauge::Gauge};
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpStream,
    };

    use super::*;

    async fn server() -> std::net::SocketAddr {
        let listener = bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(serve(
            listener,
            Router::new().route("/", get(async || "OK")),
        ));
        address
    }

    async fn send(address: std::net::SocketAddr, request: &str) -> TcpStream {
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        stream
    }

    async fn status(mut stream: TcpStream) -> String {
        let mut line = [0; 12];
        stream.read_exact(&mut line).await.unwrap();
        String::from_utf8_lossy(&line[9..]).into()
    }

    #[tokio::test]
    async fn oversized_and_unexpected_requests_are_refused() {
        let address = server().await;
        let huge = format!("GET / HTTP/1.1\r\nx: {}", "x".repeat(MAX_HEAD_BYTES));
        assert_eq!(status(send(address, &huge).await).await, "431");
        assert_eq!(
            status(
                send(
                    address,
                    "POST / HTTP/1.1\r\ncontent-length: 999999999\r\n\r\n"
                )
                .await
            )
            .await,
            "405"
        );
        assert_eq!(
            status(send(address, "GET /other HTTP/1.1\r\n\r\n").await).await,
            "404"
        );
    }

    #[tokio::test]
    async fn a_stalled_client_holds_up_nobody_and_is_dropped() {
        let address = server().await;
        let mut stalled = send(address, "GET / HT").await;
        assert_eq!(
            status(send(address, "GET / HTTP/1.1\r\n\r\n").await).await,
            "200"
        );
        tokio::time::pause();
        sleep(HEAD_TIMEOUT * 2).await;
        tokio::time::resume();
        assert!(
            timeout(Duration::from_secs(2), stalled.read_to_end(&mut Vec::new()))
                .await
                .is_ok()
        );
    }

    #[tokio::test]
    async fn a_counter_is_named_as_the_format_that_was_asked_for_names_it() {
        let mut registry = Registry::default();
        registry.register("errors", "Errors", <Counter>::default());
        let skipped = "cluster_autoscaler_skipped_scale_events_count";
        registry.register(skipped, "Skipped", <Gauge>::default());
        let scrape = async |accept: &str| {
            let headers = HeaderMap::from_iter([(ACCEPT, accept.parse().unwrap())]);
            let body = metrics(&registry, &headers).into_body();
            String::from_utf8(to_bytes(body, usize::MAX).await.unwrap().into()).unwrap()
        };
        let classic = scrape("text/plain;version=0.0.4").await;
        assert!(classic.contains("# TYPE errors_total counter\nerrors_total 0\n"));
        assert!(
            classic.contains(&format!("# TYPE {skipped} counter\n")) && !classic.contains("EOF")
        );
        for accept in ["*/*", "application/openmetrics-text,text/plain;q=0.5"] {
            let text = scrape(accept).await;
            assert!(text.contains("# TYPE errors counter\n") && text.ends_with("# EOF\n"));
        }
    }

    #[tokio::test]
    async fn a_port_in_use_is_named() {
        let address = server().await.to_string();
        assert!(
            bind(&address)
                .await
                .unwrap_err()
                .starts_with(&format!("cannot listen on {address}: "))
        );
    }
}
