//! Read YAML and JSON files as people have them, within stated limits.
//!
//! UTF-8 and UTF-16, with or without a byte-order mark, CRLF, comments, anchors and several documents
//! in one file all read the same as a clean file. The path `-` is standard input. Every error is one
//! line that names the file and, where there is one, the line.

mod documents;
mod error;
pub mod limits;
mod lists;
mod metered;
mod objects;
mod text;
mod yaml;

pub use documents::{parse, parse_documents, read, read_documents};
pub use error::{InputError, nearest};
pub use lists::{ListItem, read_lists};
pub use objects::{Item, flatten, read_objects};
pub use text::read_text;
