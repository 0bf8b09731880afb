//! CEL selectors, compiled once and asked once for each device that they can tell apart.

mod cost;
mod library;
mod rewrite;

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
};

use cel_core::{Ast, EvalErrorKind, MapActivation, Program, Value};
use plimsoll_model::{Attribute, Device, DevicePool, Interned, Name, Quantity, Refusal};
use rustc_hash::FxHashMap;

use self::rewrite::Reads;

/// How much of an expression a reason quotes.
const QUOTED: usize = 120;
/// That of the attributes which any driver may publish.
const STANDARD_DOMAIN: &str = "resource.kubernetes.io";
const READS_ABSENT: &str = "reads what a device lacks";

/// Whether a device passes, or why that cannot be said.
type Verdict = Result<bool, Name>;

/// Filters take `&self`, and a simulation may be shared between threads.
#[derive(Default)]
pub(super) struct Selectors(Mutex<FxHashMap<Name, Result<Selector, Name>>>);

struct Selector {
    program: Program,
    reads: Reads,
    budget: cost::Budget,
    by_device: FxHashMap<(Name, Interned<Device>), Verdict>,
    /// Real devices all differ, if only in a UUID that the selector does not read.
    by_view: FxHashMap<View, Verdict>,
}

/// What a selector can see of a device.
#[derive(PartialEq, Eq, Hash)]
struct View {
    driver: Name,
    shareable: bool,
    attributes: Vec<(Name, Attribute)>,
    capacity: Vec<(Name, Quantity)>,
}

impl Selectors {
    /// Fails if the expression can pass no device.
    pub fn check(&self, expression: &Name) -> Result<(), Refusal> {
        self.with(expression, |_| Ok(()))
    }

    pub fn matches(
        &self,
        expression: &Name,
        pool: &DevicePool,
        device: &Interned<Device>,
    ) -> Result<bool, Refusal> {
        self.with(expression, |selector| {
            let verdict = selector.verdict(&pool.driver, device);
            let has = |id: &String| {
                (device.attributes.keys().chain(device.capacity.keys()))
                    .any(|name| split(name, &pool.driver).1 == id)
            };
            let may_turn_out = || {
                let names_a_domain =
                    [&*pool.driver, STANDARD_DOMAIN].map(|it| expression.contains(it));
                names_a_domain.contains(&true)
                    && match &verdict {
                        Ok(_) => !selector.reads.tested.iter().all(has),
                        Err(why) => why.starts_with(READS_ABSENT),
                    }
            };
            if pool.hoped && may_turn_out() {
                return Ok(true);
            }
            verdict
        })
    }

    fn with<T>(
        &self,
        expression: &Name,
        ask: impl FnOnce(&mut Selector) -> Result<T, Name>,
    ) -> Result<T, Refusal> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let selector = (all.entry(expression.clone())).or_insert_with(|| Selector::new(expression));
        (selector.as_mut().map_err(|why| why.clone()).and_then(ask)).map_err(|why| {
            let words: Vec<&str> = expression.split_whitespace().collect();
            let quoted: String = words.join(" ").chars().take(QUOTED).collect();
            Refusal::DeviceSelector {
                expression: quoted.into(),
                why,
            }
        })
    }
}

impl Selector {
    fn new(expression: &str) -> Result<Self, Name> {
        let (tree, reads) = rewrite::parse(expression)?;
        Ok(Self {
            program: library::program(Ast::new_unchecked(tree, expression)),
            reads,
            budget: cost::Budget::default(),
            by_device: FxHashMap::default(),
            by_view: FxHashMap::default(),
        })
    }

    fn verdict(&mut self, driver: &Name, device: &Interned<Device>) -> Verdict {
        let key = (driver.clone(), device.clone());
        if let Some(verdict) = self.by_device.get(&key) {
            return verdict.clone();
        }
        let is_read = |name: &Name| {
            (self.reads.only.as_ref()).is_none_or(|ids| ids.contains(split(name, driver).1))
        };
        let view = View {
            driver: driver.clone(),
            shareable: device.shareable,
            attributes: (device.attributes.iter().filter(|(name, _)| is_read(name)))
                .map(|(name, value)| (name.clone(), value.clone()))
                .collect(),
            capacity: (device.capacity.iter().filter(|(name, _)| is_read(name)))
                .map(|(name, capacity)| (name.clone(), capacity.value))
                .collect(),
        };
        let (program, budget) = (&self.program, &mut self.budget);
        let verdict = self.by_view.entry(view).or_insert_with_key(|view| {
            let mut variables = MapActivation::new();
            variables.insert("device", view.value());
            match budget.spend(|| program.eval(&variables)) {
                Some(Value::Bool(passes)) => Ok(passes),
                Some(Value::Error(error)) if error.kind == EvalErrorKind::KeyNotFound => {
                    Err(format!("{READS_ABSENT}: {error}").into())
                }
                Some(Value::Error(error)) => Err(format!("fails on a device: {error}").into()),
                Some(_) => Err("does not give true or false".into()),
                None => Err("is too costly to evaluate".into()),
            }
        });
        self.by_device.insert(key, verdict.clone());
        verdict.clone()
    }
}

/// A name's domain and its identifier.
fn split<'n>(name: &'n str, driver: &'n str) -> (&'n str, &'n str) {
    name.split_once('/').unwrap_or((driver, name))
}

impl View {
    /// The variable `device`.
    fn value(&self) -> Value {
        let attributes = self.attributes.iter().map(|(name, value)| {
            let value = match value {
                Attribute::Bool(value) => Value::Bool(*value),
                Attribute::Int(value) => Value::Int(*value),
                Attribute::String(text) => Value::from(text.as_str()),
                Attribute::Version(text) => library::version(text),
                _ => Value::error("an attribute of an unknown type"),
            };
            (name, value)
        });
        let capacity =
            (self.capacity.iter()).map(|(name, amount)| (name, library::quantity(*amount)));
        Value::map([
            ("driver", Value::from(self.driver.as_str())),
            ("allowMultipleAllocations", Value::Bool(self.shareable)),
            ("attributes", self.by_domain(attributes)),
            ("capacity", self.by_domain(capacity)),
        ])
    }

    fn by_domain<'v>(&'v self, values: impl Iterator<Item = (&'v Name, Value)>) -> Value {
        let mut domains = BTreeMap::<&str, Vec<(&str, Value)>>::new();
        for (name, value) in values {
            let (domain, id) = split(name, &self.driver);
            domains.entry(domain).or_default().push((id, value));
        }
        Value::map((domains.into_iter()).map(|(domain, values)| (domain, Value::map(values))))
    }
}
