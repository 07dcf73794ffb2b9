//! Text with variables in it, such as `$binary_remote_addr$uri`.

use super::reader::Reader;
use super::variables::VariableId;
use crate::model::text::quoted;
use crate::model::{Place, Result};

#[derive(Clone, Default)]
pub struct Template(pub Vec<Piece>);

#[derive(Clone)]
pub enum Piece {
    Text(String),
    Variable(VariableId),
    /// A numbered group of the last regular expression that matched.
    Group(usize),
}

impl Reader<'_> {
    pub fn template(&mut self, text: &str, place: &Place) -> Result<Template> {
        let mut pieces = Vec::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once('$') {
            pieces.push(Piece::Text(before.into()));
            if let Some(digit @ b'1'..=b'9') = after.bytes().next() {
                pieces.push(Piece::Group((digit - b'0').into()));
                rest = &after[1..];
                continue;
            }
            let is_in_a_name =
                |character: char| character.is_ascii_alphanumeric() || character == '_';
            let name_and_rest = match after.strip_prefix('{') {
                Some(braced) => braced.split_once('}'),
                None => Some(
                    after.split_at(
                        after
                            .find(|next| !is_in_a_name(next))
                            .unwrap_or(after.len()),
                    ),
                ),
            };
            let Some((name, after)) = name_and_rest.filter(|(name, _)| !name.is_empty()) else {
                return Err(place.blame(format!(
                    "a $ in {} is followed by no variable's name",
                    quoted(text)
                )));
            };
            pieces.push(Piece::Variable(self.variable(name, place)));
            rest = after;
        }
        pieces.push(Piece::Text(rest.into()));
        pieces.retain(|piece| !matches!(piece, Piece::Text(text) if text.is_empty()));
        Ok(Template(pieces))
    }
}
