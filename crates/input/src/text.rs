//! From a file's bytes to text, piece by piece.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::{InputError, limits, progress::Progress};

const PIECE_BYTES: u64 = 64 << 10;

/// A whole file as text, without a byte-order mark and with plain line ends.
pub fn read_text(path: &Path) -> Result<String, InputError> {
    let mut source = Source::open(path, limits::FILE_BYTES)?;
    let mut text = String::new();
    while let Some(piece) = source.next_piece()? {
        text.push_str(&piece);
    }
    Ok(if text.contains('\r') {
        text.replace("\r\n", "\n")
    } else {
        text
    })
}

pub(crate) fn name_of(path: &Path) -> String {
    if path == Path::new("-") {
        "standard input".into()
    } else {
        path.display().to_string()
    }
}

pub(crate) fn count_lines(text: &[u8]) -> u64 {
    text.iter().filter(|byte| **byte == b'\n').count() as u64
}

pub(crate) struct Source {
    pub name: String,
    /// Unknown for a pipe.
    pub length: Option<u64>,
    bytes: Box<dyn Read + Send>,
    limit: u64,
    /// Chosen by the first piece.
    decoder: Option<Decoder>,
    taken: u64,
    line: u64,
    ended: bool,
    progress: Progress,
}

impl Source {
    pub fn open(path: &Path, limit: u64) -> Result<Self, InputError> {
        let name = name_of(path);
        let (bytes, length): (Box<dyn Read + Send>, _) = if path == Path::new("-") {
            (Box::new(io::stdin()), None)
        } else {
            let file = File::open(path).map_err(|error| InputError::new(&name, None, error))?;
            let metadata = file.metadata().ok().filter(|metadata| metadata.is_file());
            (Box::new(file), metadata.map(|metadata| metadata.len()))
        };
        let source = Self {
            name,
            length,
            bytes,
            limit,
            decoder: None,
            taken: 0,
            line: 1,
            ended: false,
            progress: Progress::new(),
        };
        source.check_size(length.unwrap_or(0))?;
        Ok(source)
    }

    pub fn next_piece(&mut self) -> Result<Option<String>, InputError> {
        if self.ended {
            return Ok(None);
        }
        let mut bytes = Vec::new();
        let read = self
            .bytes
            .by_ref()
            .take(PIECE_BYTES)
            .read_to_end(&mut bytes);
        let count = read.map_err(|error| InputError::new(&self.name, None, error))? as u64;
        self.taken += count;
        self.ended = count < PIECE_BYTES;
        self.check_size(self.taken)?;
        self.progress.advance(&self.name, self.taken, self.length);
        self.decode(&bytes).map(Some)
    }

    fn decode(&mut self, bytes: &[u8]) -> Result<String, InputError> {
        if self.decoder.is_none() && bytes.starts_with(&[0x1f, 0x8b]) {
            return Err(InputError::new(
                &self.name,
                None,
                "it is compressed; unpack it with gunzip first",
            ));
        }
        let decoder = self
            .decoder
            .get_or_insert_with(|| unmarked_encoding(bytes).new_decoder());
        // No byte, with the few held over from the last piece, becomes more than three.
        let mut text = String::with_capacity(3 * bytes.len() + 16);
        let (result, _) =
            decoder.decode_to_string_without_replacement(bytes, &mut text, self.ended);
        let nul = text.find('\0');
        self.line += count_lines(&text.as_bytes()[..nul.unwrap_or(text.len())]);
        if nul.is_some() || result != DecoderResult::InputEmpty {
            let why = "this is not text in UTF-8 or UTF-16";
            return Err(InputError::new(&self.name, Some(self.line), why));
        }
        Ok(text)
    }

    fn check_size(&self, bytes: u64) -> Result<(), InputError> {
        if bytes <= self.limit {
            return Ok(());
        }
        let why = format!("it is larger than the limit of {} MiB", self.limit >> 20);
        Err(InputError::new(&self.name, None, why))
    }
}

/// The encoding if there is no byte-order mark to say. These files start with an ASCII character.
fn unmarked_encoding(start: &[u8]) -> &'static Encoding {
    match start {
        [0, 1..=255, ..] => UTF_16BE,
        [1..=255, 0, ..] => UTF_16LE,
        _ => UTF_8,
    }
}
