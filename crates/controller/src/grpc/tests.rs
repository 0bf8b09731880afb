use std::{convert::Infallible, net::SocketAddr};

use axum::http;
use plimsoll_expanders::Offer;
use plimsoll_model::{Node, ObjectKey, Pod, PodSpec, Quantity};
use plimsoll_planner::AskedOffer;
use prost::Message;
use tempfile::NamedTempFile;
use tonic::transport::{Identity, Server, ServerTlsConfig, server::TcpIncoming};

use super::{
    messages::{Request, Response},
    *,
};

fn question(pods: usize) -> Question {
    let spec = PodSpec {
        requests: [("cpu", Quantity::from_millis(500))].into_iter().collect(),
        ..PodSpec::default()
    };
    let offer = |group: &str, life: &str| AskedOffer {
        offer: Offer {
            group: group.into(),
            nodes: 2,
            pods: pods as u32,
            requested: Default::default(),
            node_size: Default::default(),
            price: None,
        },
        pods: vec![Pod::new(ObjectKey::new("shop", "web"), spec.clone()); pods],
        node: Node {
            labels: [("life", life)].into_iter().collect(),
            ..Node::default()
        },
    };
    Question {
        offers: vec![offer("a", "long"), offer("b", "short")],
    }
}

/// Prefers the options whose node is labelled `life=short`.
async fn best_options(
    request: tonic::Request<Request>,
) -> Result<tonic::Response<Response>, tonic::Status> {
    let Request {
        mut options, nodes, ..
    } = request.into_inner();
    if options.iter().any(|option| option.pods.is_empty()) {
        return Err(tonic::Status::invalid_argument("no pods"));
    }
    options.retain(|option| nodes[&option.group].metadata.labels["life"] == "short");
    Ok(tonic::Response::new(Response { options }))
}

/// A server on loopback, and a file with its certificate.
fn server() -> (SocketAddr, NamedTempFile) {
    let key = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let file = NamedTempFile::new().unwrap();
    std::fs::write(file.path(), key.cert.pem()).unwrap();
    let identity = Identity::from_pem(key.cert.pem(), key.signing_key.serialize_pem());
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = incoming.local_addr().unwrap();
    let service = tower::service_fn(async |request: http::Request<tonic::body::Body>| {
        assert_eq!(request.uri().path(), "/grpcplugin.Expander/BestOptions");
        let mut grpc = tonic::server::Grpc::new(ProstCodec::default());
        Ok::<_, Infallible>(grpc.unary(tower::service_fn(best_options), request).await)
    });
    let server = Server::builder()
        .tls_config(ServerTlsConfig::new().identity(identity))
        .unwrap();
    tokio::spawn(server.serve_with_incoming(service, incoming));
    (address, file)
}

#[tokio::test]
async fn the_servers_choice_and_its_errors_come_back_over_tls() {
    let (address, cert) = server();
    let client = Client::new(&address.to_string(), cert.path()).unwrap();
    assert_eq!(client.choose(&question(3)).await, Ok(vec!["b".into()]));
    assert_eq!(
        client.choose(&question(0)).await,
        Err("InvalidArgument: no pods".into())
    );
}

#[tokio::test]
async fn a_server_that_another_authority_signed_is_not_trusted() {
    let ((address, _), (_, other_cert)) = (server(), server());
    let client = Client::new(&address.to_string(), other_cert.path()).unwrap();
    let error = client.choose(&question(1)).await.unwrap_err();
    assert!(error.contains("certificate"), "{error}");
}

#[tokio::test]
async fn a_bad_url_or_certificate_is_a_usage_error() {
    let (_, cert) = server();
    let empty = NamedTempFile::new().unwrap();
    for (url, cert, names) in [
        ("http://h:1", cert.path(), "--grpc-expander-url"),
        ("h:1", empty.path(), "no PEM certificate"),
    ] {
        assert!(
            matches!(Client::new(url, cert), Err(Error::Usage(message)) if message.contains(names))
        );
    }
}

#[test]
fn a_pod_is_encoded_under_kubernetes_field_numbers() {
    let bytes = messages::Pod::from(&question(1).offers[0].pods[0]).encode_to_vec();
    let expected: &[&[u8]] = &[
        b"\x0a\x0b\x0a\x03web\x1a\x04shop", // metadata (1): name (1), namespace (3)
        b"\x12\x1b\x12\x16\x0a\x03all",     // spec (2): containers (2): name (1)
        b"\x42\x0f\x12\x0d\x0a\x03cpu\x12\x06\x0a\x04500m", // resources (8): requests (2)
        b"\xc8\x01\x00",                    // priority (25)
    ];
    assert_eq!(bytes, expected.concat());
}

#[test]
fn a_flood_of_pods_stays_within_a_servers_default_limit() {
    assert!(Request::from(&question(100_000)).encoded_len() < 4 << 20);
}
