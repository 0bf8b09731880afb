//! The parser's thread: text in, items out.

use std::{
    cell::{Cell, RefCell},
    io::{self, Read},
    sync::mpsc::SyncSender,
};

use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_saphyr::Spanned;

use super::{
    Item,
    walk::{Document, Locate},
};
use crate::{
    InputError,
    documents::is_json,
    limits,
    text::{Source, count_lines},
    yaml,
};

thread_local! {
    static ITEMS: RefCell<Option<SyncSender<Item>>> = const { RefCell::new(None) };
    /// The line that the parser has been given last.
    static LINE: Cell<u64> = const { Cell::new(1) };
    /// The bytes that it has been given since the last object ended.
    static OBJECT_BYTES: Cell<u64> = const { Cell::new(0) };
    /// A fault with an object as a whole: its line, and what it is.
    static FAULT: Cell<Option<(u64, String)>> = const { Cell::new(None) };
}

pub(super) fn parse(mut source: Source, items: SyncSender<Item>) -> Result<(), InputError> {
    ITEMS.set(Some(items));
    let start = source.next_piece()?.unwrap_or_default();
    let (name, length) = (source.name.clone(), source.length);
    let json = is_json(&start);
    let mut text = Text {
        source,
        piece: start.into_bytes(),
        at: 0,
        error: None,
    };
    let result = if json {
        let documents = serde_json::Deserializer::from_reader(&mut text);
        let mut documents = documents.into_iter::<Located<Json>>();
        documents
            .try_for_each(|document| document.map(drop))
            .map_err(|error| explain_json(&name, &error))
    } else {
        let options = yaml::options(length.unwrap_or(limits::DUMP_BYTES));
        let mut documents = serde_saphyr::read_with_options::<_, Located<Yaml>>(&mut text, options);
        documents
            .try_for_each(|document| document.map(drop))
            .map_err(|error| yaml::explain(&name, "", &error))
    };
    // Hanging up is what ends the caller's loop.
    ITEMS.take();
    let fault = FAULT
        .take()
        .map(|(line, why)| InputError::new(&name, Some(line), why));
    text.error.or(fault).map_or(result, Err)
}

fn explain_json(name: &str, error: &serde_json::Error) -> InputError {
    let text = error.to_string();
    let message = match text
        .rsplit_once(" at line ")
        .map_or(&*text, |(message, _)| message)
    {
        "recursion limit exceeded" => yaml::too_deep(),
        _ if error.is_eof() => "it ends in the middle of a value; was it cut short?".into(),
        message => message.into(),
    };
    InputError::new(name, Some(error.line() as u64), message)
}

/// Notes that an object has ended.
pub(super) fn object_ended() {
    OBJECT_BYTES.set(0);
}

/// Sends an object on. An error stops the parser; what it was is known elsewhere.
pub(super) fn emit<E: serde::de::Error>(line: u64, value: Value) -> Result<(), E> {
    let fault = if !value["kind"].is_string() {
        Some("this is not a Kubernetes object: it has no `kind`".into())
    } else {
        is_deeper(&value, limits::NESTING).then(yaml::too_deep)
    };
    if let Some(why) = fault {
        FAULT.set(Some((line, why)));
        return Err(E::custom("bad object"));
    }
    let sent = ITEMS.with_borrow(|items| items.as_ref()?.send(Item { value, line }).ok());
    sent.ok_or_else(|| E::custom("stopped"))
}

fn is_deeper(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => levels == 0 || items.iter().any(|item| is_deeper(item, levels - 1)),
        Value::Object(map) => levels == 0 || map.values().any(|item| is_deeper(item, levels - 1)),
        _ => false,
    }
}

/// A document that has sent its objects on by the time it has been built.
struct Located<L>(std::marker::PhantomData<L>);

impl<'de, L: Locate> Deserialize<'de> for Located<L> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (line, document) = L::locate::<_, Document<L>>(deserializer)?;
        object_ended();
        document.rest.map_or(Ok(()), |object| emit(line, object))?;
        Ok(Self(std::marker::PhantomData))
    }
}

struct Yaml;

impl Locate for Yaml {
    fn locate<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
        yaml: D,
    ) -> Result<(u64, T), D::Error> {
        Spanned::deserialize(yaml).map(|read| (read.referenced.line(), read.value))
    }
}

struct Json;

impl Locate for Json {
    /// Its parser reads a byte at a time, and has just looked at the value's first.
    fn locate<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
        json: D,
    ) -> Result<(u64, T), D::Error> {
        Ok((LINE.get(), T::deserialize(json)?))
    }
}

/// The decoded file. It keeps its own error, which a parser would only garble.
struct Text {
    source: Source,
    piece: Vec<u8>,
    at: usize,
    error: Option<InputError>,
}

impl Text {
    fn refill(&mut self) -> Result<bool, InputError> {
        OBJECT_BYTES.set(OBJECT_BYTES.get() + self.piece.len() as u64);
        if OBJECT_BYTES.get() > limits::OBJECT_BYTES {
            let why = format!(
                "an object is larger than the limit of {} MiB",
                limits::OBJECT_BYTES >> 20
            );
            return Err(InputError::new(&self.source.name, Some(LINE.get()), why));
        }
        let piece = self.source.next_piece()?;
        let more = piece.is_some();
        (self.piece, self.at) = (piece.unwrap_or_default().into_bytes(), 0);
        Ok(more)
    }
}

impl Read for Text {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.at == self.piece.len() {
            match self.refill() {
                Ok(true) => {}
                Ok(false) => return Ok(0),
                Err(error) => {
                    return Err(io::Error::other(self.error.get_or_insert(error).clone()));
                }
            }
        }
        let count = (&self.piece[self.at..]).read(buffer)?;
        self.at += count;
        LINE.set(LINE.get() + count_lines(&buffer[..count]));
        Ok(count)
    }
}
