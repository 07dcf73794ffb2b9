//! Takes out the limits that a policy replaces, with whatever only they used.

use super::OwnFiles;
use super::edits::Edits;
use crate::gateway::nginx::parse::{Directive, Span};
use crate::model::Result;
use crate::model::text::printable;

/// What a patch adds to the `http` block stands between these, so that the next one can replace it.
pub const BEGINNING: &str = "# The rate limits from ratesim begin here.";
pub const END: &str = "# The rate limits from ratesim end here.";

/// A configuration's servers, by whether the policy is to apply in them.
pub struct Servers<'a> {
    pub covered: Vec<&'a Directive>,
    pub others: Vec<&'a Directive>,
}

#[derive(Default)]
pub struct Removal<'a> {
    gone: Vec<&'a Directive>,
    /// The text that earlier patches added to the `http` block, and that nothing needs any more.
    pub sections: Vec<Span>,
}

fn all_inside<'a>(blocks: &[&'a Directive]) -> Vec<&'a Directive> {
    blocks
        .iter()
        .flat_map(|block| block.with_all_inside())
        .collect()
}

/// The zone that a directive declares or uses.
fn zone_of(directive: &Directive) -> Option<&str> {
    match directive.name.as_str() {
        "limit_conn" => directive.arguments.first().map(String::as_str),
        "limit_req" | "limit_req_zone" | "limit_conn_zone" => {
            let zone = directive
                .arguments
                .iter()
                .find_map(|word| word.strip_prefix("zone="))?;
            zone.split(':').next()
        }
        _ => None,
    }
}

fn is_a_zone(directive: &Directive) -> bool {
    directive.name.ends_with("_zone") && zone_of(directive).is_some()
}

fn holds(section: Span, directive: &Directive) -> bool {
    section.file == directive.span.file
        && (section.start..section.end).contains(&directive.span.start)
}

fn sections_in(files: &OwnFiles) -> impl Iterator<Item = Span> {
    files
        .expanded
        .files
        .iter()
        .enumerate()
        .flat_map(|(file, (_, text))| {
            text.match_indices(BEGINNING).filter_map(move |(start, _)| {
                let end = start + text[start..].find(END)? + END.len();
                Some(Span {
                    file,
                    start,
                    head_end: start,
                    end,
                })
            })
        })
}

impl<'a> Removal<'a> {
    /// `kinds` has `limit_req`, and `limit_conn` if that is replaced too.
    pub fn of(
        files: &'a OwnFiles,
        servers: &Servers<'a>,
        kinds: &[&str],
        edits: &Edits,
    ) -> Result<Self> {
        let http = files.http();
        let mut removal = Self::default();
        let (covered, others) = (all_inside(&servers.covered), all_inside(&servers.others));
        for name in kinds
            .iter()
            .flat_map(|kind| [kind.to_string(), format!("{kind}_dry_run")])
        {
            for &line in covered.iter().filter(|line| line.name == name) {
                if others
                    .iter()
                    .any(|other| edits.is_the_same_text(other.span, line.span))
                {
                    return Err(line.place.blame(
                        "a server that the log does not cover includes this line too. Give that \
                         server a copy of the file, or export with no log to patch every server",
                    ));
                }
                removal.gone.push(line);
            }
            let inherits = |server: &&Directive| {
                !answers_at_once(server)
                    && Directive::named(server.children(), &name).next().is_none()
            };
            if !servers.others.iter().any(inherits) {
                removal
                    .gone
                    .extend(http.iter().filter(|line| line.name == name));
            }
        }
        let everything = Vec::from_iter(http.iter().flat_map(Directive::with_all_inside));
        for zone in http.iter().filter(|line| is_a_zone(line)) {
            let uses_it = |line: &&&Directive| !is_a_zone(line) && zone_of(line) == zone_of(zone);
            let mut uses = everything.iter().filter(uses_it).peekable();
            if uses.peek().is_some() && uses.all(|line| !removal.keeps(line)) {
                removal.gone.push(zone);
            }
        }
        for section in sections_in(files) {
            removal.take_out_if_unused(section, &everything);
        }
        Ok(removal)
    }

    /// The lines in servers that read a section's variables go with it.
    fn take_out_if_unused(&mut self, section: Span, everything: &[&'a Directive]) {
        let (inside, outside): (Vec<&Directive>, Vec<&Directive>) =
            everything.iter().partition(|line| holds(section, line));
        if inside
            .iter()
            .any(|line| is_a_zone(line) && self.keeps(line))
        {
            return;
        }
        let tables = inside.iter().filter(|line| line.block.is_some());
        let variables = Vec::from_iter(tables.filter_map(|table| table.arguments.last()));
        let reads_one = |line: &&Directive| {
            let is_ours = |word: &String| {
                let names = word.split('$').skip(1);
                names
                    .into_iter()
                    .any(|name| variables.iter().any(|variable| variable[1..] == *name))
            };
            ["set", "add_header"].contains(&line.name.as_str())
                && line.arguments.iter().any(is_ours)
        };
        self.gone.extend(outside.into_iter().filter(reads_one));
        self.gone.extend(inside);
        self.sections.push(section);
    }

    pub fn keeps(&self, directive: &Directive) -> bool {
        self.gone.iter().all(|gone| gone.span != directive.span)
    }

    /// The first directive that stays, and that defines a zone or a variable of one of these names.
    pub fn clash(
        &self,
        http: &'a [Directive],
        zones: &[String],
        definitions: &str,
    ) -> Option<&'a Directive> {
        let defines_one = |line: &&Directive| match (line.name.as_str(), line.arguments.last()) {
            ("map" | "geo", Some(variable)) => definitions.contains(&format!(" {variable} {{")),
            _ => {
                is_a_zone(line)
                    && zones
                        .iter()
                        .any(|zone| Some(zone.as_str()) == zone_of(line))
            }
        };
        http.iter()
            .filter(|line| self.keeps(line))
            .find(defines_one)
    }

    pub fn make(&self, edits: &mut Edits) {
        let is_alone =
            |line: &&&Directive| !self.sections.iter().any(|&section| holds(section, line));
        let spans = self.gone.iter().filter(is_alone).map(|line| line.span);
        spans
            .chain(self.sections.iter().copied())
            .for_each(|span| edits.remove(span));
    }

    /// Each limit and zone that goes, with its place.
    pub fn described(&self, edits: &Edits) -> Vec<String> {
        let mut limits = Vec::from_iter(
            self.gone
                .iter()
                .filter(|line| line.name.starts_with("limit_")),
        );
        limits.sort_by_key(|line| (line.span.file, line.span.start));
        limits.dedup_by_key(|line| line.span);
        let describe = |line: &&Directive| {
            let words = Vec::from_iter(edits.text_of(line.span).split_ascii_whitespace());
            format!("{}: {}", line.place, printable(words.join(" ")))
        };
        limits.into_iter().map(describe).collect()
    }
}

/// Whether the server does nothing but `return`, which comes before any limit.
pub fn answers_at_once(server: &Directive) -> bool {
    let is_in_its_script =
        |line: &&Directive| ["break", "if", "return", "rewrite"].contains(&line.name.as_str());
    let has_error_pages = Directive::named(server.children(), "error_page")
        .next()
        .is_some();
    !has_error_pages
        && server
            .children()
            .iter()
            .find(is_in_its_script)
            .is_some_and(|line| line.name == "return")
}
