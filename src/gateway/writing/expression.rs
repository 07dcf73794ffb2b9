//! Writes a regular expression for another engine.
//!
//! Engines read some spellings differently, such as `[a[bc]]` and `$`. So an expression is parsed as
//! ratesim reads it, and written again in the few forms on which they all agree.

use regex_syntax::hir::{Class, ClassBytes, ClassBytesRange, Hir, HirKind, Look, Repetition};

/// Go refuses more repeats than this, and so they are refused for every engine.
const MOST_REPEATS: u32 = 1000;

#[derive(Clone, Copy)]
pub struct Dialect {
    /// What matches only at the very end. In PCRE and Python, `$` matches before a final newline too.
    pub end: &'static str,
    /// Writes a character beyond ASCII, for an engine that matches characters and not bytes.
    pub wide: Option<fn(char) -> String>,
    /// Writes a character that the text may also hold in another spelling.
    pub respelled: fn(char) -> Option<String>,
}

/// What keeps an expression from being written, as in "it has ...".
type Written = Result<String, &'static str>;

impl Dialect {
    pub const PCRE: Self = Self {
        end: r"\z",
        wide: None,
        respelled: |_| None,
    };
    pub const GO: Self = Self {
        end: "$",
        wide: Some(|character| format!(r"\x{{{:x}}}", u32::from(character))),
        ..Self::PCRE
    };
    pub const PYTHON: Self = Self {
        end: r"\Z",
        wide: Some(|character| format!(r"\U{:08x}", u32::from(character))),
        ..Self::PCRE
    };

    pub fn expression(&self, written: &str) -> Written {
        let mut parser = regex_syntax::ParserBuilder::new();
        let is_unicode = !written.is_ascii() || written.contains("\\p");
        let parsed = parser
            .unicode(is_unicode)
            .utf8(false)
            .build()
            .parse(written);
        let text = self.write(&parsed.map_err(|_| "a fault")?, 1)?;
        pcre2::bytes::Regex::new(&text).map(drop).or_else(|_| {
            if self.wide.is_some() {
                Ok(())
            } else {
                Err("too many parts")
            }
        })?;
        Ok(if text.is_empty() { "^".into() } else { text })
    }

    pub fn literal(&self, bytes: &[u8]) -> Written {
        let mut text = String::new();
        for chunk in bytes.utf8_chunks() {
            for character in chunk.valid().chars() {
                text += &match ((self.respelled)(character), self.wide) {
                    (Some(either), _) => either,
                    (_, Some(wide)) if !character.is_ascii() => wide(character),
                    _ => escaped(character.to_string().as_bytes(), br"\.+*?()|[]{}^$"),
                };
            }
            if self.wide.is_some() && !chunk.invalid().is_empty() {
                return Err("a part of a character");
            }
            text += &escaped(chunk.invalid(), b"");
        }
        Ok(text)
    }

    /// `repeats` is how often the parts around this one may repeat it.
    fn write(&self, hir: &Hir, repeats: u32) -> Written {
        let each = |parts: &[Hir]| -> Result<Vec<String>, _> {
            parts.iter().map(|part| self.write(part, repeats)).collect()
        };
        Ok(match hir.kind() {
            HirKind::Empty => String::new(),
            HirKind::Literal(literal) => self.literal(&literal.0)?,
            HirKind::Class(Class::Bytes(class)) => self.class(class)?,
            HirKind::Class(Class::Unicode(class)) => {
                self.class(&class.to_byte_class().ok_or("a class beyond ASCII")?)?
            }
            HirKind::Look(Look::Start) => "^".into(),
            HirKind::Look(Look::End) => self.end.into(),
            HirKind::Look(Look::WordAscii) => r"\b".into(),
            HirKind::Look(Look::WordAsciiNegate) => r"\B".into(),
            HirKind::Look(_) => return Err("an anchor other than ^, $, \\b and \\B"),
            HirKind::Capture(group) => self.write(&group.sub, repeats)?,
            HirKind::Concat(parts) => each(parts)?.concat(),
            HirKind::Alternation(choices) => format!("(?:{})", each(choices)?.join("|")),
            HirKind::Repetition(repetition) => self.repetition(repetition, repeats)?,
        })
    }

    fn repetition(&self, Repetition { min, max, sub, .. }: &Repetition, outer: u32) -> Written {
        let repeats = outer.saturating_mul(max.unwrap_or(*min).max(1));
        if repeats > MOST_REPEATS {
            return Err("over 1,000 repeats");
        }
        let inner = self.write(sub, repeats)?;
        let is_one_item = inner.len() == 1 && inner != "^" && inner != "$"
            || matches!(sub.kind(), HirKind::Class(_) | HirKind::Alternation(_));
        let count = match (min, max) {
            (0, None) => "*".into(),
            (1, None) => "+".into(),
            (0, Some(1)) => "?".into(),
            (_, None) => format!("{{{min},}}"),
            (_, Some(max)) if min == max => format!("{{{min}}}"),
            (_, Some(max)) => format!("{{{min},{max}}}"),
        };
        Ok(if is_one_item {
            format!("{inner}{count}")
        } else {
            format!("(?:{inner}){count}")
        })
    }

    /// A class that holds every byte beyond ASCII is written by what it lacks, so that it also holds
    /// every character beyond ASCII.
    fn class(&self, class: &ClassBytes) -> Written {
        let mut others = class.clone();
        others.negate();
        let (not, listed) = if others.is_ascii() {
            ("^", &others)
        } else {
            ("", class)
        };
        if self.wide.is_some() && !listed.is_ascii() {
            return Err("a part of a character");
        }
        let range = |range: &ClassBytesRange| {
            let [start, end] =
                [range.start(), range.end()].map(|byte| escaped(&[byte], br"\[]^-&~|"));
            if start == end {
                start
            } else {
                format!("{start}-{end}")
            }
        };
        Ok(
            match (not, String::from_iter(listed.iter().map(range)).as_str()) {
                ("^", r"\x0a") => ".".into(),
                ("^", "") => r"[\s\S]".into(),
                (_, "") => r"[^\s\S]".into(),
                (_, ranges) => format!("[{not}{ranges}]"),
            },
        )
    }
}

fn escaped(bytes: &[u8], special: &[u8]) -> String {
    let of_a_byte = |&byte: &u8| match byte {
        _ if special.contains(&byte) => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).into(),
        _ => format!(r"\x{byte:02x}"),
    };
    bytes.iter().map(of_a_byte).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::field::filter::compile;

    #[test]
    fn pcre_matches_what_ratesim_does() {
        let expressions = [
            "^[a[bc]]$",
            "^a{1, 3}$",
            "^a++a$",
            "(?-u)a$",
            r"^\d+\b",
            "(?i)^A.$",
            "",
            "a|",
            "^(?<n>a|bc)*$",
            "[a-z&&[^b]]",
            r"[\]^-]",
            "(?x) a b",
            "^é+$",
            r"[^/]\z",
            r"\xc3",
            "(^)+a",
            "[[:upper:]]",
            "(?s)^.$",
        ];
        let texts = [
            "", "a", "aa", "aaaa", "a\n", "b", "b]", "ab", "Ab", "12 ", "-", "éé", "a/", "\n",
        ];
        for expression in expressions {
            let ours = compile(expression).unwrap();
            let written = Dialect::PCRE.expression(expression).unwrap();
            let theirs = pcre2::bytes::Regex::new(&written).unwrap();
            for text in texts.map(str::as_bytes) {
                let [ours, theirs] = [ours.is_match(text), theirs.is_match(text).unwrap()];
                assert_eq!(ours, theirs, "{expression} as {written} on {text:?}");
            }
        }
    }

    #[test]
    fn what_engines_disagree_on_is_refused() {
        for expression in [r"\p{Greek}", "(?m)^a", r"\<a", "(a{40}){40}", r"\xc3"] {
            assert!(Dialect::GO.expression(expression).is_err(), "{expression}");
        }
    }
}
