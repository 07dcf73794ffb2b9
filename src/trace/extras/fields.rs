//! What the extractor needs of a request's fields, wherever they come from.

use std::borrow::Cow;

use super::{About, WantedRouter, Wants, write_text};
use crate::model::parse::scaled_decimal;
use crate::model::text::quoted;
use crate::model::time::{MAX_DURATION, SECOND};
use crate::model::{MAX_AMOUNT, Message, Micros, message};

/// One request's fields, by their place in [`Wants::fields`].
pub trait Fields {
    /// A field that the request does not have is empty.
    fn text(&self, field: usize) -> &[u8];

    /// The value that a condition tests and a key holds. An address or a path is given in its
    /// standard spelling, and any other text as it is.
    fn value(&self, field: usize, wants: &Wants) -> Cow<'_, [u8]> {
        wants.fields[field].part.of(self.text(field))
    }

    /// Whether the value is how the trace says that a request lacks the field.
    fn means_absent(&self, _field: usize, _value: &[u8]) -> bool {
        false
    }

    /// The field as a gateway saw it, or `None` if the whole trace has no such field.
    fn given(&self, field: usize) -> Option<Cow<'_, [u8]>> {
        Some(self.text(field).into())
    }

    /// Appends the text from which one part of the routers' fields is made.
    fn write_sources(&self, about: About, routers: &[WantedRouter], out: &mut Vec<u8>) {
        for field in about.fields(routers) {
            write_text(self.given(field).as_deref(), out);
        }
    }

    /// Where this number is the same, the same sources give the same fields.
    fn layout(&self) -> u64 {
        0
    }

    /// Reads how long the request takes, in seconds. The duration is 0 if the trace has none.
    fn duration(&self, field: usize) -> Result<Micros, Message> {
        let Some(text) = self.given(field) else {
            return Ok(Micros::ZERO);
        };
        let micros = str::from_utf8(&text)
            .ok()
            .and_then(|text| scaled_decimal(text, SECOND.0));
        micros
            .map(Micros)
            .filter(|&duration| duration <= MAX_DURATION)
            .ok_or_else(|| {
                message![
                    quoted(&text),
                    " is not a duration. Write seconds, from 0 to 10^6"
                ]
            })
    }

    /// Reads a field that is a term of a cost.
    fn amount(&self, field: usize, wants: &Wants) -> Result<u64, Message> {
        let text = self.text(field);
        let amount = str::from_utf8(text)
            .ok()
            .and_then(|text| text.parse::<u64>().ok());
        amount
            .filter(|&amount| amount <= MAX_AMOUNT)
            .ok_or_else(|| {
                message![
                    quoted(text),
                    " in the field ",
                    quoted(&wants.fields[field].name),
                    " is not a cost. Write a whole number from 0 to 10^12"
                ]
            })
    }
}

impl<Text: AsRef<[u8]>> Fields for [Text] {
    fn text(&self, field: usize) -> &[u8] {
        self[field].as_ref()
    }
}

/// Fields of which the trace may lack some.
pub struct SomeFields<'a, Text>(pub &'a [Option<Text>]);

impl<Text: AsRef<[u8]>> Fields for SomeFields<'_, Text> {
    fn text(&self, field: usize) -> &[u8] {
        self.0[field].as_ref().map(Text::as_ref).unwrap_or_default()
    }

    fn given(&self, field: usize) -> Option<Cow<'_, [u8]>> {
        self.0[field].as_ref().map(|text| text.as_ref().into())
    }
}
