//! From a file to the forms of its scenario.

use std::path::Path;

use plimsoll_input::InputError;
use serde::Deserialize;

use super::{Scenario, VERSION};

/// One line that names the file, the place and the cause.
pub type LoadError = InputError;

/// Reads a scenario file. Its main form comes first, then its variants by name.
pub fn load(path: &Path) -> Result<Vec<Scenario>, LoadError> {
    parse(
        &path.display().to_string(),
        &plimsoll_input::read_text(path)?,
    )
}

/// As [`load`], for text that errors will call `source`.
pub fn parse(source: &str, text: &str) -> Result<Vec<Scenario>, LoadError> {
    // A newer file is told apart before its new keys can be mistaken for misspellings.
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    let Header { version } = plimsoll_input::parse(source, text)?;
    if version != VERSION {
        let message = format!(
            "this is version {version} of the format, and this program reads version {VERSION}"
        );
        return Err(InputError::new(source, line_of(text, "version"), message));
    }

    let mut main: Scenario = plimsoll_input::parse(source, text)?;
    let variants = std::mem::take(&mut main.variants);
    main.check()
        .map_err(|message| InputError::new(source, None, message))?;
    let mut forms = vec![main];
    for (name, variant) in variants {
        let form = variant
            .applied_to(&forms[0], &name)
            .and_then(|form| form.check().map(|()| form));
        forms.push(form.map_err(|message| {
            InputError::new(
                source,
                line_of(text, &name),
                format!("variant {name}: {message}"),
            )
        })?);
    }
    Ok(forms)
}

/// The last line that starts with this key.
fn line_of(text: &str, key: &str) -> Option<u64> {
    let starts = |line: &str| {
        line.trim_start()
            .strip_prefix(key)
            .is_some_and(|rest| rest.starts_with(':'))
    };
    text.lines()
        .zip(1..)
        .filter(|(line, _)| starts(line))
        .map(|(_, number)| number)
        .last()
}
