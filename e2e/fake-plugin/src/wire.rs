//! Protobuf without a schema: a message is a list of numbered fields.

use std::collections::BTreeMap;

use bytes::{Buf, BufMut};
use tonic::{
    Status,
    codec::{self, DecodeBuf, EncodeBuf},
};

#[derive(Clone, Debug)]
enum Field {
    Varint(u64),
    Double(f64),
    Bytes(Vec<u8>),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Message(Vec<(u64, Field)>);

fn put_varint(bytes: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}

fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let length = bytes.iter().position(|byte| *byte < 0x80)? + 1;
    let digits = bytes.split_off(..length)?.iter().rev();
    Some(digits.fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}

impl Message {
    fn parse(mut bytes: &[u8]) -> Option<Self> {
        let mut fields = Vec::new();
        while !bytes.is_empty() {
            let key = take_varint(&mut bytes)?;
            let field = match key & 7 {
                0 => Field::Varint(take_varint(&mut bytes)?),
                1 => Field::Double(f64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?)),
                2 => {
                    let length = take_varint(&mut bytes)? as usize;
                    Field::Bytes(bytes.split_off(..length)?.into())
                }
                _ => return None,
            };
            fields.push((key >> 3, field));
        }
        Some(Self(fields))
    }

    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (number, field) in &self.0 {
            match field {
                Field::Varint(value) => {
                    put_varint(&mut bytes, number << 3);
                    put_varint(&mut bytes, *value);
                }
                Field::Double(value) => {
                    put_varint(&mut bytes, number << 3 | 1);
                    bytes.extend(value.to_le_bytes());
                }
                Field::Bytes(value) => {
                    put_varint(&mut bytes, number << 3 | 2);
                    put_varint(&mut bytes, value.len() as u64);
                    bytes.extend(value);
                }
            }
        }
        bytes
    }

    fn with(mut self, number: u64, fields: impl IntoIterator<Item = Field>) -> Self {
        self.0.retain(|(old, _)| *old != number);
        self.0.extend(fields.into_iter().map(|it| (number, it)));
        self
    }

    pub fn with_int(self, number: u64, value: i64) -> Self {
        self.with(number, [Field::Varint(value as u64)])
    }

    pub fn with_double(self, number: u64, value: f64) -> Self {
        self.with(number, [Field::Double(value)])
    }

    pub fn with_text(self, number: u64, value: &str) -> Self {
        self.with(number, [Field::Bytes(value.into())])
    }

    pub fn with_messages(self, number: u64, values: impl IntoIterator<Item = Self>) -> Self {
        self.with(
            number,
            values.into_iter().map(|it| Field::Bytes(it.to_bytes())),
        )
    }

    fn fields(&self, number: u64) -> impl Iterator<Item = &Field> {
        self.0
            .iter()
            .filter(move |it| it.0 == number)
            .map(|it| &it.1)
    }

    pub fn int(&self, number: u64) -> i64 {
        match self.fields(number).last() {
            Some(Field::Varint(value)) => *value as i64,
            _ => 0,
        }
    }

    pub fn text(&self, number: u64) -> String {
        match self.fields(number).last() {
            Some(Field::Bytes(value)) => String::from_utf8_lossy(value).into(),
            _ => String::new(),
        }
    }

    pub fn messages(&self, number: u64) -> impl Iterator<Item = Self> {
        self.fields(number).filter_map(|field| match field {
            Field::Bytes(value) => Self::parse(value),
            _ => None,
        })
    }

    /// As Cluster Autoscaler's example server does, it refuses a request without the field.
    pub fn required(&self, number: u64) -> Result<Self, Status> {
        let missing = || Status::unknown(format!("field {number} of the request is nil"));
        self.messages(number).last().ok_or_else(missing)
    }

    pub fn strings(&self, number: u64) -> BTreeMap<String, String> {
        self.messages(number)
            .map(|it| (it.text(1), it.text(2)))
            .collect()
    }
}

pub(crate) struct Codec;

impl codec::Codec for Codec {
    type Encode = Message;
    type Decode = Message;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl codec::Encoder for Codec {
    type Item = Message;
    type Error = Status;

    fn encode(&mut self, message: Message, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put_slice(&message.to_bytes());
        Ok(())
    }
}

impl codec::Decoder for Codec {
    type Item = Message;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Message>, Status> {
        let message = Message::parse(&buffer.copy_to_bytes(buffer.remaining()));
        (message.map(Some)).ok_or_else(|| Status::internal("the request is not protobuf"))
    }
}
