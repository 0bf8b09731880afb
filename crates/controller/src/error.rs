//! Why the program ends early.

use std::{fmt, process::ExitCode};

#[derive(Debug, PartialEq, Eq)]
pub enum Error {
    /// A wrong flag or file: exit status 2.
    Usage(String),
    /// The input was good and the work could not be done: exit status 1.
    Failed(String),
}

impl Error {
    pub fn usage(cause: impl ToString) -> Self {
        Self::Usage(cause.to_string())
    }

    pub fn failed(cause: impl ToString) -> Self {
        Self::Failed(cause.to_string())
    }

    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self {
            Self::Usage(_) => 2,
            Self::Failed(_) => 1,
        })
    }
}

/// Always one line.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Usage(message) | Self::Failed(message)) = self;
        f.write_str(&message.lines().map(str::trim).collect::<Vec<_>>().join(" "))
    }
}

/// An error and what lies beneath it, for libraries whose outermost error says little.
pub fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut parts: Vec<_> = std::iter::successors(Some(error), |error| error.source())
        .map(ToString::to_string)
        .collect();
    parts.dedup();
    parts.join(": ")
}
