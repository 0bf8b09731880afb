//! Parses a selector, notes what it reads, and adds what the interpreter lacks: costs, and
//! Kubernetes' rule that an unknown domain is an empty map.

use std::{collections::BTreeSet, mem};

use cel_core::{
    BinaryOp, Expr, Spanned, SpannedExpr,
    parser::{MacroRegistry, ParseOptions, macros::STANDARD_MACROS, parse_with_options},
};

use super::{cost, library};

/// The API server's limit.
const LONGEST: usize = 10_240;
/// The parser recurses at each of these characters, and the interpreter at each level of the tree.
const MOST_BRACKETS: usize = 160;
const MOST_PREFIXES: usize = 400;
const DEEPEST: usize = 250;
/// Some of the others copy their receiver, which doubles the tree at each link of a chain.
const MACROS: [&str; 8] = [
    "has",
    "all",
    "exists",
    "exists_one",
    "existsOne",
    "map",
    "filter",
    "cel.bind",
];
/// Compiling a pattern, against the cost of one operation.
const PATTERN_COST: i64 = 500;

/// Names of attributes and capacities, without their domains.
#[derive(Default)]
pub struct Reads {
    /// All that it can depend on; `None` if that cannot be told.
    pub only: Option<BTreeSet<String>>,
    /// Those that it asks the presence of.
    pub tested: BTreeSet<String>,
}

/// The error completes the sentence "the selector ...".
pub fn parse(text: &str) -> Result<(SpannedExpr, Reads), String> {
    let count = |among: &str| text.chars().filter(|c| among.contains(*c)).count();
    if text.len() > LONGEST || count("([{") > MOST_BRACKETS || count("!-?") > MOST_PREFIXES {
        return Err("is too long".into());
    }
    let mut macros = MacroRegistry::new();
    (STANDARD_MACROS
        .iter()
        .filter(|it| MACROS.contains(&it.name)))
    .for_each(|it| macros.register(it.clone()));
    let parsed = parse_with_options(text, ParseOptions::with_macros(macros)).into_result();
    let mut tree = parsed.map_err(|errors| match errors.first() {
        Some(error) => format!("is malformed: {error}"),
        None => "is empty".to_owned(),
    })?;
    let mut rewriter = Rewriter::default();
    rewriter.visit(&mut tree, 0)?;
    let reads = Reads {
        only: (rewriter.device_uses == rewriter.plain_uses).then_some(rewriter.read),
        tested: rewriter.tested,
    };
    Ok((tree, reads))
}

#[derive(Default)]
struct Rewriter {
    /// Of evaluating what has been visited once.
    cost: i64,
    device_uses: usize,
    /// The uses of `device` that name one field, attribute or capacity outright.
    plain_uses: usize,
    read: BTreeSet<String>,
    tested: BTreeSet<String>,
    /// Variables that are bound to `device.attributes` or `device.capacity`.
    aliases: Vec<String>,
}

impl Rewriter {
    fn visit(&mut self, tree: &mut SpannedExpr, depth: usize) -> Result<(), String> {
        if depth > DEEPEST {
            return Err("is nested too deeply".into());
        }
        self.note(&tree.node)?;
        let before = self.cost;
        for child in children(&mut tree.node) {
            self.visit(child, depth + 1)?;
        }
        match &mut tree.node {
            Expr::Comprehension(each) => {
                let step = call(cost::CHARGE_STEP, vec![node(Expr::Int(self.cost - before))]);
                *each.loop_condition = node(Expr::Binary {
                    op: BinaryOp::And,
                    left: Box::new(step),
                    right: Box::new(take(&mut each.loop_condition)),
                });
            }
            Expr::Index {
                expr,
                index,
                optional: false,
            } if self.is_domains(&expr.node) => {
                *tree = call(library::DOMAIN, vec![take(expr), take(index)]);
            }
            Expr::Ident(name) if name == "device" => {}
            Expr::Ident(_)
            | Expr::Call { .. }
            | Expr::Binary {
                op: BinaryOp::Add, ..
            } => {
                *tree = call(cost::CHARGE_VALUE, vec![take(tree)]);
            }
            _ => {}
        }
        Ok(())
    }

    fn note(&mut self, expr: &Expr) -> Result<(), String> {
        self.cost += 1;
        match expr {
            Expr::Ident(name) | Expr::RootIdent(name) if name == "device" => self.device_uses += 1,
            Expr::Call { expr, .. } => match function(&expr.node) {
                name if name == "matches" => self.cost += PATTERN_COST,
                name if library::has(&name) => {}
                name => return Err(format!("calls {name}, which Plimsoll does not have")),
            },
            // As `device` is not charged for, nothing large may go by its name.
            Expr::Bind { var_name, .. } if var_name == "device" => return Err(SHADOWS.into()),
            Expr::Comprehension(each)
                if [&each.iter_var, &each.iter_var2]
                    .iter()
                    .any(|it| *it == "device") =>
            {
                return Err(SHADOWS.into());
            }
            Expr::Bind { var_name, init, .. } if self.is_domains(&init.node) => {
                self.aliases.push(var_name.clone());
            }
            Expr::Binary {
                op: BinaryOp::In,
                left,
                right,
            } if !matches!(right.node, Expr::List(_)) => {
                if let Expr::String(id) = &left.node {
                    self.tested.insert(id.clone());
                }
            }
            _ => {}
        }
        let Some((of, id)) = selection(expr) else {
            return Ok(());
        };
        if let Expr::MemberTestOnly { .. }
        | Expr::Member { optional: true, .. }
        | Expr::Index { optional: true, .. } = expr
        {
            self.tested.insert(id.to_owned());
        }
        let is_domain =
            matches!(of, Expr::Index { expr, optional: false, .. } if is_device_map(&expr.node));
        if is_domain || (is_device(of) && !is_device_map(expr)) {
            self.plain_uses += 1;
            self.read.insert(id.to_owned());
        }
        Ok(())
    }

    fn is_domains(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Ident(name) => self.aliases.contains(name),
            Expr::Call { expr, args } if function(&expr.node) == cost::CHARGE_VALUE => {
                args.iter().all(|it| self.is_domains(&it.node))
            }
            other => is_device_map(other),
        }
    }
}

const SHADOWS: &str = "binds another value to the name device";

fn is_device(expr: &Expr) -> bool {
    matches!(expr, Expr::Ident(name) if name == "device")
}

fn is_device_map(expr: &Expr) -> bool {
    matches!(selection(expr), Some((of, "attributes" | "capacity")) if is_device(of))
}

/// The operand and the name, of `a.b`, `has(a.b)` or `a["b"]`.
fn selection(expr: &Expr) -> Option<(&Expr, &str)> {
    match expr {
        Expr::Member { expr, field, .. } | Expr::MemberTestOnly { expr, field } => {
            Some((&expr.node, field))
        }
        Expr::Index { expr, index, .. } => match &index.node {
            Expr::String(id) => Some((&expr.node, id)),
            _ => None,
        },
        _ => None,
    }
}

/// The namespace of a function such as `optional.of`, which is no receiver.
fn namespace(receiver: &Expr) -> Option<&str> {
    match receiver {
        Expr::Ident(name) if ["optional", "sets", "strings", "format"].contains(&name.as_str()) => {
            Some(name)
        }
        _ => None,
    }
}

fn function(callee: &Expr) -> String {
    match callee {
        Expr::Ident(name) | Expr::RootIdent(name) => name.clone(),
        Expr::Member { expr, field, .. } => {
            (namespace(&expr.node)).map_or_else(|| field.clone(), |it| format!("{it}.{field}"))
        }
        _ => "a value".into(),
    }
}

fn children(expr: &mut Expr) -> Vec<&mut SpannedExpr> {
    match expr {
        Expr::List(items) => items.iter_mut().map(|item| &mut item.expr).collect(),
        Expr::Map(entries) => (entries.iter_mut())
            .flat_map(|entry| [&mut entry.key, &mut entry.value])
            .collect(),
        Expr::Struct { fields, .. } => fields.iter_mut().map(|it| &mut it.value).collect(),
        Expr::Unary { expr, .. }
        | Expr::Member { expr, .. }
        | Expr::MemberTestOnly { expr, .. } => {
            vec![expr]
        }
        Expr::Binary { left, right, .. } => vec![left, right],
        Expr::Index { expr, index, .. } => vec![expr, index],
        Expr::Bind { init, body, .. } => vec![init, body],
        Expr::Ternary {
            cond,
            then_expr,
            else_expr,
        } => vec![cond, then_expr, else_expr],
        Expr::Call { expr, args } => {
            let receiver = match &mut expr.node {
                Expr::Member { expr, .. } if namespace(&expr.node).is_none() => Some(&mut **expr),
                _ => None,
            };
            receiver.into_iter().chain(args).collect()
        }
        Expr::Comprehension(each) => vec![
            &mut each.iter_range,
            &mut each.accu_init,
            &mut each.loop_condition,
            &mut each.loop_step,
            &mut each.result,
        ],
        _ => Vec::new(),
    }
}

fn node(expr: Expr) -> SpannedExpr {
    Spanned::new(0, expr, 0..0)
}

fn take(tree: &mut SpannedExpr) -> SpannedExpr {
    mem::replace(tree, node(Expr::Null))
}

fn call(function: &str, args: Vec<SpannedExpr>) -> SpannedExpr {
    let expr = Box::new(node(Expr::Ident(function.into())));
    node(Expr::Call { expr, args })
}
