//! No crate knows what the table in `docs/architecture.md` says that it must not.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;

/// Patterns, in which a final `*` stands for any ending.
type Names = &'static [&'static str];

const KUBE: Names = &["kube*", "k8s-*"];
const CLOUD: Names = &["aws-*", "plimsoll-provider-*", "plimsoll-fake-*"];
const RUNTIME: Names = &["tokio*", "hyper*", "axum*", "tonic*", "reqwest", "rustix"];
const PLANNING: Names = &[
    "plimsoll-planner",
    "plimsoll-simulator",
    "plimsoll-expanders",
];
const WRITERS: Names = &["plimsoll-cluster", "plimsoll-provider", "plimsoll-driver"];

const IO: Names = &[
    "fs",
    "io",
    "env",
    "process",
    "TcpStream",
    "TcpListener",
    "UdpSocket",
    "println",
    "eprintln",
];
const CLOCK: Names = &[
    "SystemTime",
    "Instant",
    "Timestamp::now",
    "Zoned::now",
    "sleep",
];

struct Rule {
    folder: &'static str,
    /// Packages that it may not depend on, even through other crates of the workspace.
    packages: &'static [Names],
    /// What its code may not name, of the crates that it does depend on.
    words: &'static [Names],
}

const fn rule(folder: &'static str, packages: &'static [Names], words: &'static [Names]) -> Rule {
    Rule {
        folder,
        packages,
        words,
    }
}

const RULES: &[Rule] = &[
    rule(
        "crates/model",
        &[RUNTIME, KUBE, CLOUD, &["plimsoll*"]],
        &[IO, CLOCK],
    ),
    rule(
        "crates/simulator",
        &[
            RUNTIME,
            KUBE,
            CLOUD,
            WRITERS,
            &["plimsoll-planner", "plimsoll-expanders"],
        ],
        &[IO, CLOCK, &["Group", "GroupId", "Time", "Duration", "jiff"]],
    ),
    rule(
        "crates/expanders",
        &[
            RUNTIME,
            KUBE,
            CLOUD,
            WRITERS,
            &["plimsoll-planner", "plimsoll-simulator"],
        ],
        &[IO, CLOCK, &["Cluster"]],
    ),
    rule(
        "crates/planner",
        &[RUNTIME, KUBE, CLOUD, WRITERS],
        &[IO, CLOCK],
    ),
    rule("crates/provider", &[KUBE, CLOUD], &[]),
    rule("crates/provider-aws", &[PLANNING], &[]),
    rule("crates/provider-externalgrpc", &[PLANNING, KUBE], &[]),
    rule("crates/provider-machines", &[PLANNING], &[]),
    rule("crates/cluster", &[PLANNING, CLOUD], &[]),
    // It gets the port from `cluster`, which links kube for what is behind the port.
    rule(
        "crates/driver",
        &[CLOUD],
        &[&["live::*", "plimsoll_cluster::live", "kube", "k8s_openapi"]],
    ),
    rule("crates/flags", &[KUBE, CLOUD], &[]),
    rule("crates/input", &[KUBE, CLOUD, &["plimsoll*"]], &[]),
    rule("crates/inspect", &[RUNTIME, KUBE, CLOUD, WRITERS], &[IO]),
    rule("crates/controller", &[], &[&["plimsoll_simulator"]]),
    rule("crates/fake-asg", &[PLANNING, &["plimsoll-provider*"]], &[]),
    rule("crates/fake-kubelet", &[PLANNING], &[]),
    rule(
        "crates/scenario",
        &[&["plimsoll-control-plane"]],
        &[&[
            "live::*",
            "plimsoll_cluster::live",
            "kube::Client",
            "kube::Api",
        ]],
    ),
    rule("crates/workspace-hack", &[&["plimsoll*"]], &[]),
    rule("xtask", &[KUBE, CLOUD], &[]),
];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn is_among(name: &str, lists: &[Names]) -> bool {
    let mut patterns = lists.iter().copied().flatten();
    patterns.any(|pattern| match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == *pattern,
    })
}

struct Package {
    folder: PathBuf,
    /// Without those of its tests, and the crate that only pins features.
    dependencies: Vec<String>,
}

fn workspace() -> BTreeMap<String, Package> {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--format-version=1", "--no-deps", "--offline"])
        .current_dir(root())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let package = |package: &Value| {
        let dependencies = package["dependencies"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|used| used["kind"] != "dev" && used["name"] != "plimsoll-workspace-hack")
            .map(|used| text(&used["name"]))
            .collect();
        let folder = Path::new(&text(&package["manifest_path"]))
            .parent()
            .unwrap()
            .into();
        (
            text(&package["name"]),
            Package {
                folder,
                dependencies,
            },
        )
    };
    metadata["packages"]
        .as_array()
        .unwrap()
        .iter()
        .map(package)
        .collect()
}

/// The Rust files under a folder, but for modules named `tests`.
fn sources(path: &Path) -> Vec<PathBuf> {
    if path.file_stem().is_some_and(|name| name == "tests") {
        Vec::new()
    } else if path.is_dir() {
        let entries = fs::read_dir(path).unwrap();
        entries
            .flat_map(|entry| sources(&entry.unwrap().path()))
            .collect()
    } else {
        Vec::from_iter((path.extension() == Some("rs".as_ref())).then(|| path.into()))
    }
}

/// Each identifier of a line, and each pair `a::b`, outside comments and strings.
fn words(line: &str) -> Vec<String> {
    let code = line.split('"').step_by(2).collect::<Vec<_>>().join(" ");
    let code = code.split("//").next().unwrap();
    let mut words = Vec::new();
    for path in code.split(|c: char| !c.is_alphanumeric() && c != '_' && c != ':') {
        let segments: Vec<_> = path.split("::").collect();
        words.extend(segments.iter().map(ToString::to_string));
        words.extend(segments.windows(2).map(|pair| pair.join("::")));
    }
    words
}

#[test]
fn no_crate_depends_on_what_it_must_not_know() {
    let workspace = workspace();
    let mut found = Vec::new();
    for rule in RULES {
        let folder = root().join(rule.folder);
        let (name, _) = workspace
            .iter()
            .find(|(_, package)| package.folder == folder)
            .unwrap();
        let (mut seen, mut open) = (BTreeSet::new(), vec![(name, name.clone())]);
        while let Some((name, chain)) = open.pop() {
            for used in workspace
                .get(name)
                .iter()
                .flat_map(|package| &package.dependencies)
            {
                let chain = format!("{chain} -> {used}");
                if is_among(used, rule.packages) {
                    found.push(chain);
                } else if seen.insert(used) {
                    open.push((used, chain));
                }
            }
        }
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn no_crate_names_what_it_must_not_know() {
    let mut found = Vec::new();
    for rule in RULES {
        let files = sources(&root().join(rule.folder).join("src"));
        assert!(!files.is_empty(), "{} has no sources", rule.folder);
        for file in files {
            for (number, line) in (1..).zip(fs::read_to_string(&file).unwrap().lines()) {
                let barred = words(line)
                    .into_iter()
                    .filter(|word| is_among(word, rule.words));
                found.extend(barred.map(|word| format!("{}:{number}: {word}", file.display())));
            }
        }
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn every_crate_of_the_table_has_a_rule() {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let (_, table) = page.split_once("| Must not know |\n").unwrap();
    let rows = table
        .lines()
        .skip(1)
        .take_while(|line| line.starts_with('|'));
    let listed: BTreeSet<_> = rows.map(|row| row.split('`').nth(1).unwrap()).collect();
    let ruled = RULES
        .iter()
        .filter_map(|rule| rule.folder.strip_prefix("crates/"));
    assert_eq!(listed, ruled.collect());
}
