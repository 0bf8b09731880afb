//! Cuts a disagreement down to what causes it, asking the scheduler again after each cut.

use anyhow::Result;
use serde_json::Value;

use super::{
    Question,
    api::is,
    oracle::{Oracle, Pace, Reply},
    record::Record,
    simulate::disagreements,
};

/// Each attempt takes about half a second.
const MOST_ATTEMPTS: u32 = 200;
/// Without these an object is not valid, or is another object.
const ESSENTIAL: [&str; 9] = [
    "apiVersion",
    "kind",
    "name",
    "namespace",
    "image",
    "key",
    "operator",
    "topologyKey",
    "nodeName",
];

struct Shrinker<'o> {
    oracle: &'o mut Oracle,
    smallest: Question,
    attempts: u32,
}

/// `None` if the scheduler and the simulator agree on `question` after all.
pub async fn shrink(oracle: &mut Oracle, question: Question) -> Result<Option<Record>> {
    let Some(whole) = record(&oracle.ask(&question, Pace::Patient).await?)? else {
        return Ok(None);
    };
    let mut shrinker = Shrinker {
        oracle,
        smallest: question,
        attempts: 0,
    };
    shrinker.drop_objects().await;
    shrinker.drop_fields().await;
    let reply = shrinker
        .oracle
        .ask(&shrinker.smallest, Pace::Patient)
        .await?;
    Ok(record(&reply)?.or(Some(whole)))
}

/// Whichever form of the question is answered wrongly, for choice the shorter.
fn record(reply: &Reply) -> Result<Option<Record>> {
    for question in [&reply.written, &reply.stored] {
        if let Some(found) = disagreements(question, &reply.answers)?.first() {
            return Ok(Some(Record::new(
                found.to_string(),
                question,
                &reply.answers,
            )));
        }
    }
    Ok(None)
}

impl Shrinker<'_> {
    /// Keeps `candidate` if it still shows a disagreement. One that the API server refuses does not.
    async fn keep(&mut self, candidate: Question) -> bool {
        if self.attempts == MOST_ATTEMPTS || candidate == self.smallest {
            return false;
        }
        self.attempts += 1;
        let reply = self.oracle.ask(&candidate, Pace::Quick).await;
        let disagrees = reply
            .and_then(|reply| reply.disagreements())
            .is_ok_and(|found| !found.is_empty());
        if disagrees {
            self.smallest = candidate;
        }
        disagrees
    }

    async fn drop_objects(&mut self) {
        let mut run = self.smallest.objects.len();
        while run > 1 {
            run = run.div_ceil(2);
            let mut end = self.smallest.objects.len();
            while end > 0 {
                let start = end.saturating_sub(run);
                let mut candidate = self.smallest.clone();
                // The control plane keeps its namespaces whatever the question says.
                candidate
                    .objects
                    .extract_if(start..end, |object| !is("Namespace", object))
                    .for_each(drop);
                self.keep(candidate).await;
                end = start;
            }
        }
    }

    /// The probe first, and in each object the largest parts first.
    async fn drop_fields(&mut self) {
        for index in 0..=self.smallest.objects.len() {
            let mut next = 0;
            loop {
                let mut candidate = self.smallest.clone();
                let object = match index {
                    0 => &mut candidate.probes[0],
                    _ => &mut candidate.objects[index - 1],
                };
                if is("Namespace", object) || !remove_part(object, next) {
                    break;
                }
                if !self.keep(candidate).await {
                    next += 1;
                }
            }
        }
    }
}

/// Removes the `nth` part of `metadata`, `spec` and `status`, counting level by level. False if
/// there are not that many.
fn remove_part(object: &mut Value, mut nth: usize) -> bool {
    let mut level: Vec<_> = children(object).collect();
    while !level.is_empty() {
        for parent in &mut level {
            match parent {
                Value::Array(items) if items.len() > 1 => {
                    if nth < items.len() {
                        items.remove(nth);
                        return true;
                    }
                    nth -= items.len();
                }
                Value::Object(fields) => {
                    let optional: Vec<_> = fields
                        .keys()
                        .filter(|key| !ESSENTIAL.contains(&key.as_str()))
                        .cloned()
                        .collect();
                    if let Some(key) = optional.get(nth) {
                        fields.shift_remove(key);
                        return true;
                    }
                    nth -= optional.len();
                }
                _ => {}
            }
        }
        level = level.into_iter().flat_map(children).collect();
    }
    false
}

fn children(value: &mut Value) -> Box<dyn Iterator<Item = &mut Value> + '_> {
    match value {
        Value::Array(items) => Box::new(items.iter_mut()),
        Value::Object(fields) => Box::new(fields.values_mut()),
        _ => Box::new(std::iter::empty()),
    }
}
