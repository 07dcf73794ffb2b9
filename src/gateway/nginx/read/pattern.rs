//! A regular expression in nginx's dialect.

use fancy_regex::{BytesMode, Regex, RegexBuilder};

use super::reader::Reader;
use super::variables::VariableId;
use crate::model::Place;
use crate::model::text::quoted;

pub struct Pattern {
    /// It is `None` if it uses a part of PCRE that ratesim lacks.
    pub regex: Option<Regex>,
    /// The number of each named group that is in use, and the variable that it sets.
    pub named_groups: Vec<(usize, VariableId)>,
    /// The doubt for a request that it cannot be tried on.
    pub doubt: usize,
}

impl Reader<'_> {
    pub fn pattern(&mut self, text: &str, ignores_case: bool, place: &Place) -> Pattern {
        let regex = self
            .regexes
            .entry((text.into(), ignores_case))
            .or_insert_with(|| {
                let mut builder = RegexBuilder::new(text);
                builder
                    .bytes_mode(BytesMode::Ascii)
                    .case_insensitive(ignores_case)
                    .build()
                    .ok()
            });
        let regex = regex.clone();
        let mut named_groups = Vec::new();
        for (group, name) in regex.iter().flat_map(Regex::capture_names).enumerate() {
            named_groups.extend(
                name.and_then(|name| self.assigned(name))
                    .map(|variable| (group, variable)),
            );
        }
        let text = format!(
            "ratesim cannot try the regular expression {}, and takes it not to match",
            quoted(text)
        );
        Pattern {
            doubt: self.doubt(place, text, regex.is_none()),
            regex,
            named_groups,
        }
    }
}
