//! The manual's links lead somewhere, and it names every key of a scenario file.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(root().join(folder)).unwrap();
    (entries.map(|entry| entry.unwrap().path()))
        .filter(|path| path.extension() == Some(extension.as_ref()))
        .collect()
}

/// As GitHub makes them from the headings.
fn anchors(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase();
        let kept = words.replace(|c: char| !c.is_alphanumeric() && !"-_ ".contains(c), "");
        kept.replace(' ', "-")
    };
    let headings = text.lines().filter(|line| line.starts_with('#'));
    headings.map(anchor).collect()
}

#[test]
fn every_link_leads_to_a_page_and_heading() {
    let mut broken = Vec::new();
    for page in [".", "docs", ".github"]
        .iter()
        .flat_map(|it| files(it, "md"))
    {
        let text = fs::read_to_string(&page).unwrap();
        let links = text
            .split("](")
            .skip(1)
            .filter_map(|it| it.split(')').next());
        for link in links.filter(|link| !link.starts_with("http")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => page.clone(),
                _ => page.with_file_name(file),
            };
            if !target.exists() || !(anchor.is_empty() || anchors(&target).contains(&anchor.into()))
            {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

/// The same for a name in Rust and in the file.
fn folded(name: &str) -> String {
    name.replace(['_', '-'], "").to_lowercase()
}

/// The fields and variants of the types in a source file that derive `Deserialize`.
fn keys(source: &str) -> Vec<&str> {
    let (mut keys, mut inside, mut renamed) = (Vec::new(), false, None);
    for line in source.lines() {
        let code = line.trim_start().trim_start_matches("pub(crate) ");
        let code = code
            .trim_start_matches("pub(super) ")
            .trim_start_matches("pub ");
        let name = code
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .next();
        if line.starts_with("#[derive") {
            inside = line.contains("Deserialize");
        } else if line == "}"
            || line.ends_with(';') && line.contains("struct ")
            || line.starts_with("#[serde(untagged")
            // The type that it is converted from has the keys.
            || line.starts_with("#[serde(") && line.contains("from = ")
        {
            inside = false;
        } else if let Some((_, rest)) = code.split_once("rename = \"") {
            renamed = rest.split('"').next();
        } else if let Some(name) =
            name.filter(|it| inside && line.starts_with(' ') && !it.is_empty())
            && !code.contains(" = ")
            && name != "deny_unknown_fields"
        {
            keys.push(renamed.take().unwrap_or(name));
        }
    }
    keys
}

#[test]
fn every_key_of_a_scenario_is_described() {
    let read = |path: &Path| fs::read_to_string(root().join(path)).unwrap();
    let pages = read("docs/scenarios.md".as_ref()) + &read("docs/fake-aws.md".as_ref());
    let described: BTreeSet<_> = (pages.replace("```", "").split('`').skip(1).step_by(2))
        .flat_map(|code| code.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c)))
        .map(folded)
        .collect();
    let sources = [
        files("crates/scenario/src/file", "rs"),
        files("crates/fake-asg/src/spec", "rs"),
        ["defect", "event", "fault"]
            .map(|name| format!("crates/fake-asg/src/{name}.rs").into())
            .into(),
    ];
    let (mut found, mut missing) = (0, Vec::new());
    for file in sources.concat() {
        for key in keys(&read(&file)) {
            found += 1;
            if !described.contains(&folded(key)) {
                missing.push(format!("{}: {key}", file.display()));
            }
        }
    }
    assert!(found > 300, "only {found} keys were found");
    assert!(missing.is_empty(), "{missing:#?}");
}
