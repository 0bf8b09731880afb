//! The real connection, against the fake account on loopback.
//!
//! The SDK reads the process's environment, so each test runs again as a child with its own.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
};

use plimsoll_fake_asg::{CloudSpec, FakeCloud};
use plimsoll_provider::{Clock, Fence, Provider, Scope};
use plimsoll_provider_aws::{AwsProvider, Connection};
use tokio::{io::AsyncReadExt, net::TcpListener};

use crate::rig::discovering;

const CHILD: &str = "PLIMSOLL_TEST_CHILD";
const CLOUD_CONFIG: &str = "PLIMSOLL_TEST_CLOUD_CONFIG";
/// Nothing listens on the discard port.
const NOWHERE: &str = "http://127.0.0.1:9";

/// In the child, connects and prints what came of it.
async fn played_the_child() -> bool {
    if std::env::var_os(CHILD).is_none() {
        return false;
    }
    let file = std::env::var_os(CLOUD_CONFIG).map(PathBuf::from);
    match Connection::load(file.as_deref()).await {
        Err(error) => println!("{error}"),
        Ok(connection) => {
            let provider =
                AwsProvider::new(&connection, discovering(), Clock::System, Fence::closed());
            let result = provider.observe(Scope::All).await;
            let predicted = provider
                .groups()
                .iter()
                .filter(|group| !group.launch.machines.is_empty())
                .count();
            println!("{result:?}, {predicted} predicted");
        }
    }
    true
}

async fn child(test: &str, environment: &[(&str, &str)]) -> String {
    let output = tokio::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", &format!("connection::{test}"), "--nocapture"])
        .env_clear()
        .envs([
            (CHILD, "1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_REGION", "eu-central-1"),
            ("AWS_ENDPOINT_URL", NOWHERE),
        ])
        .envs([
            ("AWS_ACCESS_KEY_ID", "test"),
            ("AWS_SECRET_ACCESS_KEY", "test"),
        ])
        .envs([
            ("AWS_CONFIG_FILE", "/dev/null"),
            ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
        ])
        .envs(environment.iter().copied())
        .stderr(Stdio::inherit())
        .output()
        .await
        .unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

fn file(folder: &Path, name: &str, text: &str) -> String {
    std::fs::write(folder.join(name), text).unwrap();
    folder.join(name).to_str().unwrap().into()
}

#[tokio::test]
async fn endpoints_come_from_the_environment_or_the_cloud_config() {
    if played_the_child().await {
        return;
    }
    let spec: CloudSpec = serde_saphyr::from_str("groups: {a: {}}").unwrap();
    let (listener, url) = listen().await;
    tokio::spawn(
        FakeCloud::new(&spec, 1, Clock::System.now().timestamp())
            .unwrap()
            .serve(listener),
    );
    let section = |service: &str, region: &str, url: &str| {
        format!(
            "[ServiceOverride \"{service}{region}\"] ; note\r\nService = {service}\r\nregion={region}\r\nURL = \"{url}\"\r\nSigningRegion = x\r\n"
        )
    };
    let sections = [
        section("autoscaling", "eu-central-1", &url),
        section("ec2", "eu-central-1", &url),
        section("ec2", "us-east-1", NOWHERE),
    ];
    let folder = tempfile::tempdir().unwrap();
    let config = file(
        folder.path(),
        "cloud.conf",
        &format!("[Global]\nZone = z\n{}", sections.concat()),
    );
    let cases: [(&[(&str, &str)], &str); 4] = [
        (&[("AWS_ENDPOINT_URL", &url)], "Ok(()), 1 predicted"),
        (
            &[("AWS_ENDPOINT_URL_AUTO_SCALING", &url)],
            "Ok(()), 0 predicted",
        ),
        (&[(CLOUD_CONFIG, &config)], "Ok(()), 1 predicted"),
        (&[], "Connection refused"),
    ];
    for (environment, expected) in cases {
        let printed = child(
            "endpoints_come_from_the_environment_or_the_cloud_config",
            environment,
        )
        .await;
        assert!(printed.contains(expected), "{environment:?}: {printed}");
    }
}

#[tokio::test]
async fn https_goes_through_the_proxy() {
    if played_the_child().await {
        return;
    }
    let (listener, proxy) = listen().await;
    let heard = tokio::spawn(async move {
        let mut request = [0; 19];
        listener
            .accept()
            .await
            .unwrap()
            .0
            .read_exact(&mut request)
            .await
            .unwrap();
        request
    });
    let authority = rcgen::generate_simple_self_signed(["localhost".into()])
        .unwrap()
        .cert
        .pem();
    let folder = tempfile::tempdir().unwrap();
    let bundle = file(folder.path(), "ca.pem", &authority);
    child(
        "https_goes_through_the_proxy",
        &[
            ("HTTPS_PROXY", &proxy),
            ("AWS_ENDPOINT_URL", "https://127.0.0.1:9"),
            ("AWS_CA_BUNDLE", &bundle),
        ],
    )
    .await;
    assert!(heard.is_finished());
    assert_eq!(&heard.await.unwrap(), b"CONNECT 127.0.0.1:9");
}

#[tokio::test]
async fn bad_settings_are_named() {
    if played_the_child().await {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let cases = [
        (
            CLOUD_CONFIG,
            "[ServiceOverride \"1\"]\nServce = ec2",
            "line 2: Servce is not Service",
        ),
        (
            CLOUD_CONFIG,
            "\n[ServiceOverride \"1\"]\nService = ec2\nRegion = r",
            "line 2: this ServiceOverride needs a URL",
        ),
        ("AWS_CA_BUNDLE", "hello", "it holds no PEM certificate"),
        (
            "AWS_CA_BUNDLE",
            "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n",
            "AWS_CA_BUNDLE",
        ),
    ];
    for (variable, text, expected) in cases {
        let printed = child(
            "bad_settings_are_named",
            &[(variable, &file(folder.path(), "given", text))],
        )
        .await;
        assert!(printed.contains(expected), "{printed}");
    }
    let printed = child("bad_settings_are_named", &[("AWS_REGION", "")]).await;
    assert!(printed.contains("set AWS_REGION"), "{printed}");
}
