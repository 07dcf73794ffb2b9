//! `location`, and the order in which nginx tries its forms.

use super::pattern::Pattern;
use super::reader::Reader;
use super::request::Request;
use super::script::Step;
use super::settings::{Detour, Settings};
use super::syntax::Directive;
use crate::model::Result;

/// The inside of a server or of a location.
pub struct Block {
    pub route: usize,
    pub script: Vec<Step>,
    pub doubts: Vec<usize>,
    pub detours: Vec<Detour>,
    /// The doubt if a refusal here may be logged with another status.
    pub if_refused: Option<usize>,
    /// A request from outside gets 404 here.
    pub is_internal: bool,
    /// Whether it passes requests to another server.
    pub is_proxied: bool,
    /// The methods of its `limit_except`. A request with any other skips the script.
    pub usual_methods: Option<Vec<String>>,
    pub locations: Vec<(Form, Block)>,
}

pub enum Form {
    Exact(String),
    /// With `true`, it was written with `^~`.
    Prefix(String, bool),
    Regex(Pattern),
    Named(String),
}

impl Reader<'_> {
    pub fn block(&mut self, directives: &[Directive], outer: &Settings) -> Result<Block> {
        let mut settings = self.settings(directives, outer)?;
        let named = |name: &'static str| {
            directives
                .iter()
                .filter(move |directive| directive.name == name)
        };
        let mut locations = Vec::new();
        for location in named("location") {
            locations.push((
                self.form(location)?,
                self.block(location.children(), &settings)?,
            ));
        }
        let usual_methods = named("limit_except").next().map(|directive| {
            let head = directive
                .arguments
                .contains(&"GET".into())
                .then(|| "HEAD".into());
            directive
                .arguments
                .iter()
                .map(|method| method.to_uppercase())
                .chain(head)
                .collect()
        });
        self.add_connections(&mut settings);
        self.note_unlogged(directives, &settings.route);
        let mut replaced = settings.replaced_statuses.iter();
        let if_refused = replaced.find(|(status, _)| *status == settings.route.refusal_status);
        Ok(Block {
            if_refused: if_refused.map(|&(_, doubt)| doubt),
            route: self.route(settings.route),
            script: self.script(directives)?,
            doubts: settings.doubts,
            detours: settings.detours,
            is_internal: named("internal").next().is_some(),
            is_proxied: directives
                .iter()
                .any(|directive| directive.name.ends_with("_pass")),
            usual_methods,
            locations,
        })
    }

    fn form(&mut self, location: &Directive) -> Result<Form> {
        let (modifier, text) = match location.words()[..] {
            [modifier, text] => (modifier, text),
            [joined] => {
                let modifier = ["=", "~*", "~"]
                    .into_iter()
                    .find(|modifier| joined.starts_with(modifier));
                joined.split_at(modifier.map_or(0, str::len))
            }
            _ => ("?", ""),
        };
        Ok(match modifier {
            "=" => Form::Exact(text.into()),
            "~" | "~*" => Form::Regex(self.pattern(text, modifier == "~*", &location.place)),
            "" if text.starts_with('@') => Form::Named(text.into()),
            "" | "^~" => Form::Prefix(text.into(), modifier == "^~"),
            _ => {
                return Err(
                    location.malformed("location /api/ { … }, with a regular expression in quotes")
                );
            }
        })
    }
}

pub enum Found<'c> {
    /// No location further out can beat it.
    Final(&'c Block),
    /// A regular expression further out would beat it.
    Prefix(&'c Block),
    /// nginx redirects the client to the same path with a slash.
    AddsSlash,
}

impl Block {
    pub fn named(&self, name: &[u8]) -> Option<&Self> {
        let is_it = |form: &Form| matches!(form, Form::Named(own) if own.as_bytes() == name);
        self.locations
            .iter()
            .find(|(form, _)| is_it(form))
            .map(|(_, block)| block)
    }

    /// Finds the block for a path, which is this one if no location inside it matches.
    pub fn find(&self, path: &[u8], request: &mut Request) -> Found<'_> {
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
        let is_a_match = |(form, _): &&(Form, Self)| matches!(form, Form::Regex(pattern) if request.matches(pattern, path));
        let (_, block) = self.locations.iter().find(is_a_match)?;
        Some(block.first_regex(path, request).unwrap_or(block))
    }

    /// Whether this block or one inside it passes the test.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.locations.iter().any(|(_, block)| block.any(test))
    }
}
