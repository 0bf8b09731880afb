//! Label sets.

use serde::{Serialize, Serializer};

use crate::{Interned, Name};

/// An interned set of labels, sorted by key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Labels(Interned<Box<[(Name, Name)]>>);

impl Labels {
    /// Finds a label by comparing addresses, for hot paths.
    pub fn get(&self, key: &Name) -> Option<&Name> {
        self.iter().find(|(k, _)| *k == key).map(|(_, value)| value)
    }

    /// Finds a label by its text.
    pub fn value(&self, key: &str) -> Option<&Name> {
        self.iter().find(|(k, _)| *k == key).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Name, &Name)> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// These labels with `more` set over them.
    pub fn with<K: Into<Name>, V: Into<Name>>(
        &self,
        more: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        let more = more
            .into_iter()
            .map(|(key, value)| (key.into(), value.into()));
        self.0.iter().cloned().chain(more).collect()
    }
}

/// Of two values for one key, the later wins.
impl<K: Into<Name>, V: Into<Name>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut pairs: Vec<(Name, Name)> = pairs
            .into_iter()
            .map(|(key, value)| (key.into(), value.into()))
            .collect();
        pairs.reverse();
        pairs.sort_by(|a, b| a.0.cmp(&b.0));
        pairs.dedup_by(|a, b| a.0 == b.0);
        Self(Interned::new(pairs.into()))
    }
}

impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}
