//! The table as help text and as a manual page.

use crate::{
    Flag,
    table::{Class, SECTIONS, Section},
    value::Kind,
};

const WIDTH: usize = 100;

/// The flags' part of `--help`.
pub fn help() -> String {
    let mut text = String::new();
    for section in SECTIONS {
        text += &format!("{}:\n", section.title);
        match section.note() {
            None => text.extend(section.flags.iter().map(help_entry)),
            Some(note) => {
                let names: Vec<_> = section
                    .flags
                    .iter()
                    .map(|flag| format!("--{}", flag.name))
                    .collect();
                text += &wrap(note, "  ");
                text += &wrap(&names.join(" "), "      ");
            }
        }
        text.push('\n');
    }
    text
}

fn help_entry(flag: &Flag) -> String {
    let value = match (flag.kind, flag.default) {
        (Kind::Bool, "false") => String::new(),
        (Kind::Repeated, _) => "=VALUE (may be repeated)".into(),
        (Kind::List, _) => "=VALUE,...".into(),
        (_, "") => "=VALUE".into(),
        (_, default) => format!("={default}"),
    };
    format!(
        "  --{}{value}\n{}",
        flag.name,
        wrap(&flag.help.replace('`', ""), "      ")
    )
}

fn wrap(text: &str, indent: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < WIDTH => *line += &format!(" {word}"),
            _ => lines.push(format!("{indent}{word}")),
        }
    }
    lines.join("\n") + "\n"
}

/// The reference part of `docs/flags.md`.
pub fn markdown() -> String {
    let mut text = String::new();
    for section in SECTIONS {
        text += &format!("\n## {}\n\n", section.title);
        text.extend(section.note().map(|note| format!("{note}\n\n")));
        text += "| Flag | Type | Default | Meaning |\n|---|---|---|---|\n";
        text.extend(section.flags.iter().map(markdown_row));
    }
    text
}

fn markdown_row(flag: &Flag) -> String {
    let Flag {
        name, kind, help, ..
    } = flag;
    let mark = if flag.own { " †" } else { "" };
    let default = if flag.default.is_empty() {
        String::new()
    } else {
        format!("`{}`", flag.default)
    };
    format!(
        "| `--{name}`{mark} | {} | {default} | {help} |\n",
        kind.name()
    )
}

impl Section {
    /// What is to be said of a section whose flags change nothing.
    fn note(&self) -> Option<&'static str> {
        match self.flags.first()?.class {
            Class::Honoured(_) => None,
            Class::Unsupported => Some(
                "Accepted, with a warning at start if set away from the default. They have no effect.",
            ),
            Class::Harmless => {
                Some("Accepted in silence. They have no effect, and nothing is lost by that.")
            }
        }
    }
}
