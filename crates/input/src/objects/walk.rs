//! Walks one document, sending on the items of a List as they are read.

use std::{fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed},
};
use serde_json::{Map, Value};

use super::{
    flatten, inherit_kind, is_list, kind,
    stream::{emit, object_ended},
};

/// How one format tells the line on which a value starts.
pub(super) trait Locate {
    fn locate<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
        deserializer: D,
    ) -> Result<(u64, T), D::Error>;
}

pub(super) struct Document<L> {
    /// The document itself, if it is one object rather than a List.
    pub rest: Option<Value>,
    format: PhantomData<L>,
}

impl<L> Document<L> {
    fn new(rest: Option<Value>) -> Self {
        Self {
            rest,
            format: PhantomData,
        }
    }
}

impl<'de, L: Locate> Deserialize<'de> for Document<L> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::new(None))
    }
}

impl<'de, L: Locate> de::Visitor<'de> for Document<L> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Kubernetes objects")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    /// Such as a message that was saved in place of a dump. It is refused with its line.
    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Ok(Self::new(Some(text.into())))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Self, A::Error> {
        let of_anything = Map::from_iter([("kind".into(), "List".into())]);
        Items::<L>(&of_anything, PhantomData).visit_seq(items)?;
        Ok(self)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut object = Map::new();
        let mut held = None;
        while let Some(key) = entries.next_key::<String>()? {
            // kubectl sorts keys, so `items` comes before the `kind` that says it is a List.
            if key == "items" && (kind(&object).is_none() || is_list(&object)) {
                held = Some(entries.next_value_seed(Items::<L>(&object, PhantomData))?);
            } else {
                object.insert(key, entries.next_value()?);
            }
        }
        let Some(held) = held.filter(|_| kind(&object).is_none() || is_list(&object)) else {
            return Ok(Self::new(Some(object.into())));
        };
        for (line, mut item) in held {
            inherit_kind(&object, &mut item);
            emit(line, item)?;
        }
        Ok(self)
    }
}

/// The items of a List of which this much has been read. It gives back those whose kind cannot be
/// known until the List's own is.
struct Items<'a, L>(&'a Map<String, Value>, PhantomData<L>);

impl<'de, L: Locate> DeserializeSeed<'de> for Items<'_, L> {
    type Value = Vec<(u64, Value)>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de, L: Locate> de::Visitor<'de> for Items<'_, L> {
    type Value = Vec<(u64, Value)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of Kubernetes objects")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Vec::new())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut held = Vec::new();
        while let Some(Entry::<L>(line, entry, _)) = items.next_element()? {
            object_ended();
            for mut item in flatten(entry) {
                inherit_kind(self.0, &mut item);
                if item["kind"].is_null() && kind(self.0).is_none() {
                    held.push((line, item));
                } else {
                    emit(line, item)?;
                }
            }
        }
        Ok(held)
    }
}

struct Entry<L>(u64, Value, PhantomData<L>);

impl<'de, L: Locate> Deserialize<'de> for Entry<L> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        L::locate(deserializer).map(|(line, value)| Self(line, value, PhantomData))
    }
}
