//! The part of CEL that pod limits are written in: whole numbers, comparisons and `?:`.

/// Also bounds the depth of recursion.
const MOST_TOKENS: usize = 128;
/// Loosest first.
const OPERATORS: [&[&str]; 5] = [
    &["||"],
    &["&&"],
    &["==", "!=", "<=", ">=", "<", ">"],
    &["+", "-"],
    &["*", "/", "%"],
];
const VARIABLES: [&str; 3] = ["default_enis", "ips_per_eni", "max_pods"];

#[derive(Clone, Debug, PartialEq)]
pub struct Expression(Term);

#[derive(Clone, Debug, PartialEq)]
enum Term {
    Number(i64),
    Variable(usize),
    Binary(&'static str, Box<[Term; 2]>),
    Choice(Box<[Term; 3]>),
}

impl Expression {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut parser = Parser {
            rest: text,
            tokens: 0,
        };
        let term = parser.choice()?;
        parser.rest.trim().is_empty().then_some(Self(term))
    }

    /// `None` where nodeadm would fall back on `max_pods`.
    pub fn evaluate(&self, default_enis: u32, ips_per_eni: u32, max_pods: u32) -> Option<u32> {
        let value = self.0.value(&[default_enis, ips_per_eni, max_pods])?;
        value.try_into().ok().filter(|limit| *limit > 0)
    }
}

impl Term {
    fn value(&self, variables: &[u32; 3]) -> Option<i64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Variable(index) => Some(variables[*index].into()),
            Self::Choice(terms) => terms[if terms[0].value(variables)? != 0 {
                1
            } else {
                2
            }]
            .value(variables),
            Self::Binary(operator, terms) => {
                let (a, b) = (terms[0].value(variables)?, terms[1].value(variables)?);
                match *operator {
                    "+" => a.checked_add(b),
                    "-" => a.checked_sub(b),
                    "*" => a.checked_mul(b),
                    "/" => a.checked_div(b),
                    "%" => a.checked_rem(b),
                    "==" => Some((a == b).into()),
                    "!=" => Some((a != b).into()),
                    "<=" => Some((a <= b).into()),
                    ">=" => Some((a >= b).into()),
                    "<" => Some((a < b).into()),
                    ">" => Some((a > b).into()),
                    "&&" => Some((a != 0 && b != 0).into()),
                    _ => Some((a != 0 || b != 0).into()),
                }
            }
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
    tokens: usize,
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        let rest = self
            .rest
            .trim_start()
            .strip_prefix(token)
            .filter(|_| self.tokens < MOST_TOKENS);
        self.tokens += usize::from(rest.is_some());
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn choice(&mut self) -> Option<Term> {
        let condition = self.binary(0)?;
        if !self.eat("?") {
            return Some(condition);
        }
        let then = self.choice().filter(|_| self.eat(":"))?;
        Some(Term::Choice(Box::new([condition, then, self.choice()?])))
    }

    fn binary(&mut self, level: usize) -> Option<Term> {
        let Some(operators) = OPERATORS.get(level) else {
            return self.operand();
        };
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = operators.iter().find(|operator| self.eat(operator)) {
            left = Term::Binary(operator, Box::new([left, self.binary(level + 1)?]));
        }
        Some(left)
    }

    fn operand(&mut self) -> Option<Term> {
        if self.eat("(") {
            return self.choice().filter(|_| self.eat(")"));
        }
        if let Some(index) = VARIABLES.iter().position(|name| self.eat(name)) {
            return Some(Term::Variable(index));
        }
        let text = self.rest.trim_start();
        let (digits, rest) = text.split_at(
            text.find(|c: char| !c.is_ascii_digit())
                .unwrap_or(text.len()),
        );
        self.rest = rest;
        digits.parse().ok().map(Term::Number)
    }
}
