use crate::live::{ConnectOptions, Connection};

const GOOD: &str = "\
current-context: c
contexts: [{name: c, context: {cluster: k, user: u}}]
clusters: [{name: k, cluster: {server: 'http://127.0.0.1:1'}}]
users: [{name: u, user: {token: hunter2}}]
";

async fn open(kubeconfig: Option<&str>) -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("config");
    if let Some(text) = kubeconfig {
        std::fs::write(&path, text).unwrap();
    }
    let options = ConnectOptions {
        kubeconfig: Some(path.clone()),
        ..ConnectOptions::default()
    };
    let opened = Connection::open(&options).await.map(drop);
    opened.map_err(|error| error.to_string().replace(path.to_str().unwrap(), "FILE"))
}

#[tokio::test]
async fn a_bad_kubeconfig_gets_one_line_without_secrets() {
    assert_eq!(open(Some(GOOD)).await, Ok(()));
    assert!(
        open(None)
            .await
            .unwrap_err()
            .starts_with("kubeconfig FILE: No such file")
    );
    let cases = [
        (GOOD, "", "no current-context"),
        ("context: c", "context: d", "no context \"d\""),
        ("cluster: k,", "cluster: j,", "no cluster \"j\""),
        ("http://", "", "must begin with https://"),
        ("hunter2}}]", "hunter2}]", "line 4"),
        ("{token: hunter2}", "hunter2", "line 4"),
        (
            "{server:",
            "{certificate-authority: absent.pem, server:",
            "absent.pem",
        ),
    ];
    for (right, wrong, expected) in cases {
        let error = open(Some(&GOOD.replace(right, wrong))).await.unwrap_err();
        assert!(
            error.starts_with("kubeconfig FILE: ") && error.contains(expected),
            "{error}"
        );
        assert!(
            !error.contains('\n') && !error.contains("hunter2"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_server_may_be_given_by_its_url() {
    let open = async |url: &str| {
        let options = ConnectOptions {
            server: Some(url.into()),
            ..ConnectOptions::default()
        };
        Connection::open(&options)
            .await
            .map(|connection| connection.troubles.server().to_owned())
    };
    assert_eq!(
        open("http://me:secret@127.0.0.1:1?inClusterConfig=false")
            .await
            .unwrap(),
        "127.0.0.1:1"
    );
    assert!(
        open("not a url?inClusterConfig=false")
            .await
            .unwrap_err()
            .to_string()
            .starts_with("--kubernetes: ")
    );
}
