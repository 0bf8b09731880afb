//! Files that are read whole into a type.

use std::{cell::Cell, path::Path};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::value::RawValue;
use serde_saphyr::Spanned;

use crate::{
    InputError, read_text,
    text::{count_lines, name_of},
    yaml,
};

/// Reads a file of exactly one document.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T, InputError> {
    parse(&name_of(path), &read_text(path)?)
}

/// Reads every document of a file that is not empty.
pub fn read_documents<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>, InputError> {
    parse_documents(&name_of(path), &read_text(path)?)
}

/// As [`read`], for a text that errors call `name`.
pub fn parse<T: DeserializeOwned>(name: &str, text: &str) -> Result<T, InputError> {
    let mut documents = located(name, text)?.into_iter();
    match (documents.next(), documents.next()) {
        (Some((_, only)), None) => Ok(only),
        (None, _) => Err(InputError::new(name, None, "it is empty")),
        (_, Some((line, _))) => Err(InputError::new(
            name,
            Some(line),
            "a second document starts here, and only one is expected",
        )),
    }
}

/// As [`read_documents`], for a text that errors call `name`.
pub fn parse_documents<T: DeserializeOwned>(name: &str, text: &str) -> Result<Vec<T>, InputError> {
    let documents = located(name, text)?.into_iter();
    Ok(documents.map(|(_, document)| document).collect())
}

/// Whether a text, or the start of one, is JSON rather than YAML that only begins like it.
pub(crate) fn is_json(start: &str) -> bool {
    let mut values = serde_json::Deserializer::from_str(start).into_iter::<IgnoredAny>();
    start.trim_start().starts_with(['{', '['])
        && values
            .find_map(Result::err)
            .is_none_or(|error| error.is_eof())
}

/// Each document with its line. JSON goes through the YAML parser too, so that both mean the same.
fn located<T: DeserializeOwned>(name: &str, text: &str) -> Result<Vec<(u64, T)>, InputError> {
    let mut documents = Vec::new();
    for (lines_before, part) in parts(text.trim_start_matches('\u{feff}')) {
        let options = yaml::options(part.len() as u64);
        let read = serde_saphyr::from_str_multiple_with_options(part, options);
        let read: Vec<Spanned<Traced<T>>> = read.map_err(|error| {
            yaml::explain(name, &FAILED_AT.take(), &error).further_down(lines_before)
        })?;
        documents.extend(
            read.into_iter()
                .map(|each| (lines_before + each.referenced.line(), each.value.0)),
        );
    }
    Ok(documents)
}

/// JSON values that follow one another, as when output is appended to a file, each with the number of
/// lines before it. Any other text is one part.
fn parts(text: &str) -> Vec<(u64, &str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let (mut parts, mut start, mut lines) = (Vec::new(), 0, 0);
    while let Some(value) = values.next() {
        if !value.is_ok_and(|value| value.get().starts_with(['{', '['])) {
            return vec![(0, text)];
        }
        let part = &text[start..values.byte_offset()];
        parts.push((lines, part));
        lines += count_lines(part.as_bytes());
        start = values.byte_offset();
    }
    parts
}

thread_local! {
    /// The parser builds documents itself and hands back only its own error, so the path goes round it.
    static FAILED_AT: Cell<String> = const { Cell::new(String::new()) };
}

struct Traced<T>(T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Traced<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        serde_path_to_error::deserialize(deserializer)
            .map(Self)
            .map_err(|error| {
                if error.path().iter().len() > 0 {
                    FAILED_AT.set(error.path().to_string());
                }
                error.into_inner()
            })
    }
}
