//! The config file, TLS, and a server that is not there.

use std::fs;

use plimsoll_fake_plugin::{Form, issue_certificates, serve};
use plimsoll_provider::{Fence, ObserveError, Scope, conformance::Rig};
use plimsoll_provider_externalgrpc::CloudConfig;
use tempfile::TempDir;
use tokio::net::TcpListener;

use crate::{plugin, rig::Plugin};

#[test]
fn a_bad_file_is_an_error_that_names_the_cause() {
    let folder = TempDir::new().unwrap();
    let tls = format!(
        "address: h:1\n{}",
        issue_certificates(folder.path()).unwrap()
    );
    let read = |text: &str| {
        fs::write(folder.path().join("config"), text).unwrap();
        CloudConfig::read(&folder.path().join("config")).map_err(|error| error.to_string())
    };
    for (text, cause) in [
        ("", "empty"),
        ("cert: c", "address"),
        ("address: host", "expected HOST:PORT"),
        ("address: http://host:1", "expected HOST:PORT"),
        ("address: h:1\ngrpc_timeout: soon", "soon"),
        ("address: h:1\ngrpc_timeout: 0s", "above zero"),
        (&tls.replace("cacert:", "#"), "cacert must be too"),
        (&tls.replace("client.key", "absent"), "absent"),
        (&tls.replace("client.key", "ca.crt"), "no PEM private key"),
        (&tls.replace("ca.crt", "client.key"), "no PEM certificate"),
        (
            &tls.replace("client.key", "server.key"),
            "cert and key cannot be used",
        ),
    ] {
        let error = read(text).unwrap_err();
        assert!(error.contains(cause), "{text}: {error}");
    }
    for text in [
        "address: ':8086'",
        "address: '[::1]:1'\ncert: ''",
        "address: unix:///run/plugin.sock",
        &tls.replace("h:1", "'[::1]:1'"),
    ] {
        read(text).unwrap();
    }
}

#[tokio::test]
async fn a_misspelt_key_is_reported() {
    let mut plugin = plugin().await;
    plugin.tls = "certificate: c".into();
    let problems = plugin.observed().await.problems();
    assert!(
        problems[0].message.contains("\"certificate\""),
        "{problems:?}"
    );
}

#[tokio::test]
async fn each_end_must_trust_the_other_and_renewed_files_are_read() {
    for stranger in [&["ca.crt"][..], &["client.crt", "client.key"]] {
        let (plugin, other) = (
            Plugin::new(Form::Since1_35, None, true).await,
            TempDir::new().unwrap(),
        );
        plugin.observed().await;
        issue_certificates(other.path()).unwrap();
        let swap = || {
            for name in stranger {
                let paths = [plugin.folder.path(), other.path()].map(|it| it.join(name));
                let [ours, theirs] = paths.each_ref().map(|it| fs::read(it).unwrap());
                fs::write(&paths[0], theirs).unwrap();
                fs::write(&paths[1], ours).unwrap();
            }
        };
        swap();
        let provider = plugin.start(Fence::open()).await;
        let error = provider.observe(Scope::All).await.unwrap_err().to_string();
        assert!(
            stranger.len() > 1 || error.contains("certificate"),
            "{error}"
        );
        swap();
        provider.observe(Scope::All).await.unwrap();
    }
}

#[tokio::test]
async fn a_server_that_is_down_is_named_and_found_once_it_is_up() {
    let mut plugin = plugin().await;
    plugin.address = TcpListener::bind("127.0.0.1:0")
        .await
        .unwrap()
        .local_addr()
        .unwrap();
    let provider = plugin.start(Fence::open()).await;
    let Err(ObserveError::Unavailable(why)) = provider.observe(Scope::All).await else {
        panic!("nothing listens there");
    };
    assert!(
        why.contains(&plugin.address.to_string()) && why.contains("refused"),
        "{why}"
    );
    let listener = TcpListener::bind(plugin.address).await.unwrap();
    tokio::spawn(serve(plugin.cloud.clone(), Form::Since1_35, listener, None));
    provider.observe(Scope::All).await.unwrap();
    assert_eq!(provider.groups()[0].desired, 3);
}
