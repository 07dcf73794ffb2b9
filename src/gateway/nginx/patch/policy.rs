//! Puts a policy in the place of a configuration's limits.
//!
//! A block inherits `limit_req` lines only if it has none. So every old line in a covered server
//! goes, and the policy's lines stand once, in the server itself. The keys say where they apply.

use std::collections::BTreeSet;

use super::OwnFiles;
use super::edits::Edits;
use super::removal::{BEGINNING, END, Removal, Servers, answers_at_once};
use crate::gateway::nginx::parse::{Directive, Span};
use crate::gateway::nginx::write::{Moment, Pieces, pieces};
use crate::gateway::writing::{Order, Written};
use crate::gateway::{Deployment, Patched};
use crate::model::text::{listed, path_name};
use crate::model::{Result, bad_input, message};
use crate::option_name::OptionName;
use crate::trace::field::networks::parse_network;

pub fn patch(files: &OwnFiles, order: &Order) -> Result<Written> {
    let servers = servers_of(files)?;
    let inside = Vec::from_iter(
        servers
            .covered
            .iter()
            .flat_map(|server| server.with_all_inside()),
    );
    // A location's groups are found after the keys are made, but a server name's before.
    let has_groups = |line: &&Directive| {
        line.name == "server_name" && line.arguments.iter().any(|name| name.starts_with('~'))
    };
    let must_keep_groups = inside.iter().any(has_groups);
    let pieces = pieces(order, Moment::Early { must_keep_groups })?;
    // A default server reads the path for the others on its port, so every server counts.
    let mut merge_settings = files.http().iter().flat_map(Directive::with_all_inside);
    if let Some(line) =
        merge_settings.find(|line| line.name == "merge_slashes" && line.words() == ["off"])
        && pieces.definitions.contains("$uri")
    {
        let problem =
            "with this, //login is not /login, and would escape a rule on the path: remove it";
        order.obstacles.note(line.place.blame(problem));
    }

    let mut kinds = vec!["limit_req"];
    kinds.extend(order.policy.concurrent_rule().map(|_| "limit_conn"));
    let mut edits = Edits::of(&files.expanded.files);
    let removal = Removal::of(files, &servers, &kinds, &edits)?;
    if let Some(line) = removal.clash(files.http(), &pieces.zones, &pieces.definitions) {
        return Err(line.place.blame(message![
            "this stays, and has a name that the patch needs: choose other names with ",
            OptionName::Name
        ]));
    }
    removal.make(&mut edits);
    let mut patcher = Patcher {
        files,
        order,
        pieces: &pieces,
        removal: &removal,
        servers: &servers,
        kinds: &kinds,
        notes: Vec::new(),
    };
    patcher.add_to_http(&mut edits);
    for server in &servers.covered {
        patcher.add_to_server(server, &mut edits);
    }
    let mut notes = patcher.notes;
    notes.dedup();
    let left_out = servers
        .others
        .iter()
        .filter(|server| !answers_at_once(server));
    let places = Vec::from_iter(left_out.map(|server| server.place.to_string()));
    if !places.is_empty() {
        notes.push(format!(
            "The log does not cover these servers, so they keep the limits that they have: {}.",
            listed(places)
        ));
    }
    let diff = edits.diff()?;
    Ok(Written {
        steps: [vec![diff.how_to_apply()], notes].concat(),
        patched: Some(Patched {
            policy: files.read_back(&edits, pieces.fields)?,
            rule_names: pieces.zones,
            removed: removal.described(&edits),
        }),
        text: diff.text,
        ..pieces.written
    })
}

fn servers_of(files: &OwnFiles) -> Result<Servers<'_>> {
    let all = Directive::named(files.http(), "server").filter(|server| server.block.is_some());
    let (mut covered, mut others) = (Vec::new(), Vec::new());
    for (number, server) in all.enumerate() {
        let is_covered = files
            .watcher
            .covers(number)
            .unwrap_or(!answers_at_once(server));
        (if is_covered {
            &mut covered
        } else {
            &mut others
        })
        .push(server);
    }
    if covered.is_empty() {
        return Err(bad_input!(
            "{} has no server in which a request would reach a limit. Give the main file, and a log \
             of its requests or none",
            path_name(files.main_file())
        ));
    }
    Ok(Servers { covered, others })
}

struct Patcher<'a> {
    files: &'a OwnFiles,
    order: &'a Order<'a>,
    pieces: &'a Pieces,
    removal: &'a Removal<'a>,
    servers: &'a Servers<'a>,
    kinds: &'a [&'a str],
    notes: Vec<String>,
}

impl Patcher<'_> {
    fn has(&self, block: &[Directive], name: &str) -> bool {
        block
            .iter()
            .any(|line| line.name == name && self.removal.keeps(line))
    }

    /// The line for `Retry-After`, unless the files send that header already.
    fn retry_after(&self) -> Option<String> {
        let sends_it = |line: &Directive| {
            line.name == "add_header"
                && line
                    .arguments
                    .first()
                    .is_some_and(|name| name.eq_ignore_ascii_case("retry-after"))
                && self.removal.keeps(line)
        };
        let mut all = self
            .files
            .http()
            .iter()
            .flat_map(Directive::with_all_inside);
        self.pieces
            .retry_after
            .clone()
            .filter(|_| !all.any(sends_it))
    }

    /// A server that gained an `add_header` would lose those that it inherits, so then the line goes
    /// into the `http` block, provided that it is right for every server.
    fn is_retry_after_for_all(&self) -> bool {
        self.has(self.files.http(), "add_header")
            && self
                .servers
                .others
                .iter()
                .all(|server| answers_at_once(server))
    }

    fn add_to_http(&mut self, edits: &mut Edits) {
        let http = self.files.http();
        let mut lines = Vec::new();
        if !self.files.looks_past_proxies() {
            lines.extend_from_slice(&self.pieces.real_ip);
        } else if self.order.fields.proxies.is_some() {
            self.order
                .obstacles
                .or_note(self.require_the_same_proxies());
        }
        lines.push(BEGINNING.into());
        lines.extend(self.pieces.definitions.lines().map(String::from));
        lines.extend(self.retry_after().filter(|_| self.is_retry_after_for_all()));
        lines.push(END.into());
        // nginx takes the sizes of maps only before the first map.
        let is_a_size = |line: &&Directive| line.name.starts_with("map_hash_");
        let is_a_zone_or_size =
            |line: &&Directive| is_a_size(line) || line.name == "limit_req_zone";
        match (
            self.removal.sections.first(),
            http.iter().rfind(is_a_zone_or_size),
        ) {
            (Some(&earlier), _) => edits.add_below(earlier, &lines),
            (None, Some(last)) => edits.add_below(self.end_of_section_around(last), &lines),
            (None, None) => {
                lines.push(String::new());
                edits.add_above(self.servers.covered[0].span, &lines);
            }
        }
    }

    /// The files' own way to find a client stays, so a prediction must not rest on another.
    fn require_the_same_proxies(&self) -> Result<()> {
        let all = self
            .files
            .http()
            .iter()
            .flat_map(Directive::with_all_inside);
        let own = Vec::from_iter(all.filter(|line| line.name.contains("real_ip_")));
        let as_written_here = |line: &&Directive| {
            let value = line.arguments.concat();
            let value = parse_network(&value).map_or(value, |network| network.to_string());
            format!("{} {value};", line.name).to_lowercase()
        };
        let ours = self.pieces.real_ip.iter().map(|line| line.to_lowercase());
        if BTreeSet::from_iter(own.iter().map(as_written_here)) == BTreeSet::from_iter(ours) {
            return Ok(());
        }
        Err(own[0].place.blame(message![
            "the files find a client's address in their own way, which the patch keeps: drop ",
            OptionName::TrustedProxies
        ]))
    }

    /// An earlier patch's section that stays must not come to hold the new one.
    fn end_of_section_around(&self, line: &Directive) -> Span {
        let text = &self.files.expanded.files[line.span.file].1;
        let after = &text[line.span.end..];
        let own_end = after
            .find(END)
            .filter(|&end| !after[..end].contains(BEGINNING));
        Span {
            end: own_end.map_or(line.span.end, |end| line.span.end + end + END.len()),
            ..line.span
        }
    }

    fn add_to_server(&mut self, server: &Directive, edits: &mut Edits) {
        let (http, own) = (self.files.http(), server.children());
        let choices = self.order.choices;
        let mut lines = Vec::from_iter(self.pieces.early.clone());
        lines.extend_from_slice(&self.pieces.limits);
        for kind in self.kinds {
            let [status, dry_run] =
                ["status", "dry_run"].map(|setting| format!("{kind}_{setting}"));
            let is_used = self.pieces.limits.iter().any(|line| line.starts_with(kind));
            if is_used
                && !choices.omits_status
                && !self.has(http, &status)
                && !self.has(own, &status)
            {
                lines.push(format!("{status} 429;"));
            }
            if is_used && (choices.is_dry_run || self.has(http, &dry_run)) {
                lines.push(format!(
                    "{dry_run} {};",
                    if choices.is_dry_run { "on" } else { "off" }
                ));
            }
            if !is_used && self.has(http, kind) {
                let problem = "other servers need the limit_req lines of the http block, and this one \
                               would inherit them: move those lines into the other servers";
                self.order.obstacles.note(server.place.blame(problem));
            }
        }
        if let Some(line) = self.retry_after() {
            if self.has(own, "add_header") || !self.has(http, "add_header") {
                lines.push(line.clone());
            } else if !self.is_retry_after_for_all() {
                self.notes.push(
                    "Retry-After is not sent where that would cost a server the headers that it inherits.".into(),
                );
            }
            for location in server
                .with_all_inside()
                .into_iter()
                .filter(|block| block.name == "location")
            {
                if self.has(location.children(), "add_header") {
                    edits.add_at_the_top(location, std::slice::from_ref(&line));
                }
            }
        }
        // The keys must be made before anything rewrites the request.
        let is_in_a_script = |line: &&Directive| {
            ["break", "if", "return", "rewrite", "set"].contains(&line.name.as_str())
        };
        let opening = own
            .iter()
            .filter(|line| self.removal.keeps(line))
            .take_while(|line| !is_in_a_script(line));
        let names_it = |line: &&Directive| {
            ["listen", "server_name"].contains(&line.name.as_str())
                && line.span.file == server.span.file
        };
        match opening
            .take_while(|line| line.block.is_none())
            .filter(names_it)
            .last()
        {
            Some(last) => edits.add_below(last.span, &lines),
            None => edits.add_at_the_top(server, &lines),
        }
    }
}
