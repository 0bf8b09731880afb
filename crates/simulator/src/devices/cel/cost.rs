//! Bounds the time and memory that a selector takes, which the interpreter does not.
//!
//! [`rewrite`](super::rewrite) puts calls of these functions into each expression.

use std::cell::Cell;

use cel_core::Value;

pub const CHARGE_VALUE: &str = "@chargeValue";
pub const CHARGE_STEP: &str = "@chargeStep";

/// For one device. A unit is about one operation, or one byte or element of a value.
const LIMIT: i64 = 200_000;
/// Any selector in real use stays under this, and is not counted towards its total.
const ORDINARY: i64 = 5_000;
/// For all devices in one simulation.
const TOTAL_LIMIT: i64 = 2_000_000;
/// One call can square the size of a value.
const LARGEST_VALUE: i64 = 12_000;

thread_local! {
    /// The interpreter gives a function nothing but its arguments.
    static LEFT: Cell<i64> = const { Cell::new(0) };
}

#[derive(Default)]
pub struct Budget {
    spent: i64,
}

impl Budget {
    fn is_spent(&self) -> bool {
        self.spent >= TOTAL_LIMIT
    }

    /// `None` if the evaluation was cut short, or earlier ones were.
    pub fn spend(&mut self, evaluate: impl FnOnce() -> Value) -> Option<Value> {
        if self.is_spent() {
            return None;
        }
        LEFT.set(LIMIT);
        let value = evaluate();
        match LIMIT - LEFT.get() {
            ..ORDINARY => {}
            cost @ ORDINARY..LIMIT => self.spent += cost,
            _ => self.spent = TOTAL_LIMIT,
        }
        (!self.is_spent()).then_some(value)
    }
}

fn charge(units: i64) -> bool {
    LEFT.set((LEFT.get() - units).max(0));
    LEFT.get() > 0
}

/// Whether a loop may go on, given what its body costs.
pub fn charge_step(arguments: &[Value]) -> Value {
    Value::Bool(matches!(arguments, [Value::Int(units)] if charge(*units)))
}

/// Passes a value through, and charges its size.
pub fn charge_value(arguments: &[Value]) -> Value {
    let mut size = 0;
    match arguments {
        [value] if charge(measure(value, &mut size).map_or(LIMIT, |()| size)) => value.clone(),
        _ => Value::error("too costly"),
    }
}

/// Stops early, as a list that holds another twice doubles in size at no cost.
fn measure(value: &Value, size: &mut i64) -> Option<()> {
    *size += match value {
        Value::String(text) => 1 + text.len() as i64,
        Value::Bytes(bytes) => 1 + bytes.len() as i64,
        // Nesting weighs more, which bounds the depth of this recursion.
        Value::List(_) | Value::Map(_) | Value::Optional(_) => 32,
        _ => 1,
    };
    match value {
        _ if *size > LARGEST_VALUE => None,
        Value::List(items) => items.iter().try_for_each(|item| measure(item, size)),
        Value::Map(map) => (map.iter()).try_for_each(|(key, item)| {
            measure(&key.to_value(), size)?;
            measure(item, size)
        }),
        Value::Optional(inner) => (inner.as_value()).map_or(Some(()), |it| measure(it, size)),
        _ => Some(()),
    }
}
