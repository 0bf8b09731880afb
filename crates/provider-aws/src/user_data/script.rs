//! Kubelet flags in shell and PowerShell scripts.
//!
//! Flags reach the kubelet through layers of quoting, variables and files, so this does not follow
//! the script: it drops the quotes, fills in plain variables and looks for the flags.

use std::collections::BTreeMap;

use super::{Reader, kubelet::Setting};

/// Stands for text that is known only at boot. No setting accepts it.
const COMPUTED: char = '?';
/// Bounds what variables that refer to one another can grow to.
const LONGEST_LINE: usize = 8 << 10;
const MOST_VARIABLES: usize = 256;
const MOST_EXPANSIONS: usize = 1024;

#[derive(Default)]
struct Variables {
    values: BTreeMap<String, String>,
    expansions: usize,
}

impl Reader {
    pub(super) fn script(&mut self, text: &str) {
        let joined = text
            .replace("\r\n", "\n")
            .replace("\\\n", "")
            .replace("`\n", " ");
        let mut variables = Variables::default();
        for line in joined
            .lines()
            .map(str::trim)
            .filter(|line| !line.starts_with('#'))
        {
            let code = line.split(" #").next().unwrap_or_default();
            let plain = variables.expand(code).replace(['"', '\'', '\\', ';'], "");
            variables.assign(&plain);
            self.flags_in(&plain);
        }
    }

    pub(super) fn flags_in(&mut self, text: &str) {
        let mut words = text.split_whitespace().peekable();
        while let Some(word) = words.next() {
            // In `ARGS=--max-pods=9` the flag starts within the word.
            let start = word.find("=--").map_or(0, |at| at + 1);
            let Some(flag) = word[start..].strip_prefix("--") else {
                continue;
            };
            let next = words
                .peek()
                .copied()
                .filter(|next| !next.starts_with('-'))
                .unwrap_or_default();
            let (name, value) = flag.split_once('=').unwrap_or((flag, next));
            self.flag(name, value.trim_end_matches("</powershell>"));
        }
    }

    pub(super) fn flag(&mut self, name: &str, value: &str) {
        match name {
            "max-pods" => self.flags.set_max_pods(value),
            "use-max-pods" => self.boot.skips_eni_limit = value == "false",
            "local-disks" => self.boot.local_disks = value == "raid0",
            _ => {
                if let Some(setting) = Setting::ALL
                    .into_iter()
                    .find(|setting| setting.flag() == name)
                {
                    self.flags.set_list(setting, value);
                }
            }
        }
    }
}

impl Variables {
    fn assign(&mut self, line: &str) {
        let line = line.strip_prefix("export ").unwrap_or(line);
        let Some((name, value)) = line.split_once('=') else {
            return;
        };
        if name.chars().all(in_name) && self.values.len() < MOST_VARIABLES {
            self.values.insert(name.into(), value.trim().into());
        }
    }

    fn expand(&mut self, line: &str) -> String {
        let (mut plain, mut rest) = (String::new(), line);
        while let Some(at) = rest.find(['$', '`']) {
            plain.push_str(&rest[..at]);
            let (name, after) = reference(&rest[at..]);
            let known = self.values.get(name).filter(|value| {
                !name.is_empty()
                    && self.expansions < MOST_EXPANSIONS
                    && plain.len() + value.len() <= LONGEST_LINE
            });
            match known {
                Some(value) => {
                    plain.push_str(value);
                    self.expansions += 1;
                }
                None => plain.push(COMPUTED),
            }
            rest = after;
        }
        plain + rest
    }
}

fn in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Splits `$NAME`, `${NAME}` or a command substitution, which has no name, from what follows.
fn reference(text: &str) -> (&str, &str) {
    if let Some(command) = text.strip_prefix('`') {
        // Alone, it is PowerShell's escape.
        return (
            "",
            command.split_once('`').map_or(command, |(_, after)| after),
        );
    }
    let text = &text[1..];
    if let Some(braced) = text.strip_prefix('{') {
        return braced.split_once('}').unwrap_or(("", ""));
    }
    if text.starts_with('(') {
        let mut depth = 0;
        let end = text.find(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0
        });
        return ("", end.map_or("", |end| &text[end + 1..]));
    }
    text.split_at(text.find(|c| !in_name(c)).unwrap_or(text.len()))
}
