//! Building blocks of the slim structs. They borrow from the input and, as Go does, read `null` as
//! empty.

use std::{borrow::Cow, fmt, marker::PhantomData, ops::Deref};

use plimsoll_model::{Labels, Name, ObjectKey, Time};
use serde::{Deserialize, Deserializer, de};

use crate::Kind;

#[derive(Clone, Default, PartialEq)]
pub(super) struct Text<'a>(Cow<'a, str>);

impl Text<'_> {
    pub fn name(&self) -> Name {
        Name::new(self)
    }

    pub fn non_empty(&self) -> Option<Name> {
        (!self.is_empty()).then(|| self.name())
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl PartialEq<&str> for Text<'_> {
    fn eq(&self, other: &&str) -> bool {
        self.0 == *other
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Cow<'de, str>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
                Ok(text.into())
            }

            fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
                Ok(text.to_owned().into())
            }

            fn visit_unit<E>(self) -> Result<Self::Value, E> {
                Ok("".into())
            }
        }
        deserializer.deserialize_any(Visitor).map(Self)
    }
}

pub(super) struct List<T>(Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Option::deserialize(deserializer).map(|items| Self(items.unwrap_or_default()))
    }
}

/// A few entries, in the order given.
#[derive(Clone)]
pub(super) struct Map<'a, V>(pub Vec<(Text<'a>, V)>);

impl<V> Default for Map<'_, V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<V> Map<'_, V> {
    pub fn get(&self, key: &str) -> Option<&V> {
        self.iter().find(|(k, _)| *k == key).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &V)> {
        self.0.iter().map(|(key, value)| (&**key, value))
    }
}

pub(super) type Texts<'a> = Map<'a, Text<'a>>;

impl Texts<'_> {
    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key).map(Deref::deref)
    }

    pub fn labels(&self) -> Labels {
        self.iter().map(|(key, value)| (key, &**value)).collect()
    }
}

impl<'de: 'a, 'a, V: Deserialize<'de>> Deserialize<'de> for Map<'a, V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor<V>(PhantomData<V>);
        impl<'de, V: Deserialize<'de>> de::Visitor<'de> for Visitor<V> {
            type Value = Vec<(Text<'de>, V)>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut entries = Vec::new();
                while let Some(entry) = map.next_entry()? {
                    entries.push(entry);
                }
                Ok(entries)
            }

            fn visit_unit<E>(self) -> Result<Self::Value, E> {
                Ok(Vec::new())
            }
        }
        deserializer.deserialize_any(Visitor(PhantomData)).map(Self)
    }
}

/// A field of which only the presence matters.
pub(super) type Present = Option<de::IgnoredAny>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata<'a> {
    #[serde(borrow)]
    pub name: Text<'a>,
    pub namespace: Text<'a>,
    pub uid: Text<'a>,
    pub generation: Option<i64>,
    pub creation_timestamp: Option<Time>,
    pub deletion_timestamp: Option<Time>,
    pub labels: Texts<'a>,
    pub annotations: Texts<'a>,
    pub owner_references: List<OwnerReference<'a>>,
}

impl Metadata<'_> {
    pub fn key(&self, kind: Kind) -> ObjectKey {
        key(kind, &self.namespace, &self.name)
    }
}

pub(super) fn key(kind: Kind, namespace: &str, name: &str) -> ObjectKey {
    let namespace = match namespace {
        _ if !kind.is_namespaced() => "",
        "" => "default",
        given => given,
    };
    ObjectKey::new(namespace, name)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct OwnerReference<'a> {
    #[serde(borrow)]
    pub api_version: Text<'a>,
    pub kind: Text<'a>,
    pub name: Text<'a>,
    pub controller: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Condition<'a> {
    #[serde(borrow, rename = "type")]
    pub name: Text<'a>,
    pub status: Text<'a>,
    pub reason: Text<'a>,
    last_transition_time: Text<'a>,
}

impl Condition<'_> {
    pub fn changed(&self) -> Option<Time> {
        let timestamp = self.last_transition_time.parse::<jiff::Timestamp>();
        timestamp.ok().map(Time::from)
    }
}

impl<'a> List<Condition<'a>> {
    pub fn named(&self, name: &str) -> Option<&Condition<'a>> {
        self.iter().find(|condition| condition.name == name)
    }

    pub fn holds(&self, name: &str) -> bool {
        self.named(name).is_some_and(|found| found.status == "True")
    }
}

/// The outline that most kinds share.
#[derive(Deserialize)]
pub(super) struct Outline<'a, Spec, Status = de::IgnoredAny> {
    #[serde(borrow)]
    metadata: Option<Metadata<'a>>,
    spec: Option<Spec>,
    status: Option<Status>,
}

impl<'a, Spec: Default, Status: Default> Outline<'a, Spec, Status> {
    pub fn parts(self) -> (Metadata<'a>, Spec, Status) {
        (
            self.metadata.unwrap_or_default(),
            self.spec.unwrap_or_default(),
            self.status.unwrap_or_default(),
        )
    }
}
