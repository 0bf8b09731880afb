//! Kubernetes objects from manifests and dumps, one at a time, however long the List that holds them.

mod stream;
mod walk;

use std::{path::Path, sync::mpsc, thread};

use serde_json::{Map, Value};

use crate::{InputError, limits, text::Source};

const READ_AHEAD: usize = 64;

/// An object that has a `kind`, and the line where it starts.
#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    pub value: Value,
    pub line: u64,
}

/// Hands over each object of a file in turn, with Lists and arrays opened. It stops at the first
/// error, the file's or `each`'s.
pub fn read_objects(
    path: &Path,
    each: impl FnMut(Item) -> Result<(), InputError>,
) -> Result<(), InputError> {
    let source = Source::open(path, limits::DUMP_BYTES)?;
    let name = source.name.clone();
    let (items, receiver) = mpsc::sync_channel(READ_AHEAD);
    // The YAML parser takes no callback, so it runs on a thread whose channel it can find.
    let parser = thread::Builder::new()
        .stack_size(16 << 20)
        .spawn(move || stream::parse(source, items));
    let parser = parser.map_err(|error| InputError::new(&name, None, error))?;
    receiver.into_iter().try_for_each(each)?;
    parser
        .join()
        .unwrap_or_else(|_| Err(InputError::new(&name, None, "the parser failed")))
}

/// The objects in a value: the value itself, or the contents of a List or an array, at any depth.
pub fn flatten(value: Value) -> Vec<Value> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.into_iter().flat_map(flatten).collect(),
        Value::Object(mut list) if is_list(&list) && list.contains_key("items") => {
            let mut items = list.remove("items").map(flatten).unwrap_or_default();
            items.iter_mut().for_each(|item| inherit_kind(&list, item));
            items
        }
        object => vec![object],
    }
}

fn kind(object: &Map<String, Value>) -> Option<&str> {
    object.get("kind")?.as_str()
}

fn is_list(object: &Map<String, Value>) -> bool {
    kind(object).is_some_and(|kind| kind.ends_with("List"))
}

/// The items of a `PodList`, as the API server sends it, do not say that they are pods.
fn inherit_kind(list: &Map<String, Value>, item: &mut Value) {
    let of_items = kind(list).and_then(|kind| kind.strip_suffix("List"));
    if let (Some(kind), Some(item)) = (
        of_items.filter(|kind| !kind.is_empty()),
        item.as_object_mut(),
    ) {
        item.entry("kind").or_insert_with(|| kind.into());
        if let Some(version) = list.get("apiVersion") {
            item.entry("apiVersion").or_insert_with(|| version.clone());
        }
    }
}
