//! What user data tells the kubelet.
//!
//! User data can hold secrets. Only the kubelet's settings leave this module: not the text, and not
//! a parser's complaint, which may quote it.

mod documents;
mod expression;
mod kubelet;
mod script;

use std::{collections::BTreeSet, io::Read};

use base64::Engine;
use mail_parser::MessageParser;

pub use self::{
    expression::Expression,
    kubelet::{Kubelet, Threshold},
};

/// EC2 allows 16 KiB, compressed. This bounds the sum of all that is unpacked from it.
const MOST_BYTES: usize = 1 << 20;
const DEEPEST_NESTING: u8 = 6;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Boot {
    pub system: Option<System>,
    pub kubelet: Kubelet,
    /// nodeadm's `maxPodsExpression`.
    pub pod_formula: Option<Expression>,
    /// `--use-max-pods false`: the image leaves the kubelet's own default.
    pub skips_eni_limit: bool,
    /// The kubelet's files go on the instance store.
    pub local_disks: bool,
    pub unread: BTreeSet<Unread>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    Bottlerocket,
    Windows,
}

/// Why some of it could not be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unread {
    Encoding,
    TooLarge,
    Document(&'static str),
    /// Malformed, or computed at boot.
    Setting(&'static str),
}

impl std::fmt::Display for Unread {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Encoding => f.write_str("it is not valid base64 or gzip"),
            Self::TooLarge => f.write_str("it unpacks to over 1 MiB or is nested too deeply"),
            Self::Document(kind) => write!(f, "its {kind} does not parse"),
            Self::Setting(name) => write!(f, "part of its {name} is malformed or computed at boot"),
        }
    }
}

impl Boot {
    pub fn from_base64(encoded: &str) -> Self {
        let mut reader = Reader {
            boot: Self::default(),
            flags: Kubelet::default(),
            room: MOST_BYTES,
        };
        reader.encoded(encoded, 0);
        reader.boot.kubelet.extend(reader.flags);
        reader.boot.unread.append(&mut reader.boot.kubelet.unread);
        reader.boot
    }
}

struct Reader {
    /// Its `kubelet` holds what configuration files say.
    boot: Boot,
    /// Kept apart, as they beat configuration files whatever the order.
    flags: Kubelet,
    room: usize,
}

impl Reader {
    fn give_up(&mut self, why: Unread) {
        self.boot.unread.insert(why);
    }

    fn encoded(&mut self, encoded: &str, depth: u8) {
        match decode(encoded) {
            Some(bytes) => self.part(&bytes, depth),
            None => self.give_up(Unread::Encoding),
        }
    }

    fn part(&mut self, bytes: &[u8], depth: u8) {
        if depth > DEEPEST_NESTING || bytes.len() > MOST_BYTES {
            return self.give_up(Unread::TooLarge);
        }
        if bytes.starts_with(&[0x1f, 0x8b]) {
            return self.compressed(bytes, depth);
        }
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim_start_matches('\u{feff}').trim_start();
        let opens = |header: &str| {
            text.get(..header.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(header))
        };
        if opens("content-type:") || opens("mime-version:") || opens("from nobody") {
            self.multipart(text, depth);
        } else if opens("#cloud-config") {
            self.cloud_config(text, depth);
        } else if opens("#!") || opens("#cloud-boothook") {
            self.script(text);
        } else if text.contains("<powershell>") {
            self.boot.system = Some(System::Windows);
            self.script(text);
        } else if text.contains("node.eks.aws/") {
            self.node_configs(text);
        } else if text.lines().any(|line| {
            line.trim_start()
                .trim_start_matches(['[', '"'])
                .starts_with("settings")
        }) {
            self.bottlerocket(text);
        } else {
            self.script(text);
        }
    }

    fn compressed(&mut self, bytes: &[u8], depth: u8) {
        let mut plain = Vec::new();
        let result = flate2::read::GzDecoder::new(bytes)
            .take(self.room as u64 + 1)
            .read_to_end(&mut plain);
        let fits = plain.len() <= self.room;
        self.room = self.room.saturating_sub(plain.len());
        match result {
            _ if !fits => self.give_up(Unread::TooLarge),
            Ok(_) => self.part(&plain, depth + 1),
            Err(_) => self.give_up(Unread::Encoding),
        }
    }

    fn multipart(&mut self, text: &str, depth: u8) {
        // The parser's own nesting has no limit, and dropping the result recurses.
        if text.to_ascii_lowercase().matches("message/").count() > DEEPEST_NESTING.into() {
            return self.give_up(Unread::TooLarge);
        }
        let Some(message) = MessageParser::default().parse(text.as_bytes()) else {
            return self.give_up(Unread::Document("MIME wrapping"));
        };
        for part in message.parts.iter().filter(|part| !part.is_multipart()) {
            self.part(part.contents(), depth + 1);
        }
    }
}

fn decode(encoded: &str) -> Option<Vec<u8>> {
    let compact: String = encoded.split_whitespace().collect();
    base64::engine::general_purpose::STANDARD_NO_PAD
        .decode(compact.trim_end_matches('='))
        .ok()
}
