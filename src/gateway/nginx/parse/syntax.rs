//! Splits one file of nginx's configuration into directives.

use super::directive::{Directive, Span};
use crate::model::text::{printable, quoted, shortened};
use crate::model::{Place, Result};

const MOST_DEPTH: usize = 64;

pub fn parse(file: &str, text: &str) -> Result<Vec<Directive>> {
    let mut parser = Parser {
        file,
        lines: text.lines().collect(),
        length: text.len(),
        rest: text,
        line: 1,
    };
    parser.block(None, 0)
}

struct Parser<'a> {
    file: &'a str,
    lines: Vec<&'a str>,
    length: usize,
    rest: &'a str,
    line: usize,
}

impl Parser<'_> {
    fn place(&self) -> Place {
        let line = self.lines.get(self.line - 1).map_or("", |line| line.trim());
        Place {
            name: format!("{}:{}", self.file, self.line),
            line: shortened(&printable(&line[..line.floor_char_boundary(400)]), 160),
        }
    }

    fn offset(&self) -> usize {
        self.length - self.rest.len()
    }

    fn skip(&mut self, bytes: usize) {
        let (skipped, rest) = self.rest.split_at(bytes);
        self.line += skipped.matches('\n').count();
        self.rest = rest;
    }

    /// Skips to the end of the first `end`, or to the end of the file.
    fn skip_past(&mut self, end: &str) {
        self.skip(
            self.rest
                .find(end)
                .map_or(self.rest.len(), |at| at + end.len()),
        );
    }

    /// The next character that is neither white space nor in a comment.
    fn peek(&mut self) -> Option<char> {
        loop {
            self.skip(self.rest.len() - self.rest.trim_ascii_start().len());
            match self.rest.chars().next() {
                Some('#') => self.skip_past("\n"),
                next => return next,
            }
        }
    }

    /// `opened_at` is the place of the directive that owns the block, or `None` for a whole file.
    fn block(&mut self, opened_at: Option<&Place>, depth: usize) -> Result<Vec<Directive>> {
        let mut directives = Vec::new();
        loop {
            match (self.peek(), opened_at) {
                (None, None) => return Ok(directives),
                (None, Some(place)) => {
                    return Err(place.blame("this block is never closed: add a }"));
                }
                (Some('}'), Some(_)) => {
                    self.skip(1);
                    return Ok(directives);
                }
                (Some(stray @ ('}' | '{' | ';')), _) => {
                    return Err(self
                        .place()
                        .blame(format!("this {stray} belongs to no directive: remove it")));
                }
                _ if depth == MOST_DEPTH => {
                    return Err(self
                        .place()
                        .blame("blocks are nested over 64 deep: check the braces"));
                }
                _ => directives.push(self.directive(depth)?),
            }
        }
    }

    fn directive(&mut self, depth: usize) -> Result<Directive> {
        let place = self.place();
        let start = self.offset();
        let head_end;
        let name = self.word()?;
        let mut arguments = Vec::new();
        let block = loop {
            match self.peek() {
                Some(end @ (';' | '{')) => {
                    self.skip(1);
                    head_end = self.offset();
                    break match end {
                        ';' => None,
                        _ if name.ends_with("_by_lua_block") => Some(self.skip_lua(&place)?),
                        _ => Some(self.block(Some(&place), depth + 1)?),
                    };
                }
                None | Some('}') => {
                    return Err(
                        place.blame(format!("{} has no ; at its end: add one", quoted(name)))
                    );
                }
                Some(_) => arguments.push(self.word()?),
            }
        };
        Ok(Directive {
            name,
            arguments,
            block,
            place,
            span: Span {
                file: 0,
                start,
                head_end,
                end: self.offset(),
            },
        })
    }

    fn word(&mut self) -> Result<String> {
        let mut characters = self.rest.char_indices().peekable();
        let quote = characters.next_if(|&(_, first)| first == '"' || first == '\'');
        let quote = quote.map(|(_, quote)| quote);
        let mut word = String::new();
        let end = loop {
            let Some((at, character)) = characters.next() else {
                match quote {
                    Some(quote) => {
                        return Err(self.place().blame(format!("this {quote} is never closed")));
                    }
                    None => break self.rest.len(),
                }
            };
            match character {
                '\\' => match characters.next().map(|(_, escaped)| escaped) {
                    Some(plain @ ('"' | '\'' | '\\')) => word.push(plain),
                    Some('t') => word.push('\t'),
                    Some('r') => word.push('\r'),
                    Some('n') => word.push('\n'),
                    other => word.extend(['\\'].into_iter().chain(other)),
                },
                _ if Some(character) == quote => break at + 1,
                // The brace of `${name}` opens no block.
                '{' if word.ends_with('$') => word.push(character),
                ' ' | '\t' | '\r' | '\n' | ';' | '{' if quote.is_none() => break at,
                _ => word.push(character),
            }
        };
        self.skip(end);
        Ok(word)
    }

    /// Skips to the brace that closes a block of Lua, whose strings and comments may hold braces
    /// too.
    fn skip_lua(&mut self, opened_at: &Place) -> Result<Vec<Directive>> {
        let mut depth = 1;
        while depth > 0 {
            let code = self.rest.strip_prefix("--").unwrap_or(self.rest);
            let level = code.strip_prefix('[').and_then(|inner| {
                let after = inner.trim_start_matches('=');
                after.starts_with('[').then(|| inner.len() - after.len())
            });
            match (self.rest.chars().next(), level) {
                (None, _) => return Err(opened_at.blame("this block is never closed: add a }")),
                (_, Some(level)) => self.skip_past(&format!("]{}]", "=".repeat(level))),
                _ if self.rest.starts_with("--") => self.skip_past("\n"),
                (Some('"' | '\''), _) => drop(self.word()?),
                (Some(character), _) => {
                    depth += i32::from(character == '{') - i32::from(character == '}');
                    self.skip(character.len_utf8());
                }
            }
        }
        Ok(Vec::new())
    }
}
