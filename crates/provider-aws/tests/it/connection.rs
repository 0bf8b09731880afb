//! The real connection, against the fake account on loopback.
//!
//! The SDK reads the process's environment, so each test runs again as a child with its own.

use std::{
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Stdio,
};

use plimsoll_fake_asg::{CloudSpec, FakeCloud};
use plimsoll_provider::{Clock, Fence, Provider, Scope};
use plimsoll_provider_aws::{AwsProvider, Connection};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};

use crate::rig::discovering;

const CHILD: &str = "PLIMSOLL_TEST_CHILD";
const CLOUD_CONFIG: &str = "PLIMSOLL_TEST_CLOUD_CONFIG";
const TWICE: &str = "PLIMSOLL_TEST_OBSERVE_TWICE";
const NO_KEYS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", ""), ("AWS_SECRET_ACCESS_KEY", "")];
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
            let mut result = provider.observe(Scope::All).await;
            if std::env::var_os(TWICE).is_some() {
                result = provider.observe(Scope::All).await;
            }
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

/// Instance metadata on loopback that gives every request this reply, or takes it and stays silent.
async fn metadata(reply: Option<&'static str>) -> String {
    let (listener, url) = listen().await;
    tokio::spawn(async move {
        let mut held = Vec::new();
        while let Ok((mut stream, _)) = listener.accept().await {
            let _ = stream.read(&mut [0; 4096]).await;
            if let Some(reply) = reply {
                let _ = stream.write_all(reply.as_bytes()).await;
            }
            held.push(stream);
        }
    });
    url
}

#[tokio::test]
async fn missing_credentials_come_with_their_cause_and_fix() {
    if played_the_child().await {
        return;
    }
    let refusal = "HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\nconnection: close\r\n\r\n";
    let cases = [
        (
            metadata(None).await,
            "false",
            ["hop limit is 1", "HttpPutResponseHopLimit to 2"],
        ),
        (
            metadata(Some(refusal)).await,
            "false",
            ["refused an IMDSv2 token", "or use IRSA or EKS Pod Identity"],
        ),
        (
            NOWHERE.into(),
            "false",
            ["none in the environment", "Connection refused"],
        ),
        (
            NOWHERE.into(),
            "true",
            ["none in the environment", "AWS_EC2_METADATA_DISABLED"],
        ),
    ];
    let checks = cases.map(async |(url, disabled, expected)| {
        let mock = [
            ("AWS_EC2_METADATA_SERVICE_ENDPOINT", &*url),
            ("AWS_EC2_METADATA_DISABLED", disabled),
        ];
        let test = "missing_credentials_come_with_their_cause_and_fix";
        let printed = child(test, &[mock, NO_KEYS].concat()).await;
        assert!(
            expected.iter().all(|words| printed.contains(words)),
            "{printed}"
        );
    });
    futures::future::join_all(checks).await;
}

#[tokio::test]
async fn a_profile_from_aws_login_gets_its_credentials_from_the_cli() {
    if played_the_child().await {
        return;
    }
    let spec: CloudSpec = serde_saphyr::from_str("groups: {a: {}}").unwrap();
    let (listener, url) = listen().await;
    let cloud = FakeCloud::new(&spec, 1, Clock::System.now().timestamp()).unwrap();
    tokio::spawn(cloud.serve(listener));
    let folder = tempfile::tempdir().unwrap();
    let profile = "[profile me]\nlogin_session = arn:aws:iam::111122223333:user/me\n";
    let config = file(folder.path(), "config", profile);
    let path = format!("{}:/bin:/usr/bin", folder.path().display());
    let exporting = r#"[ "$AWS_PROFILE $*" = "me configure export-credentials --format process" ] &&
        echo '{"Version": 1, "AccessKeyId": "a", "SecretAccessKey": "s", "SessionToken": "t"}'"#;
    for (script, expected) in [
        (exporting, "Ok(()), 1 predicted"),
        (
            "echo Your session has expired >&2; exit 255",
            "log in again: Your session has expired",
        ),
    ] {
        let cli = file(folder.path(), "aws", &format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(cli, std::fs::Permissions::from_mode(0o755)).unwrap();
        let environment = [
            ("PATH", &*path),
            ("AWS_CONFIG_FILE", &config),
            ("AWS_PROFILE", "me"),
            ("AWS_ENDPOINT_URL", &url),
            (TWICE, "1"),
        ];
        let test = "a_profile_from_aws_login_gets_its_credentials_from_the_cli";
        let printed = child(test, &[&environment[..], &NO_KEYS].concat()).await;
        assert!(printed.contains(expected), "{printed}");
    }
}
