//! Help, bad input, and a world in which nothing answers.

use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::process::{Controller, SECRET, eventually, plimsoll};

/// A folder of files to name in flags. Its kubeconfig `k` leads to a port where nothing listens.
fn home() -> TempDir {
    let kubeconfig = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": "http://127.0.0.1:9"}}],
        "users": [{"name": "u", "user": {"token": SECRET}}],
    });
    let home = TempDir::new().unwrap();
    for (name, text) in [
        ("k", kubeconfig.to_string().as_str()),
        ("broken", "clusters: [\n"),
        ("cloud.yaml", "groups:\n  a:\n    maxx: 3\n"),
        ("typo.yaml", "version: 1\nname: typo\ntimelin: []\n"),
        ("quiet.yaml", "version: 1\nname: quiet\n"),
    ] {
        fs::write(home.path().join(name), text).unwrap();
    }
    home
}

/// The exit status, standard output and standard error.
fn run(home: &TempDir, line: &str) -> (i32, String, String) {
    let output = plimsoll(home.path())
        .args(line.split_whitespace())
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (
        output.status.code().unwrap(),
        text(output.stdout),
        text(output.stderr),
    )
}

#[test]
fn an_authoritative_cloud_config_never_falls_back_to_the_workload_cluster() {
    let home = home();
    let output = plimsoll(home.path())
        .env("KUBECONFIG", "k")
        .args([
            "doctor",
            "--cloud-provider=clusterapi",
            "--clusterapi-cloud-config-authoritative",
        ])
        .output()
        .unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(
        error.contains("the management cluster: the pod's service account"),
        "{error}"
    );
    assert_eq!(output.status.code(), Some(2));
}

#[test]
fn bad_input_gets_one_line_that_names_it_and_status_2() {
    let (home, taken) = (home(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let address_in_use = format!("--kubeconfig=k --address={}", taken.local_addr().unwrap());
    for (line, words) in [
        (
            "--kubeconfig=k --cloud-provider=externalgrpc",
            "needs --cloud-config",
        ),
        (
            "--kubeconfig=k --cloud-provider=externalgrpc --cloud-config=cloud.yaml",
            "address",
        ),
        ("--scan-intervall=1s", "did you mean --scan-interval?"),
        (
            "./cluster-autoscaler --scan-interval=1",
            "bad value \"1\" for --scan-interval",
        ),
        ("--cloud-provider=gce", "this build has aws, fake"),
        ("simulat quiet.yaml", "'simulate'"),
        ("--v=4 simulate quiet.yaml", "the command comes first"),
        ("--kubeconfig=absent", "absent"),
        ("--kubeconfig=broken", "broken"),
        ("--kubeconfig=k --nodes=5:1:a", "5:1:a"),
        ("--kubeconfig=k --node-group-auto-discovery=mig:x", "mig:x"),
        ("--kubeconfig=k --cloud-config=absent.ini", "absent.ini"),
        (
            "--kubeconfig=k --cloud-provider=fake",
            "needs --cloud-config",
        ),
        (
            "--kubeconfig=k --cloud-provider=fake --cloud-config=cloud.yaml",
            "cloud.yaml:3",
        ),
        (
            "--kubeconfig=k --expander=grpc --grpc-expander-url=127.0.0.1:9 --grpc-expander-cert=absent.pem",
            "absent.pem",
        ),
        (
            "--logtostderr=false --log-file=no/such/folder",
            "--log-file no/such/folder",
        ),
        (&address_in_use, "--address: cannot listen on 127.0.0.1"),
        ("simulate", "give a scenario file"),
        ("simulate absent.yaml", "absent.yaml"),
        ("simulate quiet.yaml typo.yaml", "typo.yaml:3"),
        ("simulate --example=nonesuch", "nonesuch"),
        (
            "simulate quiet.yaml --variant=other",
            "there is no variant \"other\"",
        ),
        ("simulate quiet.yaml --seed=x", "--seed"),
        ("simulate quiet.yaml --expander=x", "--expander"),
        ("completions", "<SHELL>"),
        ("compare", "<FILE>"),
        ("compare typo.yaml", "typo.yaml:3"),
        ("compare quiet.yaml", "no time passes"),
        ("compare --example=grow-and-shrink --with", "--with"),
        (
            "compare --example=grow-and-shrink --with --consolidat",
            "did you mean --consolidate?",
        ),
        (
            "compare --example=grow-and-shrink --with consolidate",
            "is not a flag",
        ),
        (
            "compare --example=grow-and-shrink --with --expander",
            "--expander needs a value",
        ),
        (
            "compare --example=grow-and-shrink --with --min-size=x=1",
            "there is no group `x`",
        ),
        (
            "compare --example=grow-and-shrink --add-group=m5.huge",
            "not an instance type",
        ),
        (
            "compare --example=grow-and-shrink --add-group=m5.large,cheap",
            "\"cheap\" is not one of",
        ),
        (
            "compare --example=grow-and-shrink --report=no/such/page.html",
            "no/such/page.html",
        ),
        (
            "cost --kubeconfig=k --context=other",
            "no context \"other\"",
        ),
        ("record quiet.yaml", "quiet.yaml exists already"),
        ("record --for=7d", "not a duration"),
    ] {
        let (status, out, error) = run(&home, line);
        assert_eq!(
            (status, out.as_str(), error.lines().count()),
            (2, "", 1),
            "{line}: {error}"
        );
        assert!(
            error.starts_with("plimsoll: ") && error.contains(words),
            "{line}: {error}"
        );
    }
    let output = plimsoll(home.path())
        .arg(OsStr::from_bytes(b"--nodes=\xff"))
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2));
}

#[test]
fn help_version_and_completions_go_to_standard_output() {
    let home = home();
    for (line, words) in [
        ("--help", "--scale-down-unneeded-time=10m"),
        ("--v=4 -h", "simulate"),
        ("help", "--dry-run"),
        ("--version", env!("CARGO_PKG_VERSION")),
        ("simulate --help", "--example"),
        ("completions bash", "--max-nodes-total"),
        ("completions zsh", "simulate"),
    ] {
        let (status, out, error) = run(&home, line);
        assert_eq!((status, error.as_str()), (0, ""), "{line}");
        assert!(out.contains(words), "{line}: {out}");
    }
}

#[test]
fn a_built_in_example_plays_the_same_each_time_and_fails_under_a_flag_that_defeats_it() {
    let home = home();
    let first = run(
        &home,
        "simulate --example grow-and-shrink --variant main --seed 7",
    );
    assert_eq!(first.0, 0, "{first:?}");
    assert_eq!(
        run(
            &home,
            "simulate --example grow-and-shrink --variant main --seed 7"
        ),
        first
    );
    let (status, out, _) = run(
        &home,
        "simulate --example grow-and-shrink --variant main --max-nodes-total=1 -o json",
    );
    let runs: Value = serde_json::from_str(&out).unwrap();
    assert_eq!((status, &runs[0]["name"]), (1, &json!("grow-and-shrink")));
}

#[tokio::test]
async fn unreachable_servers_are_logged_once_and_no_secret_is() {
    let home = home();
    let flags = "--kubeconfig=k --nodes=0:1:a --profiling --v=10 --logging-format=json --max-startup-time=4s";
    let mut controller = Controller::start(home.path(), flags).await;
    let unhealthy = eventually(async || {
        Some(controller.get("/health-check"))
            .filter(|reply| reply.0 == 500)
            .ok_or("a failing check".into())
    })
    .await;
    assert_eq!(
        unhealthy.1,
        "Error: the cluster has not been read within 4s of starting"
    );
    controller.logs("cannot read the node groups").await;
    assert!(controller.get("/metrics").1.contains("\nplimsoll_leader 0"));
    assert_eq!(controller.terminate(), Some(0));

    let log = controller.log();
    let lines = log
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let warnings: Vec<_> = lines
        .filter(|line| line["level"] == "warning")
        .map(|line| line["msg"].to_string())
        .collect();
    for words in [
        "--profiling is not supported",
        "API server",
        "cannot read the node groups",
    ] {
        assert_eq!(
            warnings
                .iter()
                .filter(|warning| warning.contains(words))
                .count(),
            1,
            "{words}: {log}"
        );
    }
    assert!(!log.contains(SECRET), "{log}");
}

#[test]
fn a_report_draws_the_run_and_keeps_names_as_text() {
    let home = home();
    let scenario =
        "{version: 1, name: odd, description: '<script>alert(1)</script>', timeline: [{wait: 5m}]}";
    fs::write(home.path().join("odd.yaml"), scenario).unwrap();
    let (status, _, errors) = run(&home, "simulate odd.yaml --report out.html");
    assert_eq!(status, 0, "{errors}");
    let page = fs::read_to_string(home.path().join("out.html")).unwrap();
    assert!(page.contains("<svg") && page.contains("alert(1)"), "{page}");
    assert!(!page.contains("<script>alert"), "{page}");
}

#[test]
fn the_tutorial_prints_what_it_shows() {
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/tutorial.md");
    let (home, page) = (home(), fs::read_to_string(page).unwrap());
    let scenario = page.split("```").nth(1).unwrap().strip_prefix("yaml");
    fs::write(home.path().join("shop.yaml"), scenario.unwrap()).unwrap();
    let (mut printed, mut shown) = (String::new(), 0);
    for line in page.lines().filter_map(|line| line.strip_prefix("    ")) {
        if line.starts_with("plimsoll simulate") {
            let (status, output, error) = run(&home, &line["plimsoll".len()..]);
            assert_eq!(status, 0, "{line}: {output}{error}");
            printed = output;
        } else if line.starts_with("0:") {
            assert!(printed.contains(line), "{line} in\n{printed}");
            shown += 1;
        }
    }
    assert!(shown > 0 && home.path().join("shop.html").exists());
}

#[test]
fn the_kubectl_plugin_runs_commands_and_never_the_controller() {
    let home = home();
    for (line, status, words) in [
        ("", 0, "explain"),
        ("--seed 1 simulate quiet.yaml", 0, "PASS quiet"),
        (
            "--kubeconfig=k",
            2,
            "the plugin does not run the controller",
        ),
    ] {
        let mut plugin = std::process::Command::new(env!("CARGO_BIN_EXE_kubectl-plimsoll"));
        let output = plugin
            .env_clear()
            .current_dir(home.path())
            .args(line.split_whitespace())
            .output()
            .unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            output.status.code() == Some(status) && said.contains(words),
            "{line}: {said}"
        );
    }
}

#[test]
fn a_line_that_keeps_coming_is_given_once() {
    let home = home();
    let scenario = "{version: 1, name: dry, aws: {groups: {a: {}}}, timeline: [cloud: {noCapacity: {}}, cloud: {setDesired: {group: a, to: 1}}, wait: 5m]}";
    fs::write(home.path().join("dry.yaml"), scenario).unwrap();
    let (_, text, _) = run(&home, "simulate dry.yaml --dry-run");
    let failures: Vec<_> = text
        .lines()
        .filter(|line| line.contains("failed to launch (Capacity)"))
        .collect();
    assert!(
        matches!(failures[..], [line] if line.ends_with("(5 times in 4m)")),
        "{text}"
    );
}
