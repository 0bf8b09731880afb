//! A cluster, some pods, and the nodes that the real scheduler said each of them fits.

use std::{collections::BTreeSet, fs, path::Path};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{NEWEST, Question, oracle::Answer};

const VERSION: u32 = 1;
const BOOKKEEPING: [&str; 5] = [
    "managedFields",
    "resourceVersion",
    "uid",
    "creationTimestamp",
    "generation",
];

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Record {
    version: u32,
    pub about: String,
    /// The minor version of the scheduler that answered, unless it is the usual one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    minor: Option<u32>,
    objects: Vec<Value>,
    pub probes: Vec<Probe>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Probe {
    pub fits: BTreeSet<String>,
    pub pod: Value,
}

impl Record {
    pub fn new(about: String, question: &Question, answers: &[Answer]) -> Self {
        let probe = |(pod, answer): (_, &Answer)| Probe {
            fits: answer.fits.clone(),
            pod: tidy(pod),
        };
        Self {
            version: VERSION,
            about,
            minor: Some(question.minor).filter(|minor| *minor != NEWEST),
            objects: question.objects.iter().map(tidy).collect(),
            probes: question.probes.iter().zip(answers).map(probe).collect(),
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let record: Self = plimsoll_input::read(path)?;
        ensure!(
            record.version == VERSION,
            "{}: version {} is not {VERSION}",
            path.display(),
            record.version
        );
        Ok(record)
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let text = serde_saphyr::to_string(self)?;
        let written = path
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(path, text));
        written.with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn question(&self) -> Question {
        Question {
            objects: self.objects.clone(),
            minor: self.minor.unwrap_or(NEWEST),
            probes: self.probes.iter().map(|probe| probe.pod.clone()).collect(),
        }
    }

    pub fn answers(&self) -> Vec<Answer> {
        self.probes
            .iter()
            .map(|probe| Answer {
                fits: probe.fits.clone(),
                message: String::new(),
            })
            .collect()
    }
}

/// Without what would stop the object from being created again.
fn tidy(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|field, _| !BOOKKEEPING.contains(&field.as_str()));
    }
    object
}
