//! cloud-init's cloud-config, and Ignition. Both write files and run commands.

use serde_json::Value;

use super::{Reader, Unread, items, parts::decode, text_of, texts};

impl Reader {
    pub(super) fn cloud_config(&mut self, text: &str, depth: u8) {
        self.boot.runs_commands = true;
        let document = self.yaml(text, "cloud-config");
        self.commands(&document["bootcmd"], depth);
        for file in items(&document["write_files"]) {
            let (path, content) = (text_of(&file["path"]), text_of(&file["content"]));
            let encoding = text_of(&file["encoding"]);
            // With `gzip` alone it is `!!binary`, which is base64 as well.
            let bytes = if encoding.contains("64") || encoding.starts_with("gz") {
                decode(content.as_bytes())
            } else {
                Some(content.into())
            };
            if !file["source"].is_null() && super::files::is_configuration(&path) {
                self.give_up(Unread::Elsewhere);
            }
            self.packed_file(&path, bytes, file["append"] == true, depth);
        }
        self.mounts(
            items(&document["mounts"])
                .iter()
                .filter_map(|it| it[1].as_str()),
        );
        self.commands(&document["runcmd"], depth);
    }

    pub(super) fn cloud_config_archive(&mut self, text: &str, depth: u8) {
        for part in items(&self.yaml(text, "cloud-config-archive")) {
            let kind = text_of(&part["type"]);
            let subtype = kind.strip_prefix("text/").unwrap_or("cloud-config");
            let content = text_of(part.get("content").unwrap_or(part));
            self.part(content.as_bytes(), subtype, depth + 1);
        }
    }

    /// cloud-init makes one script of them, in which it quotes the words of each list.
    fn commands(&mut self, commands: &Value, depth: u8) {
        let quoted = |word: &String| format!("'{}' ", word.replace('\'', r"'\''"));
        let line = |command: &Value| match command {
            Value::Array(_) => texts(command).iter().map(quoted).collect(),
            _ => text_of(command),
        };
        let lines: Vec<String> = items(commands).iter().map(line).collect();
        self.script(&lines.join("\n"), depth);
    }

    fn packed_file(&mut self, path: &str, bytes: Option<Vec<u8>>, appends: bool, depth: u8) {
        let Some(bytes) = bytes else {
            return self.give_up(Unread::Encoding);
        };
        if let Some(content) = self.gunzip(&bytes) {
            self.write(path, &content, appends, depth);
        }
    }

    /// Says whether it is an Ignition config.
    pub(super) fn ignition(&mut self, text: &str, depth: u8) -> bool {
        let document: Value = serde_json::from_str(text).unwrap_or_default();
        let Some(header) = document.get("ignition") else {
            return false;
        };
        self.boot.runs_commands = true;
        let others = ["merge", "append", "replace"].map(|key| items(&header["config"][key]));
        if others
            .into_iter()
            .flatten()
            .any(|it| it["source"].is_string())
        {
            self.give_up(Unread::Elsewhere);
        }
        for file in items(&document["storage"]["files"]) {
            let (path, url) = (text_of(&file["path"]), text_of(&file["contents"]["source"]));
            match url.strip_prefix("data:").and_then(|it| it.split_once(',')) {
                Some((kind, data)) if kind.ends_with(";base64") => {
                    self.packed_file(&path, decode(data.as_bytes()), false, depth);
                }
                Some((_, data)) => {
                    let bytes = percent_encoding::percent_decode_str(data).collect();
                    self.packed_file(&path, Some(bytes), false, depth);
                }
                None if super::files::is_configuration(&path) => self.give_up(Unread::Elsewhere),
                None => {}
            }
        }
        for unit in items(&document["systemd"]["units"]) {
            for piece in [unit].into_iter().chain(items(&unit["dropins"])) {
                self.script(&text_of(&piece["contents"]), depth + 1);
            }
        }
        true
    }
}
