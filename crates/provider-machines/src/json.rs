//! Reading custom resources without a schema, so that no version or odd field can fail a list.

use plimsoll_model::Time;
use serde_json::{Map, Value, json};

pub(crate) trait Object {
    /// The value at a JSON pointer; null if there is none.
    fn at(&self, pointer: &str) -> &Value;

    /// Empty text counts as none.
    fn text(&self, pointer: &str) -> Option<&str> {
        self.at(pointer).as_str().filter(|text| !text.is_empty())
    }

    fn time(&self, pointer: &str) -> Option<Time> {
        serde_json::from_value(self.at(pointer).clone()).ok()
    }

    fn pairs(&self, pointer: &str) -> impl Iterator<Item = (&str, &Value)> {
        self.at(pointer)
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, value)| (key.as_str(), value))
    }

    fn strings(&self, pointer: &str) -> impl Iterator<Item = (&str, &str)> {
        self.pairs(pointer)
            .filter_map(|(key, value)| Some((key, value.as_str()?)))
    }

    fn items(&self, pointer: &str) -> &[Value] {
        self.at(pointer).as_array().map_or(&[], Vec::as_slice)
    }

    fn name(&self) -> &str {
        self.text("/metadata/name").unwrap_or_default()
    }

    fn namespace(&self) -> &str {
        self.text("/metadata/namespace").unwrap_or_default()
    }

    fn uid(&self) -> &str {
        self.text("/metadata/uid").unwrap_or_default()
    }

    /// Zero if it is not a number.
    fn version(&self) -> u64 {
        let version = self.text("/metadata/resourceVersion");
        version.and_then(|text| text.parse().ok()).unwrap_or(0)
    }

    /// The status of the condition of this type, in a list of conditions.
    fn condition(&self, pointer: &str, kind: &str) -> Option<&str> {
        let found = self.items(pointer).iter().find(|it| it["type"] == kind);
        found?.text("/status")
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.at("/metadata/annotations")[key].as_str()
    }

    fn is_deleting(&self) -> bool {
        self.text("/metadata/deletionTimestamp").is_some()
    }

    /// The UID of its owner of this kind.
    fn owner(&self, kind: &str) -> Option<&str> {
        self.items("/metadata/ownerReferences")
            .iter()
            .find(|owner| owner["kind"] == kind)?
            .text("/uid")
    }
}

/// An object's annotations, to be changed. `None` if it has no place for them.
pub(crate) fn annotations(object: &mut Value) -> Option<&mut Map<String, Value>> {
    let metadata = object.get_mut("metadata")?.as_object_mut()?;
    (metadata.entry("annotations").or_insert(json!({}))).as_object_mut()
}

impl Object for Value {
    fn at(&self, pointer: &str) -> &Value {
        self.pointer(pointer).unwrap_or(&Value::Null)
    }
}
