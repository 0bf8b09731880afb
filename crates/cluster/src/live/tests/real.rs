//! Credentials and long lists against a real API server. Keys come from the `openssl` command.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex},
    time::Duration,
};

use http::{Method, Request, Response};
use kube::{Client, client::Body};
use plimsoll_control_plane::{ControlPlane, Options};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time::{Instant, timeout};

use crate::{
    Store,
    live::{
        ConnectOptions, Connection,
        http::{Dialer, RELOAD_GAP},
        limiter::Rate,
    },
};

struct Site {
    plane: ControlPlane,
    folder: TempDir,
    /// The administrator's.
    kubeconfig: Value,
}

fn openssl(folder: &Path, arguments: &str) -> bool {
    let mut command = Command::new("openssl");
    let output = command
        .args(arguments.split(' '))
        .current_dir(folder)
        .output();
    output
        .expect("the openssl command is needed")
        .status
        .success()
}

/// Writes `NAME.key` and `NAME.crt`. An `issuer` of the same name makes an authority.
fn issue(folder: &Path, name: &str, curve: &str, issuer: &str, extension: &str) {
    fs::write(folder.join("extension"), extension).unwrap();
    let signer = match issuer == name {
        true => format!("-signkey {name}.key"),
        false => format!("-CA {issuer}.crt -CAkey {issuer}.key -CAcreateserial"),
    };
    for arguments in [
        format!("ecparam -name {curve} -genkey -noout -out {name}.key"),
        format!("req -new -key {name}.key -subj /O=system:masters/CN={name} -out request"),
        format!("x509 -req -in request {signer} -extfile extension -out {name}.crt"),
    ] {
        assert!(openssl(folder, &arguments), "openssl {arguments}");
    }
}

const AUTHORITY: &str = "basicConstraints=critical,CA:TRUE";
const CLIENT: &str = "extendedKeyUsage=clientAuth";

impl Site {
    /// The server trusts client certificates from `ca`. For two other names it shows certificates
    /// that involve a P-521 key.
    async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path();
        issue(path, "ca", "prime256v1", "ca", AUTHORITY);
        issue(path, "big-ca", "secp521r1", "big-ca", AUTHORITY);
        issue(path, "big", "secp521r1", "ca", "subjectAltName=DNS:big");
        issue(
            path,
            "small",
            "prime256v1",
            "big-ca",
            "subjectAltName=DNS:small",
        );
        let at = path.display();
        let options = Options {
            api_server_args: vec![
                format!("--client-ca-file={at}/ca.crt"),
                format!("--tls-sni-cert-key={at}/big.crt,{at}/big.key"),
                format!("--tls-sni-cert-key={at}/small.crt,{at}/small.key"),
            ],
            ..Options::default()
        };
        let plane = ControlPlane::start(options).await.unwrap();
        let kubeconfig = serde_json::from_slice(&fs::read(plane.kubeconfig()).unwrap()).unwrap();
        Self {
            plane,
            folder,
            kubeconfig,
        }
    }

    fn token(&self) -> &str {
        self.kubeconfig["users"][0]["user"]["token"]
            .as_str()
            .unwrap()
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::write(&path, text).unwrap();
        path
    }

    fn configure(&self, user: Value, cluster: &[(&str, &str)]) -> PathBuf {
        let mut config = self.kubeconfig.clone();
        config["users"][0]["user"] = user;
        for (key, value) in cluster {
            config["clusters"][0]["cluster"][key] = (*value).into();
        }
        self.write("kubeconfig", &config.to_string())
    }

    async fn open(&self, user: Value, cluster: &[(&str, &str)]) -> Result<Connection, String> {
        let options = ConnectOptions {
            kubeconfig: Some(self.configure(user, cluster)),
            ..ConnectOptions::default()
        };
        (Connection::open(&options).await).map_err(|error| error.to_string())
    }

    /// Why the cluster cannot be read so.
    async fn failure(&self, user: Value, cluster: &[(&str, &str)]) -> Option<String> {
        match self.open(user, cluster).await {
            Ok(connection) => read(&connection).await.err(),
            Err(error) => Some(error),
        }
    }
}

async fn read(connection: &Connection) -> Result<(), String> {
    let store = connection.read_once(Vec::new()).await;
    store.map(drop).map_err(|error| error.to_string())
}

fn certificate(name: &str) -> Value {
    json!({"client-certificate": format!("{name}.crt"), "client-key": format!("{name}.key")})
}

#[tokio::test]
async fn against_a_real_api_server() {
    let site = Site::start().await;
    tokens_are_read_as_kubectl_reads_them(&site).await;
    refused_credentials_are_loaded_again(&site).await;
    a_kubeconfig_for_another_server_is_not_followed(&site).await;
    unsupported_keys_and_certificates_are_named(&site).await;
    a_refused_page_is_asked_for_again(&site).await;
}

async fn tokens_are_read_as_kubectl_reads_them(site: &Site) {
    site.write("token", &format!("{}\n", site.token()));
    for user in [
        json!({"tokenFile": "token"}),
        json!({"tokenFile": "token", "token": "stale"}),
        json!({"tokenFile": "absent", "token": site.token()}),
    ] {
        assert_eq!(site.failure(user.clone(), &[]).await, None, "{user}");
    }
    site.write("blank", "\n");
    let failing = ["-c", "echo hunter2; echo no session >&2; exit 3"];
    for (user, expected) in [
        (json!({"tokenFile": "absent"}), "absent: No such file"),
        (json!({"tokenFile": "blank"}), "blank is empty"),
        (
            json!({"token": "hunter2\nmore"}),
            "token holds a line break",
        ),
        (
            json!({"exec": {"command": "sh", "args": failing, "interactiveMode": "Never"}}),
            "plugin sh failed (exit status: 3): no session",
        ),
    ] {
        let error = site.failure(user, &[]).await.unwrap();
        assert!(
            error.contains(expected) && !error.contains("hunter2"),
            "{error}"
        );
    }
}

async fn refused_credentials_are_loaded_again(site: &Site) {
    let folder = site.folder.path();
    let credential = |token: &str| json!({"status": {"token": token}}).to_string();
    let printed = site.write("credential", &credential("revoked"));
    site.write("rotated", "revoked");
    issue(folder, "stranger", "prime256v1", "stranger", AUTHORITY);
    issue(folder, "user", "prime256v1", "stranger", CLIENT);
    let cases: [(Value, &dyn Fn()); 4] = [
        (json!({"token": "revoked"}), &|| {
            site.configure(json!({"token": site.token()}), &[]);
        }),
        (json!({"tokenFile": "rotated"}), &|| {
            site.write("rotated", site.token());
        }),
        (
            json!({"exec": {"command": "cat", "args": [printed]}}),
            &|| {
                site.write("credential", &credential(site.token()));
            },
        ),
        (certificate("user"), &|| {
            issue(folder, "user", "prime256v1", "ca", CLIENT);
        }),
    ];
    for (user, renew) in cases {
        let connection = site.open(user.clone(), &[]).await.unwrap();
        let plain = connection.client().unwrap();
        let error = read(&connection).await.unwrap_err();
        assert!(error.contains("HTTP 401"), "{user}: {error}");
        renew();
        // A read makes several calls, so it has had the credentials loaded again already.
        tokio::time::sleep(RELOAD_GAP).await;
        plain.list_api_groups().await.unwrap();
        assert_eq!(read(&connection).await, Ok(()), "{user}");
    }

    let user = json!({"token": site.token()});
    let old_authority = [("certificate-authority", "stranger.crt")];
    let connection = site.open(user.clone(), &old_authority).await.unwrap();
    assert!(read(&connection).await.unwrap_err().contains("certificate"));
    site.configure(user, &[]);
    tokio::time::sleep(RELOAD_GAP).await;
    assert_eq!(read(&connection).await, Ok(()));
}

async fn a_kubeconfig_for_another_server_is_not_followed(site: &Site) {
    let connection = site.open(json!({"token": "revoked"}), &[]).await.unwrap();
    let elsewhere = site.plane.url().replace("127.0.0.1", "localhost");
    site.configure(json!({"token": site.token()}), &[("server", &elsewhere)]);
    for _ in 0..2 {
        assert!(read(&connection).await.unwrap_err().contains("HTTP 401"));
    }
}

async fn unsupported_keys_and_certificates_are_named(site: &Site) {
    let folder = site.folder.path();
    issue(folder, "big-user", "secp521r1", "ca", CLIENT);
    issue(folder, "old", "prime256v1", "ca", CLIENT);
    // OpenSSL has needed, and known, the last option since 3.2.
    let first_version = "req -new -x509 -config /dev/null -key old.key -subj /CN=old -out old.crt";
    assert!(openssl(folder, &format!("{first_version} -x509v1")) || openssl(folder, first_version));
    let token = json!({"token": site.token()});
    let named = |name, authority| {
        [
            ("tls-server-name", name),
            ("certificate-authority", authority),
        ]
    };
    let mismatched = json!({"client-certificate": "user.crt", "client-key": "old.key"});
    let cases: [(_, &[_], _); 5] = [
        (
            certificate("old"),
            &[],
            "client certificate is X.509 version 1",
        ),
        (
            certificate("big-user"),
            &[],
            "client key is damaged or of an unsupported type, such as P-521",
        ),
        (mismatched, &[], "not that of the client certificate"),
        (
            token.clone(),
            &named("big", "ca.crt"),
            "its key is of an unsupported type such as P-521",
        ),
        (
            token,
            &named("small", "big-ca.crt"),
            "such as with a P-521 key",
        ),
    ];
    for (user, cluster, expected) in cases {
        let error = site.failure(user, cluster).await.unwrap();
        assert!(error.contains(expected), "{expected}: {error}");
    }
}

/// The server's pages are cut to two pods, and every fifth request for one is refused.
async fn a_refused_page_is_asked_for_again(site: &Site) {
    const PODS: usize = 16;
    let admin = site.plane.client();
    for number in 0..PODS {
        let pod = json!({"metadata": {"name": format!("p{number}")}, "spec": {"containers": [{"name": "c", "image": "i"}]}});
        let request = Request::builder()
            .method(Method::POST)
            .uri("/api/v1/namespaces/default/pods")
            .body(pod.to_string().into_bytes());
        admin.request_text(request.unwrap()).await.unwrap();
    }
    for (code, retry_after, least_pause) in [(429, Some("1"), 1000), (503, None, 250)] {
        let (admin, pages) = (admin.clone(), Arc::new(Mutex::new(Vec::new())));
        let log = pages.clone();
        let service = tower::service_fn(move |mut request: Request<Body>| {
            let (admin, uri) = (admin.clone(), request.uri().to_string());
            let mut is_refused = false;
            if uri.starts_with("/api/v1/pods?") && uri.contains("limit=500") {
                *request.uri_mut() = uri.replace("limit=500", "limit=2").parse().unwrap();
                log.lock().unwrap().push(Instant::now());
                is_refused = log.lock().unwrap().len() % 5 == 0;
            }
            async move {
                if !is_refused {
                    return admin.send(request).await;
                }
                let mut refusal = Response::builder().status(code);
                if let Some(seconds) = retry_after {
                    refusal = refusal.header("retry-after", seconds);
                }
                Ok(refusal.body(Body::empty()).unwrap())
            }
        });
        let dialer = Dialer::new(move || Ok(Client::new(service.clone(), "default")));
        let connection = Connection::over(dialer, "real".into(), Rate::new(5.0, 10)).unwrap();
        let expect_one_retry = |pods: usize| {
            let pages = std::mem::take(&mut *pages.lock().unwrap());
            assert_eq!((pods, pages.len()), (PODS, 9), "HTTP {code}");
            assert!(pages[5] - pages[4] >= Duration::from_millis(least_pause));
        };

        let store = connection.read_once(Vec::new()).await.unwrap();
        expect_one_retry(store.cluster().pods.len());

        let (plain, mut token, mut listed) = (connection.client().unwrap(), String::new(), 0);
        while listed == 0 || !token.is_empty() {
            let request = Request::get(format!("/api/v1/pods?limit=500&continue={token}"));
            let page: Value = plain
                .request(request.body(Vec::new()).unwrap())
                .await
                .unwrap();
            listed += page["items"].as_array().unwrap().len();
            token = page["metadata"]["continue"]
                .as_str()
                .unwrap_or_default()
                .into();
        }
        expect_one_retry(listed);

        let (mut changes, mut store) = (connection.watch(Vec::new()), Store::default());
        let synced = async {
            while let Some(change) = changes.recv().await {
                store.apply(change);
                if store.synced() {
                    break;
                }
            }
        };
        timeout(Duration::from_mins(1), synced).await.unwrap();
        expect_one_retry(store.cluster().pods.len());
        assert_eq!(connection.troubles.problems(), []);
    }
}
