//! One-line errors.

use std::fmt;

const LONGEST_MESSAGE: usize = 600;

/// Prints as `file:line: message`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputError {
    file: String,
    line: Option<u64>,
    message: String,
}

impl InputError {
    /// Line breaks and control characters in the message become spaces, and a very long one is cut.
    pub fn new(file: impl fmt::Display, line: Option<u64>, message: impl fmt::Display) -> Self {
        let message = message.to_string();
        let mut characters = message
            .chars()
            .map(|c| if c.is_control() { ' ' } else { c });
        let mut message: String = characters.by_ref().take(LONGEST_MESSAGE).collect();
        message.extend(characters.next().map(|_| '…'));
        Self {
            file: file.to_string(),
            line,
            message,
        }
    }

    pub fn line(&self) -> Option<u64> {
        self.line
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    /// For an error in a part of a file that starts this many lines down.
    pub(crate) fn further_down(mut self, lines: u64) -> Self {
        self.line = self.line.map(|line| line + lines);
        self
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}

impl std::error::Error for InputError {}

/// The candidate that `word` is most likely a slip for, if any is close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // `max_size`, `max-size` and `MaxSize` are all the same slip for `maxSize`.
    let plain = |text: &str| -> String {
        let letters = text.chars().filter(|c| !matches!(c, '-' | '_'));
        letters.flat_map(char::to_lowercase).take(256).collect()
    };
    let word = plain(word);
    let scored = candidates.into_iter().filter_map(|candidate| {
        let known = plain(candidate);
        let distance = strsim::osa_distance(&word, &known);
        let extends = word.len().min(known.len()) >= 3
            && (word.starts_with(&known) || known.starts_with(&word));
        (distance <= word.len().max(known.len()) / 3 || extends).then_some((distance, candidate))
    });
    scored
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}
