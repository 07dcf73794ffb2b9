//! The order in which nginx tries the forms of `location`.

use super::request::Request;
use super::text::Text;
use super::variables::TooMuchWork;
use crate::gateway::nginx::config::{Block, Content, Form};

pub enum Found<'c> {
    /// No location further out can beat this block.
    Final(&'c Block),
    /// A regular expression further out would beat this block.
    Prefix(&'c Block),
    /// nginx redirects the client to the same path with a slash, which this block has.
    AddsSlash(&'c Block),
}

impl Block {
    fn at(&self, places: impl IntoIterator<Item = usize>) -> impl Iterator<Item = &(Form, Self)> {
        places.into_iter().map(|place| &self.locations[place])
    }

    pub(super) fn named(&self, name: &[u8]) -> Option<&Self> {
        let is_it = |form: &Form| matches!(form, Form::Named(own) if own.as_bytes() == name);
        self.locations
            .iter()
            .find(|(form, _)| is_it(form))
            .map(|(_, block)| block)
    }

    /// Finds the block for a path, which is this one if no location inside it matches.
    pub(super) fn find(
        &self,
        path: &Text,
        request: &mut Request,
    ) -> Result<Found<'_>, TooMuchWork> {
        let bytes = &path.bytes[..];
        let mut longest: Option<(&str, bool, &Self)> = None;
        let mut with_a_slash = None;
        for (form, block) in self.at(self.index.paths_near(bytes)) {
            let (Form::Exact(text) | Form::Prefix(text, _)) = form else {
                continue;
            };
            if block.handling.content == Content::Upstream
                && text.as_bytes().strip_suffix(b"/") == Some(bytes)
            {
                with_a_slash = with_a_slash
                    .filter(|_| !matches!(form, Form::Exact(_)))
                    .or(Some(block));
            }
            match form {
                Form::Exact(_) if text.as_bytes() == bytes => return Ok(Found::Final(block)),
                Form::Prefix(_, skips_regexes)
                    if bytes.starts_with(text.as_bytes())
                        && longest.is_none_or(|(other, ..)| other.len() < text.len()) =>
                {
                    longest = Some((text, *skips_regexes, block));
                }
                _ => {}
            }
        }
        if let Some(block) =
            with_a_slash.filter(|_| longest.is_none_or(|(text, ..)| text.len() < bytes.len()))
        {
            return Ok(Found::AddsSlash(block));
        }
        let inner = match longest {
            Some((.., block)) => block.find(path, request)?,
            None => Found::Prefix(self),
        };
        let skips_regexes = longest.is_some_and(|(_, skips_regexes, _)| skips_regexes);
        Ok(match inner {
            Found::Prefix(_) if !skips_regexes => {
                self.first_regex(path, request)?.map_or(inner, Found::Final)
            }
            settled => settled,
        })
    }

    /// Inside a regular expression's location, nginx tries only other regular expressions.
    fn first_regex(
        &self,
        path: &Text,
        request: &mut Request,
    ) -> Result<Option<&Self>, TooMuchWork> {
        for (form, block) in self.at(self.index.regexes_for(&path.bytes)) {
            if let Form::Regex(pattern) = form
                && request.matches(pattern, path)?
            {
                return Ok(Some(block.first_regex(path, request)?.unwrap_or(block)));
            }
        }
        Ok(None)
    }
}
