//! The order in which nginx tries the forms of `location`.

use super::request::Request;
use crate::gateway::nginx::config::{Block, Form};

pub enum Found<'c> {
    /// No location further out can beat this block.
    Final(&'c Block),
    /// A regular expression further out would beat this block.
    Prefix(&'c Block),
    /// nginx redirects the client to the same path with a slash.
    AddsSlash,
}

impl Block {
    pub(super) fn named(&self, name: &[u8]) -> Option<&Self> {
        let is_it = |form: &Form| matches!(form, Form::Named(own) if own.as_bytes() == name);
        self.locations
            .iter()
            .find(|(form, _)| is_it(form))
            .map(|(_, block)| block)
    }

    /// Finds the block for a path, which is this one if no location inside it matches.
    pub(super) fn find(&self, path: &[u8], request: &mut Request) -> Found<'_> {
        let mut longest: Option<(&str, bool, &Self)> = None;
        let mut adds_slash = false;
        for (form, block) in &self.locations {
            let (Form::Exact(text) | Form::Prefix(text, _)) = form else {
                continue;
            };
            adds_slash |= block.is_proxied && text.as_bytes().strip_suffix(b"/") == Some(path);
            match form {
                Form::Exact(_) if text.as_bytes() == path => return Found::Final(block),
                Form::Prefix(_, skips_regexes)
                    if path.starts_with(text.as_bytes())
                        && longest.is_none_or(|(other, ..)| other.len() < text.len()) =>
                {
                    longest = Some((text, *skips_regexes, block));
                }
                _ => {}
            }
        }
        if adds_slash && longest.is_none_or(|(text, ..)| text.len() < path.len()) {
            return Found::AddsSlash;
        }
        let inner = longest.map_or(Found::Prefix(self), |(.., block)| block.find(path, request));
        let skips_regexes = longest.is_some_and(|(_, skips_regexes, _)| skips_regexes);
        match inner {
            Found::Prefix(_) if !skips_regexes => {
                self.first_regex(path, request).map_or(inner, Found::Final)
            }
            settled => settled,
        }
    }

    /// Inside a regular expression's location, nginx tries only other regular expressions.
    fn first_regex(&self, path: &[u8], request: &mut Request) -> Option<&Self> {
        let is_a_match = |(form, _): &&(Form, Self)| match form {
            Form::Regex(pattern) => request.matches(pattern, path),
            _ => false,
        };
        let (_, block) = self.locations.iter().find(is_a_match)?;
        Some(block.first_regex(path, request).unwrap_or(block))
    }
}
