//! The functions that a selector may call, with Kubernetes' quantities and semantic versions.

use std::{
    any::Any,
    cmp::Ordering,
    sync::{Arc, LazyLock},
};

use cel_core::{
    Ast, CelType, Env, Expr, FunctionDecl, MapKey, MessageValue, OverloadDecl, Program, Spanned,
    Value, ext,
};
use plimsoll_model::Quantity;
use semver::Version;

use super::cost;

/// Looks up a domain of `device.attributes` or `device.capacity`, where none is missing.
pub const DOMAIN: &str = "@domain";

/// The interpreter's own functions that are let through.
const BUILT_IN: &str = "size contains startsWith endsWith matches int uint double string bool \
    bytes dyn type charAt indexOf lastIndexOf lowerAscii upperAscii replace split substring trim \
    join hasValue value or orValue optional.of optional.none optional.ofNonZeroValue";

type Function = fn(&[Value]) -> Option<Value>;

/// Each with the number of its arguments. It gives `None` for arguments of the wrong types.
const FUNCTIONS: &[(&str, usize, Function)] = &[
    (cost::CHARGE_VALUE, 1, |all| Some(cost::charge_value(all))),
    (cost::CHARGE_STEP, 1, |all| Some(cost::charge_step(all))),
    (DOMAIN, 2, domain),
    ("quantity", 1, |all| {
        Some(text(&all[0])?.parse().map_or_else(fail, quantity))
    }),
    ("isQuantity", 1, |all| {
        Some(text(&all[0])?.parse::<Quantity>().is_ok().into())
    }),
    ("sign", 1, |all| {
        Some(Value::Int(amount(&all[0])?.millis().signum()))
    }),
    ("semver", 1, |all| Some(version(text(&all[0])?))),
    ("semver", 2, |all| Some(version(&normalized(all)?))),
    ("isSemver", 1, |all| {
        Some(Version::parse(text(&all[0])?).is_ok().into())
    }),
    ("isSemver", 2, |all| {
        Some(Version::parse(&normalized(all)?).is_ok().into())
    }),
];

/// The same for methods, whose first argument is the receiver.
const METHODS: &[(&str, usize, Function)] = &[
    ("compareTo", 2, |all| Some(Value::Int(compare(all)? as i64))),
    ("isGreaterThan", 2, |all| Some(compare(all)?.is_gt().into())),
    ("isLessThan", 2, |all| Some(compare(all)?.is_lt().into())),
    ("add", 2, |all| {
        Some(quantity(amount(&all[0])? + operand(&all[1])?))
    }),
    ("sub", 2, |all| {
        Some(quantity(amount(&all[0])? - operand(&all[1])?))
    }),
    ("isInteger", 1, |all| {
        Some((amount(&all[0])?.millis() % 1000 == 0).into())
    }),
    ("asInteger", 1, as_integer),
    ("asApproximateFloat", 1, |all| {
        Some(Value::Double(amount(&all[0])?.millis() as f64 / 1e3))
    }),
    ("major", 1, |all| {
        Some(Value::Int(semver(&all[0])?.major as i64))
    }),
    ("minor", 1, |all| {
        Some(Value::Int(semver(&all[0])?.minor as i64))
    }),
    ("patch", 1, |all| {
        Some(Value::Int(semver(&all[0])?.patch as i64))
    }),
];

pub fn has(function: &str) -> bool {
    // Macros expand to calls of names that begin so.
    function.starts_with('@')
        || BUILT_IN.split_whitespace().any(|name| name == function)
        || (FUNCTIONS.iter().chain(METHODS)).any(|(name, ..)| *name == function)
}

pub fn program(ast: Ast) -> Program {
    // The type of the table of functions is not exported, so a closure holds it.
    type Link = Box<dyn Fn(Ast) -> Program + Send + Sync>;
    static LINK: LazyLock<Link> = LazyLock::new(|| {
        let nothing = Ast::new_unchecked(Spanned::new(0, Expr::Null, 0..0), "null");
        let functions = environment().program(&nothing);
        let functions = Arc::new(
            functions
                .map(|it| it.functions().clone())
                .unwrap_or_default(),
        );
        Box::new(move |ast| Program::new(Arc::new(ast), functions.clone()))
    });
    LINK(ast)
}

fn environment() -> Env {
    let declare = |is_method: bool| {
        move |&(name, arity, function): &(&'static str, usize, Function)| {
            let (id, parameters) = (format!("{name}_{arity}"), vec![CelType::Dyn; arity]);
            let overload = match is_method {
                true => OverloadDecl::method(id, parameters, CelType::Dyn),
                false => OverloadDecl::function(id, parameters, CelType::Dyn),
            };
            FunctionDecl::new(name).with_overload(overload.with_impl(move |arguments| {
                function(arguments).unwrap_or_else(|| fail(format!("no such overload: {name}")))
            }))
        }
    };
    Env::with_standard_library()
        .with_extension(ext::string_extension())
        .with_extension(ext::optionals_extension())
        .with_extension(FUNCTIONS.iter().map(declare(false)))
        .with_extension(METHODS.iter().map(declare(true)))
}

#[derive(Clone, Debug)]
enum Opaque {
    Quantity(Quantity),
    Version(Version),
}

impl Opaque {
    fn of(value: &Value) -> Option<&Self> {
        match value {
            Value::Message(message) => message.as_any().downcast_ref(),
            _ => None,
        }
    }

    fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Quantity(ours), Self::Quantity(theirs)) => Some(ours.cmp(theirs)),
            (Self::Version(ours), Self::Version(theirs)) => Some(ours.cmp_precedence(theirs)),
            _ => None,
        }
    }
}

impl MessageValue for Opaque {
    fn type_name(&self) -> &str {
        match self {
            Self::Quantity(_) => "kubernetes.Quantity",
            Self::Version(_) => "kubernetes.Semver",
        }
    }

    fn eq_message(&self, other: &dyn MessageValue) -> bool {
        (other.as_any().downcast_ref()).and_then(|it| self.compare(it)) == Some(Ordering::Equal)
    }

    fn as_any(&self) -> &dyn Any {
        self
    }

    fn clone_boxed(&self) -> Box<dyn MessageValue> {
        Box::new(self.clone())
    }
}

pub fn quantity(amount: Quantity) -> Value {
    Value::Message(Box::new(Opaque::Quantity(amount)))
}

pub fn version(text: &str) -> Value {
    Version::parse(text).map_or_else(fail, |it| Value::Message(Box::new(Opaque::Version(it))))
}

fn fail(why: impl ToString) -> Value {
    Value::error(why.to_string())
}

fn text(value: &Value) -> Option<&str> {
    match value {
        Value::String(text) => Some(text),
        _ => None,
    }
}

fn amount(value: &Value) -> Option<Quantity> {
    match Opaque::of(value)? {
        Opaque::Quantity(amount) => Some(*amount),
        Opaque::Version(_) => None,
    }
}

fn operand(value: &Value) -> Option<Quantity> {
    match value {
        Value::Int(units) => Some(Quantity::from_units(*units)),
        other => amount(other),
    }
}

fn semver(value: &Value) -> Option<&Version> {
    match Opaque::of(value)? {
        Opaque::Version(version) => Some(version),
        Opaque::Quantity(_) => None,
    }
}

fn compare(both: &[Value]) -> Option<Ordering> {
    Opaque::of(&both[0])?.compare(Opaque::of(&both[1])?)
}

fn as_integer(receiver: &[Value]) -> Option<Value> {
    let millis = amount(&receiver[0])?.millis();
    Some(match millis % 1000 {
        0 => Value::Int(millis / 1000),
        _ => fail("cannot convert value to integer"),
    })
}

fn domain(arguments: &[Value]) -> Option<Value> {
    let Value::Map(domains) = &arguments[0] else {
        return None;
    };
    let found = domains.get(&MapKey::from(text(&arguments[1])?)).cloned();
    Some(found.unwrap_or_else(|| Value::Map(Arc::default())))
}

/// If the second argument is true, the first without a `v` or leading zeros, and with three numbers.
fn normalized(arguments: &[Value]) -> Option<String> {
    let given = text(&arguments[0])?;
    if !matches!(arguments[1], Value::Bool(true)) {
        return Some(given.to_owned());
    }
    let trim = |part: &str| match part.trim_start_matches('0') {
        rest if part.is_empty() || rest.starts_with(|c: char| c.is_ascii_digit()) => rest.into(),
        rest => format!("0{rest}"),
    };
    let given = given.strip_prefix('v').unwrap_or(given);
    let mut parts: Vec<String> = given.splitn(3, '.').map(trim).collect();
    parts.resize(3, "0".into());
    Some(parts.join("."))
}
