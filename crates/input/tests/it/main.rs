//! Files as people have them.

mod documents;
mod objects;

use std::io::Write;

use tempfile::NamedTempFile;

fn file(content: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(content.as_ref()).unwrap();
    file
}

/// The same text as different editors and shells save it.
fn encodings(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let crlf = text.replace('\n', "\r\n");
    let marked = format!("\u{feff}{crlf}");
    let utf16 =
        |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
    vec![
        ("plain", text.into()),
        ("PowerShell", utf16(&marked, u16::to_le_bytes)),
        ("big-endian", utf16(&marked, u16::to_be_bytes)),
        ("unmarked little-endian", utf16(text, u16::to_le_bytes)),
        ("unmarked big-endian", utf16(text, u16::to_be_bytes)),
        ("CRLF", crlf.into()),
        ("byte-order mark", marked.into()),
    ]
}

/// Nine levels of nine aliases each.
fn alias_bomb() -> String {
    let level = |n: u32| {
        format!(
            "a{n}: &a{n} [{}]\n",
            vec![format!("*a{}", n - 1); 9].join(",")
        )
    };
    format!(
        "kind: Bomb\na0: &a0 [x]\n{}",
        (1..10).map(level).collect::<String>()
    )
}

/// Few values, but a gigabyte of text.
fn text_bomb() -> String {
    format!(
        "kind: Bomb\na: &a {}\nb: [{}]\n",
        "x".repeat(1 << 20),
        vec!["*a"; 1000].join(",")
    )
}

fn nested(levels: usize) -> String {
    format!(
        "{{\"kind\": \"Deep\", \"a\": {}{}}}",
        "[".repeat(levels - 1),
        "]".repeat(levels - 1)
    )
}
