//! What a script says under a condition. Every branch is read as if it ran.

use super::shell::Command;

const TESTS: [&str; 3] = ["[", "[[", "test"];

#[derive(Default)]
pub(super) struct Conditions {
    /// How many `if` and `case` are open.
    pub depth: u32,
    /// The last command was a test, so `&&` or `||` leads to the next.
    follows_test: bool,
    text: String,
}

impl Conditions {
    pub(super) fn follow(&mut self, command: &Command) {
        let mut words = (command.words.iter().map(String::as_str))
            .skip_while(|word| ["then", "else", "do", "{"].contains(word));
        let Some(first) = words.next() else {
            return;
        };
        let is_guarded = std::mem::replace(&mut self.follows_test, TESTS.contains(&first));
        match first {
            "if" | "case" => self.depth += 1,
            "fi" | "esac" => self.depth = self.depth.saturating_sub(1),
            _ if self.depth > 0 || is_guarded => {
                let all = command.words.iter().chain(&command.input);
                self.text.extend(all.flat_map(|word| [word, " "]));
            }
            _ => {}
        }
    }

    /// Whether it stands there as a flag's name or a key would.
    pub(super) fn mention(&self, name: &str) -> bool {
        ["=", "s=", ":"]
            .iter()
            .any(|end| self.text.contains(&format!("{name}{end}")))
    }
}
