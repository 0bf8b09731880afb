//! Files of objects that hold long lists, as the AWS CLI prints them, one item at a time.
//!
//! A tree of the whole file would take over twenty times its size.

use std::{collections::BTreeMap, path::Path};

use serde_json::{Value, value::RawValue};

use crate::{InputError, documents::is_json, parse_documents, read_text, text::name_of};

/// Enough to tell JSON from YAML that only begins like it.
const START_BYTES: usize = 64 << 10;

/// One item of the list under a top-level key. Any other value, an empty list too, comes whole.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ListItem {
    /// Which of the file's documents it is in, from 0.
    pub document: usize,
    pub key: String,
    pub index: usize,
    pub value: Value,
}

/// Hands over each item in turn, and returns how many documents there were.
pub fn read_lists(
    path: &Path,
    mut each: impl FnMut(ListItem) -> Result<(), InputError>,
) -> Result<usize, InputError> {
    let (name, text) = (name_of(path), read_text(path)?);
    let mut give = |document, key: &str, index, value| {
        each(ListItem {
            document,
            key: key.into(),
            index,
            value,
        })
    };
    if !is_json(&text[..text.floor_char_boundary(START_BYTES)]) {
        let documents: Vec<BTreeMap<String, Value>> = parse_documents(&name, &text)?;
        let count = documents.len();
        for (document, fields) in documents.into_iter().enumerate() {
            for (key, value) in fields {
                match value {
                    Value::Array(items) if !items.is_empty() => (items.into_iter().enumerate())
                        .try_for_each(|(index, item)| give(document, &key, index, item))?,
                    whole => give(document, &key, 0, whole)?,
                }
            }
        }
        return Ok(count);
    }
    let mut count = 0;
    for fields in
        serde_json::Deserializer::from_str(&text).into_iter::<BTreeMap<String, &RawValue>>()
    {
        let fields = fields
            .map_err(|error| InputError::new(&name, Some(error.line() as u64), cause(&error)))?;
        for (key, whole) in fields {
            let items: Vec<&RawValue> = serde_json::from_str(whole.get()).unwrap_or_default();
            let items = if items.is_empty() { vec![whole] } else { items };
            for (index, item) in items.into_iter().enumerate() {
                let unreadable = |error| {
                    InputError::new(&name, None, format!("{key}[{index}]: {}", cause(&error)))
                };
                give(
                    count,
                    &key,
                    index,
                    serde_json::from_str(item.get()).map_err(unreadable)?,
                )?;
            }
        }
        count += 1;
    }
    Ok(count)
}

fn cause(error: &serde_json::Error) -> String {
    match error.classify() {
        serde_json::error::Category::Eof => "it ends in the middle of a value".into(),
        serde_json::error::Category::Data => "expected keys and values".into(),
        _ => error
            .to_string()
            .split(" at line ")
            .next()
            .unwrap_or_default()
            .into(),
    }
}
