//! Results on standard output, and remarks on standard error.

use std::io::{ErrorKind, Write};

use plimsoll_model::Printable;

use crate::error::Error;

/// The value of `-o`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

impl Format {
    pub fn print(self, value: &(impl serde::Serialize + std::fmt::Display)) -> Result<(), Error> {
        match self {
            Self::Text => print(&value.to_string()),
            Self::Json => print_json(value),
        }
    }
}

pub fn print_json(value: &impl serde::Serialize) -> Result<(), Error> {
    let json = serde_json::to_string_pretty(value).map_err(Error::failed)?;
    print(&without_controls(json))
}

/// JSON lets the control characters from DEL up stand as they are, and terminals obey some.
pub fn without_controls(json: String) -> String {
    let is_left = |c: &char| c.is_control() && *c >= '\x7f';
    let left: std::collections::BTreeSet<_> = json.chars().filter(is_left).collect();
    (left.into_iter()).fold(json, |json, c| {
        json.replace(c, &format!("\\u{:04x}", c as u32))
    })
}

/// One line. There is nowhere to report a failure to write it.
pub fn warn(remark: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "plimsoll: {}", Printable(remark));
}

#[cfg(feature = "simulate")]
pub fn write_file(path: &std::path::Path, text: &str) -> Result<(), Error> {
    std::fs::write(path, text)
        .map_err(|error| Error::Usage(format!("cannot write {}: {error}", path.display())))
}

/// A reader that has seen enough, such as `head`, is no error.
pub fn print(text: &str) -> Result<(), Error> {
    let mut out = std::io::stdout().lock();
    match writeln!(out, "{}", text.trim_end()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::Failed(format!("cannot write the result: {error}")))
        }
        _ => Ok(()),
    }
}
