use std::{collections::BTreeMap, path::Path};

use plimsoll_input::{limits, nearest, parse, parse_documents, read, read_text};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{alias_bomb, encodings, file, nested, text_bomb};

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Cloud {
    note: String,
    groups: BTreeMap<String, Group>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Group {
    max_size: u32,
    market: Market,
}

#[derive(Debug, PartialEq, Deserialize)]
enum Market {
    Spot,
    OnDemand,
}

const CLEAN: &str = "\
note: \"Zürich 🚢\\n\"
groups:
  a: {maxSize: 3, market: Spot}
  b:
    maxSize: 3
    market: OnDemand
";

#[test]
fn every_spelling_reads_like_the_clean_file() {
    let clean: Cloud = parse("clean", CLEAN).unwrap();
    let anchored = format!(
        "{}---\nnote: |\n  Zürich 🚢\ngroups:\n  a: &a {{maxSize: 3, market: Spot}} # why\n  b:\n    <<: *a\n    market: OnDemand\n---\n# the end\n",
        "# a long header\n".repeat(100)
    );
    let json = "{\n\t\"note\": \"Z\\u00fcrich \\ud83d\\udea2\\n\",\n\t\"groups\": {\n\t\t\"a\":{\"maxSize\":3,\"market\":\"Spot\"},\n\t\t\"b\":\t{\"maxSize\": 3, \"market\": \"OnDemand\"}\n\t}\n}\n";
    for text in [CLEAN, &anchored, json] {
        for (encoding, bytes) in encodings(text) {
            assert_eq!(
                read(file(bytes).path()).as_ref(),
                Ok(&clean),
                "{encoding}: {text}"
            );
        }
    }
}

#[test]
fn characters_survive_the_edges_of_pieces() {
    let text = "a🚢é\n".repeat(40_000);
    for (encoding, bytes) in encodings(&text) {
        assert!(read_text(file(bytes).path()).unwrap() == text, "{encoding}");
    }
}

#[test]
fn a_mistake_gets_one_line_with_its_place_and_cause() {
    let cases = [
        (
            "    maxSize: 3",
            "    max_size: 3",
            "f:5: unknown key `max_size`; did you mean `maxSize`?",
        ),
        (
            "groups:",
            "gruops:",
            "f:2: unknown key `gruops`; did you mean `groups`?",
        ),
        (
            "    maxSize: 3",
            "    colour: red",
            "f:5: unknown key `colour`; expected one of maxSize, market",
        ),
        (
            "OnDemand",
            "on-demand",
            "f:6: unknown value `on-demand`; did you mean `OnDemand`?",
        ),
        (
            "    maxSize: 3",
            "    maxSize: -3",
            "f:5: groups.b.maxSize: expected a whole number from 0 to 4294967295",
        ),
        (
            "{maxSize: 3, market: Spot}",
            "[3]",
            "f:3: groups.a: expected keys and values",
        ),
        (
            "maxSize: 3, ",
            "",
            "f:3: groups.a: the key `maxSize` is missing",
        ),
        ("  b:", "  a:", "f:4: the key `a` is given twice"),
        (
            "    market",
            "\tmarket",
            "f:5: the line after this value is indented with a tab, and YAML allows only spaces",
        ),
        (CLEAN, "# nothing\n", "f: it is empty"),
    ];
    for (right, wrong, expected) in cases {
        let error = parse::<Cloud>("f", &CLEAN.replace(right, wrong)).unwrap_err();
        assert_eq!(error.to_string(), expected);
    }
    let twice = parse::<Cloud>("f", &format!("{CLEAN}---\n{CLEAN}")).unwrap_err();
    assert_eq!(
        twice.to_string(),
        "f:8: a second document starts here, and only one is expected"
    );
}

#[test]
fn appended_json_is_several_documents_with_true_lines() {
    let text = "{\n\"a\": 1\n}\n{\n\"a\": 2\n}\n";
    assert_eq!(
        parse_documents("f", text),
        Ok(vec![json!({"a": 1}), json!({"a": 2})])
    );
    let error = parse_documents::<BTreeMap<String, u8>>("f", &text.replace('2', "300"));
    assert_eq!(error.unwrap_err().line(), Some(5));
}

#[test]
fn no_character_is_split_in_a_long_line() {
    for start in ["", "a", "ab", "abc"] {
        let text = format!("{start}{}", "🦀".repeat(40_000));
        assert!(read_text(file(&text).path()).unwrap() == text);
    }
}

#[test]
fn what_is_not_text_is_refused() {
    let refusal = |bytes: &[u8]| read_text(file(bytes).path()).unwrap_err();
    let latin = refusal(b"a: 1\nb: Z\xfcrich\n");
    assert_eq!(
        (latin.line(), latin.message()),
        (Some(2), "this is not text in UTF-8 or UTF-16")
    );
    assert_eq!(refusal(&[0x1f, 0x8b, 8, 0]).message(), latin.message());
    // A file that was cut short by a crash often ends in zeros.
    for zeros in [&b"\0\0\0\0"[..], b"a: 1\n\0\0b: 2\n", b"{\"a\": 1}\0\0"] {
        assert!(read::<Value>(file(zeros).path()).is_err(), "{zeros:?}");
    }
    let missing = read_text(Path::new("no/such.yaml"))
        .unwrap_err()
        .to_string();
    assert!(
        missing.starts_with("no/such.yaml: No such file"),
        "{missing}"
    );
}

#[test]
fn limits_hold() {
    let refusal = |text: &str| parse::<Value>("f", text).unwrap_err().message().to_owned();
    assert!(parse::<Value>("f", &nested(limits::NESTING)).is_ok());
    for levels in [limits::NESTING + 1, 100_000] {
        assert_eq!(
            refusal(&nested(levels)),
            "it is nested deeper than the limit of 100 levels"
        );
    }
    for bomb in [alias_bomb(), text_bomb()] {
        assert_eq!(
            refusal(&bomb),
            "its aliases expand beyond the limit of 1000000 values or 64 MiB"
        );
    }
    let huge = file("");
    huge.as_file().set_len(limits::FILE_BYTES + 1).unwrap();
    assert_eq!(
        read_text(huge.path()).unwrap_err().message(),
        "it is larger than the limit of 512 MiB"
    );
}

#[test]
fn only_a_close_word_is_suggested() {
    let known = ["minSize", "maxSize", "zones"];
    assert_eq!(nearest("maxSzie", known), Some("maxSize"));
    assert_eq!(nearest("min", known), Some("minSize"));
    assert_eq!(nearest("price", known), None);
}
