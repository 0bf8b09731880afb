//! From a file's bytes to text, piece by piece.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Cursor, Read},
    path::Path,
};

use encoding_rs::{UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{InputError, limits, metered::Metered};

const PIECE_BYTES: u64 = 64 << 10;

/// A whole file as text, without a byte-order mark and with plain line ends.
pub fn read_text(path: &Path) -> Result<String, InputError> {
    let mut source = Source::open(path, limits::FILE_BYTES)?;
    let mut text = String::new();
    while let Some(piece) = source.next_piece()? {
        text.push_str(&piece);
    }
    Ok(text.replace("\r\n", "\n"))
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
    text: Box<dyn BufRead + Send>,
    line: u64,
}

impl Source {
    pub fn open(path: &Path, limit: u64) -> Result<Self, InputError> {
        let name = name_of(path);
        let failed = |error| InputError::new(&name, None, error);
        let (bytes, length): (Box<dyn Read + Send>, _) = if path == Path::new("-") {
            (Box::new(io::stdin()), None)
        } else {
            let file = File::open(path).map_err(failed)?;
            let metadata = file.metadata().ok().filter(|metadata| metadata.is_file());
            (Box::new(file), metadata.map(|metadata| metadata.len()))
        };
        let text = decoded(Metered::new(bytes, &name, length, limit)).map_err(failed)?;
        Ok(Self {
            name,
            length,
            text: Box::new(BufReader::new(text)),
            line: 1,
        })
    }

    pub fn next_piece(&mut self) -> Result<Option<String>, InputError> {
        let piece = whole_characters(&mut self.text);
        let piece = piece.map_err(|error| InputError::new(&self.name, None, error))?;
        let piece = String::from_utf8(piece).map_err(|error| {
            let line =
                self.line + count_lines(&error.as_bytes()[..error.utf8_error().valid_up_to()]);
            InputError::new(
                &self.name,
                Some(line),
                "this is not text in UTF-8 or UTF-16",
            )
        })?;
        self.line += count_lines(piece.as_bytes());
        Ok((!piece.is_empty()).then_some(piece))
    }
}

/// A piece that does not stop inside a character, as a dump may be one line of gigabytes.
fn whole_characters(text: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut piece = Vec::new();
    text.take(PIECE_BYTES).read_to_end(&mut piece)?;
    for _ in 0..3 {
        if let [0x80..0xc0, ..] = text.fill_buf()? {
            text.take(1).read_to_end(&mut piece)?;
        }
    }
    Ok(piece)
}

fn decoded<R: Read>(mut bytes: R) -> io::Result<impl Read + use<R>> {
    let mut start = Vec::new();
    bytes.by_ref().take(2).read_to_end(&mut start)?;
    // The first release read UTF-16 without a byte-order mark, by YAML's rule, so that has to stay.
    let unmarked = match start[..] {
        [0, 1..=255] => Some(UTF_16BE),
        [1..=255, 0] => Some(UTF_16LE),
        _ => None,
    };
    Ok(DecodeReaderBytesBuilder::new()
        .encoding(unmarked)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(Cursor::new(start).chain(bytes)))
}
