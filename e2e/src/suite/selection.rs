//! Which scenarios a command line means.

use std::fs;
use std::path::{Path, PathBuf};

use plimsoll_scenario::{Rig, Scenario, load};

/// The command line, or a file that it names, is wrong.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub(super) String);

/// The scenarios under a folder.
pub(super) struct Library {
    root: PathBuf,
    entries: Vec<(PathBuf, Scenario)>,
}

impl Library {
    pub(super) fn load(root: &Path) -> Result<Self, UsageError> {
        let mut entries = Vec::new();
        for file in yaml_files(root)? {
            let forms = load(&file).map_err(|error| UsageError(error.to_string()))?;
            entries.extend(forms.into_iter().map(|scenario| (file.clone(), scenario)));
        }
        Ok(Self {
            root: root.to_owned(),
            entries,
        })
    }

    /// Every form that can run on `rig`.
    pub(super) fn all(&self, rig: Rig) -> Vec<Scenario> {
        let scenarios = self.entries.iter().map(|(_, scenario)| scenario);
        scenarios
            .filter(|scenario| scenario.runs_on(rig))
            .cloned()
            .collect()
    }

    /// The forms that the words name and that can run on `rig`, each once. A word that brings
    /// nothing is an error, so that nothing is skipped unseen.
    pub(super) fn select(&self, words: &[&str], rig: Rig) -> Result<Vec<Scenario>, UsageError> {
        let mut chosen = Vec::new();
        for word in words {
            for scenario in self.named(word, rig)? {
                if !chosen.contains(&scenario) {
                    chosen.push(scenario);
                }
            }
        }
        Ok(chosen)
    }

    /// A word is a path, a folder of the library, a scenario with its variants, or one variant.
    pub(super) fn named(&self, word: &str, rig: Rig) -> Result<Vec<Scenario>, UsageError> {
        let mut found: Vec<Scenario> = self
            .entries
            .iter()
            .filter(|(file, scenario)| {
                let by_name = Path::new(&scenario.name).starts_with(word);
                !word.is_empty() && (by_name || file.starts_with(self.root.join(word)))
            })
            .map(|(_, scenario)| scenario.clone())
            .collect();
        if found.is_empty() && Path::new(word).exists() {
            found.extend(
                Self::load(Path::new(word))?
                    .entries
                    .into_iter()
                    .map(|(_, scenario)| scenario),
            );
        }
        if found.is_empty() {
            return Err(UsageError(format!(
                "`{word}` is no scenario, folder or file; see `--list --all`"
            )));
        }
        found.retain(|scenario| scenario.runs_on(rig));
        if found.is_empty() {
            return Err(UsageError(format!(
                "`{word}` does not list `{rig}` under `rigs`"
            )));
        }
        Ok(found)
    }
}

fn yaml_files(path: &Path) -> Result<Vec<PathBuf>, UsageError> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let unreadable = |error| UsageError(format!("{}: {error}", path.display()));
    let mut files = Vec::new();
    for entry in fs::read_dir(path).map_err(unreadable)? {
        let child = entry.map_err(unreadable)?.path();
        if child.is_dir()
            || child
                .extension()
                .is_some_and(|extension| extension == "yaml")
        {
            files.extend(yaml_files(&child)?);
        }
    }
    files.sort();
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select(words: &[&str]) -> Result<Vec<String>, String> {
        let entry = |file: &str, name, rig| {
            let mut scenario = Scenario::new(name);
            scenario.rigs = vec![rig];
            (Path::new("/library").join(file), scenario)
        };
        let entries = vec![
            entry("founding/eni.yaml", "eni", Rig::Kind),
            entry("founding/eni.yaml", "eni/late", Rig::Kind),
            entry("founding/eni.yaml", "eni/days-later", Rig::Virtual),
            entry("grow/eni-prefix.yaml", "eni-prefix", Rig::Kind),
        ];
        let chosen = Library {
            root: "/library".into(),
            entries,
        }
        .select(words, Rig::Kind);
        Ok(chosen
            .map_err(|error| error.0)?
            .into_iter()
            .map(|scenario| scenario.name)
            .collect())
    }

    #[test]
    fn words_name_folders_scenarios_and_variants() {
        assert_eq!(select(&["founding"]).unwrap(), ["eni", "eni/late"]);
        assert_eq!(select(&["grow"]).unwrap(), ["eni-prefix"]);
        assert_eq!(select(&["eni/late", "eni"]).unwrap(), ["eni/late", "eni"]);
    }

    #[test]
    fn a_word_that_brings_nothing_is_an_error() {
        assert!(
            select(&["eni", "en"])
                .unwrap_err()
                .starts_with("`en` is no scenario")
        );
        let refusal = select(&["eni/days-later"]).unwrap_err();
        assert_eq!(
            refusal,
            "`eni/days-later` does not list `kind` under `rigs`"
        );
    }
}
