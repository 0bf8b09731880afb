//! Results, on standard output.

use std::io::{ErrorKind, Write};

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
    print(&serde_json::to_string_pretty(value).map_err(Error::failed)?)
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
