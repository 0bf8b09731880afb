//! Starts a provider crate from `templates/provider`, and wires it into the controller.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::workspace::{cargo, root, run};

#[derive(clap::Args)]
pub struct Args {
    /// The value of --cloud-provider, such as `hetzner`
    name: String,
}

/// In the templates and below, `my-cloud` and `my_cloud` stand for the name.
const FILES: [(&str, &str); 5] = [
    (
        "crates/provider-my-cloud/Cargo.toml",
        include_str!("../templates/provider/manifest.toml"),
    ),
    (
        "crates/provider-my-cloud/src/lib.rs",
        include_str!("../templates/provider/lib.rs"),
    ),
    (
        "crates/provider-my-cloud/src/cloud.rs",
        include_str!("../templates/provider/cloud.rs"),
    ),
    (
        "crates/provider-my-cloud/tests/conformance.rs",
        include_str!("../templates/provider/conformance.rs"),
    ),
    (
        "crates/controller/src/providers/my_cloud.rs",
        include_str!("../templates/provider/wiring.rs"),
    ),
];

const MANIFEST: &str = "crates/controller/Cargo.toml";
const REGISTRY: &str = "crates/controller/src/providers/mod.rs";

/// A file, text in it, and what to put before that text.
const INSERTIONS: [(&str, &str, &str); 6] = [
    (
        "Cargo.toml",
        "plimsoll-scenario = ",
        concat!(
            "plimsoll-provider-my-cloud = { path = \"crates/provider-my-cloud\", version = \"",
            env!("CARGO_PKG_VERSION"),
            "\" }\n"
        ),
    ),
    (MANIFEST, "\"simulate\"]", "\"my-cloud\", "),
    (
        MANIFEST,
        "simulate = [",
        "my-cloud = [\"dep:plimsoll-provider-my-cloud\"]\n",
    ),
    (
        MANIFEST,
        "plimsoll-scenario = ",
        "plimsoll-provider-my-cloud = { workspace = true, optional = true }\n",
    ),
    (
        REGISTRY,
        "\nuse std::",
        "#[cfg(feature = \"my-cloud\")]\nmod my_cloud;\n",
    ),
    (
        REGISTRY,
        "\n];",
        "\n#[cfg(feature = \"my-cloud\")]\nBackend { name: \"my-cloud\", connect: |wiring| Box::pin(my_cloud::connect(wiring)) },",
    ),
];

pub fn create(Args { name }: &Args) -> Result<()> {
    for (path, text) in changes(root(), name)? {
        let written = path
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, text));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    run(cargo().args([
        "fmt",
        "--package",
        "plimsoll",
        "--package",
        &format!("plimsoll-provider-{name}"),
    ]))?;
    println!(
        "Made crates/provider-{name}. Next, with docs/providers.md:\n    cargo xtask test -p plimsoll-provider-{name}"
    );
    Ok(())
}

/// Every file to write. Nothing is written unless all of them could be worked out.
fn changes(root: &Path, name: &str) -> Result<Vec<(PathBuf, String)>> {
    let is_word = |word: &str| {
        !word.is_empty()
            && word
                .chars()
                .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit())
    };
    ensure!(
        name.starts_with(char::is_lowercase) && name.split('-').all(is_word),
        "{name:?} is not a name of lower-case letters, digits and hyphens that starts with a letter"
    );
    let read = |file: &str| {
        fs::read_to_string(root.join(file)).with_context(|| format!("cannot read {file}"))
    };
    let taken = read(MANIFEST)?.contains(&format!("\n{name} = "))
        || read(REGISTRY)?.contains(&format!("\"{name}\""));
    let named = |text: &str| {
        text.replace("my_cloud", &name.replace('-', "_"))
            .replace("my-cloud", name)
    };
    let mut changes: Vec<_> = FILES
        .iter()
        .map(|(path, text)| (root.join(named(path)), named(text)))
        .collect();
    ensure!(
        !taken && changes.iter().all(|(path, _)| !path.exists()),
        "the name {name} is taken"
    );
    for file in ["Cargo.toml", MANIFEST, REGISTRY] {
        let mut text = read(file)?;
        for (_, before, addition) in INSERTIONS.iter().filter(|(path, ..)| *path == file) {
            let at = text
                .find(before)
                .with_context(|| format!("{file} no longer has {before:?}"))?;
            text.insert_str(at, &named(addition));
        }
        changes.push((root.join(file), text));
    }
    Ok(changes)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// That the result builds and conforms is checked by `ci/new-provider`.
    #[test]
    fn every_file_gets_the_name_and_bad_names_are_refused() {
        for (path, text) in changes(root(), "no-such-2").unwrap() {
            assert!(
                !text.contains("my-cloud") && !text.contains("my_cloud"),
                "{}",
                path.display()
            );
        }
        for name in [
            "", "Aws", "a b", "../x", "2x", "a--b", "aws", "mcm", "machines", "default", "mod",
        ] {
            assert!(changes(root(), name).is_err(), "{name}");
        }
    }
}
