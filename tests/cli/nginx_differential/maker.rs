//! Makes a case from a seed.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use super::case::{Case, Line, Log, Request};
use super::parts::*;
use super::trial::LISTENERS;

const ZONES: usize = 4;
const KINDS_OF_REQUEST: usize = 30;
const REQUESTS: usize = 90;

pub fn case_of(seed: u64) -> Case {
    let mut maker = Maker {
        random: Xoshiro256PlusPlus::seed_from_u64(seed),
        chance_of_a_setting: [0.02, 0.06, 0.15][seed as usize % 3],
        subrequests: SUBREQUESTS[seed as usize % 2],
    };
    let http = maker.http();
    // A request shows which key it had only when another one meets the same key.
    let kinds = Vec::from_iter((0..KINDS_OF_REQUEST).map(|_| maker.request()));
    let requests = Vec::from_iter((0..REQUESTS).map(|_| maker.one_of(&kinds)));
    Case {
        http,
        requests,
        log: maker.one_of(&[
            Log::Everything,
            Log::Everything,
            Log::Everything,
            Log::Combined,
            Log::Combined,
            Log::FinalPaths,
        ]),
        are_files_known: maker.happens(0.6),
    }
}

fn simple(text: impl Into<String>) -> Line {
    Line::Simple(text.into())
}

struct Maker {
    random: Xoshiro256PlusPlus,
    chance_of_a_setting: f64,
    subrequests: &'static [&'static str],
}

impl Maker {
    fn happens(&mut self, chance: f64) -> bool {
        self.random.random_bool(chance)
    }

    fn one_of<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.random).unwrap().clone()
    }

    fn some_of<T: Clone>(&mut self, choices: &[T], most: usize) -> Vec<T> {
        let mut chosen = choices.to_vec();
        chosen.shuffle(&mut self.random);
        chosen.truncate(self.random.random_range(0..=most));
        chosen
    }

    fn maybe(&mut self, chance: f64, choices: &[&str]) -> Option<Line> {
        self.happens(chance).then(|| simple(self.one_of(choices)))
    }

    /// nginx takes a block's settings in any order, and from any file.
    fn mixed(&mut self, mut lines: Vec<Line>) -> Vec<Line> {
        lines.shuffle(&mut self.random);
        if self.happens(0.1) {
            let rest = lines.split_off(lines.len() / 2);
            lines.extend([simple("# location / { deny all; }"), Line::Included(rest)]);
        }
        lines
    }

    fn settings(&mut self) -> Vec<Line> {
        let mut lines = Vec::new();
        for zone in self.some_of(&Vec::from_iter(0..ZONES), 2) {
            let burst = self.one_of(BURSTS);
            lines.push(simple(format!("limit_req zone=z{zone} {burst};")));
        }
        let subrequests = self.subrequests;
        for group in SETTINGS.iter().chain([&subrequests]) {
            lines.extend(self.maybe(self.chance_of_a_setting, group));
        }
        lines
    }

    fn script(&mut self, is_in_a_location: bool) -> Vec<Line> {
        let mut lines = Vec::from_iter(self.maybe(0.25, INSTRUCTIONS));
        lines.extend(self.maybe(0.06, RETURNS));
        while self.happens(0.25) {
            let mut inner = Vec::from_iter(self.maybe(0.7, INSTRUCTIONS));
            inner.extend(self.maybe(0.3, RETURNS));
            if is_in_a_location {
                inner.extend(self.maybe(0.15, PASSES));
                inner.extend(self.maybe(0.1, &["error_page 403 404 418 = @app;"]));
            }
            lines.push(Line::Block(
                format!("if {}", self.one_of(CONDITIONS)),
                inner,
            ));
        }
        lines
    }

    fn location(&mut self, form: &str, inner_forms: &[&str]) -> Line {
        let mut lines = self.settings();
        lines.extend(self.script(true));
        lines.extend(self.maybe(0.35, PASSES));
        lines.extend(self.maybe(0.25, TRY_FILES));
        lines.extend(self.maybe(0.06, &["internal;"]));
        if self.happens(0.08) {
            let head = self.one_of(&["limit_except GET", "limit_except post PUT"]);
            let inner = self.one_of(&["deny all;", "allow 10.0.0.0/8; deny all;", PASSES[0]]);
            lines.push(Line::Block(head.into(), vec![simple(inner)]));
        }
        for form in self.some_of(inner_forms, 2) {
            lines.push(self.location(form, &[]));
        }
        Line::Block(format!("location {form}"), self.mixed(lines))
    }

    /// `has_a_default` says for each listener whether an earlier server is its default.
    fn server(&mut self, names: Option<&str>, has_a_default: &mut [bool]) -> Line {
        let mut lines = self.settings();
        let mut listens = Vec::new();
        let always = self.random.random_range(0..LISTENERS);
        for (listener, has_a_default) in has_a_default.iter_mut().enumerate() {
            // The server with no name is there for every request to reach some server.
            if names.is_none() || listener == always || self.happens(0.5) {
                let is_default = !*has_a_default && self.happens(0.2);
                *has_a_default |= is_default;
                let option = if is_default { " default_server" } else { "" };
                listens.push(Line::Kept(format!("listen <{listener}>{option};")));
            }
        }
        lines.extend(names.map(|names| simple(format!("server_name {names};"))));
        lines.extend(self.maybe(0.1, &["merge_slashes off;"]));
        lines.extend(self.maybe(0.05, TRY_FILES));
        lines.push(simple("set $chosen $remote_addr;"));
        lines.extend(self.script(false));
        for (form, inner_forms) in self.some_of(LOCATIONS, 6) {
            lines.push(self.location(form, inner_forms));
        }
        for name in ["@app", "@other"] {
            if self.happens(0.9) {
                lines.push(self.location(name, &[]));
            }
        }
        // A server that had lost its `listen` lines would listen on every address of the machine.
        listens.extend(self.mixed(lines));
        Line::Block("server".into(), listens)
    }

    fn http(&mut self) -> Vec<Line> {
        let mut lines = Vec::new();
        for (head, entries) in TABLES {
            let kinds = TABLE_KINDS.iter().filter(|(name, _)| head.ends_with(name));
            let mut inner = Vec::from_iter(kinds.map(|(_, kind)| simple(*kind)));
            let entries = entries.iter().filter(|_| self.happens(0.8));
            inner.extend(entries.copied().map(simple));
            lines.push(Line::Block((*head).into(), inner));
        }
        // This makes `$part` a variable even if no other expression has that group.
        let naming = vec![simple("~(?<part>.) 1;")];
        lines.push(Line::Block("map $uri $unused".into(), naming));
        for zone in 0..ZONES {
            let key = self.one_of(KEYS);
            // At this rate nothing drains during a trial, so time plays no part.
            let text = format!("limit_req_zone {key} zone=z{zone}:1m rate=1r/m;");
            lines.push(simple(text));
        }
        lines.push(simple("limit_conn_zone $binary_remote_addr zone=busy:1m;"));
        let settings = self.settings();
        let has_real_ip =
            |line: &Line| matches!(line, Line::Simple(text) if text.contains("real_ip"));
        if !settings.iter().any(has_real_ip) && self.happens(0.6) {
            lines.push(simple("set_real_ip_from 127.0.0.1;"));
            lines.push(simple("real_ip_header X-Forwarded-For;"));
        }
        lines.extend(settings);
        let mut names = Vec::from_iter(self.some_of(NAMES, 3).into_iter().map(Some));
        names.push(None);
        names.shuffle(&mut self.random);
        let mut has_a_default = [false; LISTENERS];
        for names in names {
            lines.push(self.server(names, &mut has_a_default));
        }
        lines
    }

    fn request(&mut self) -> Request {
        let mut headers = Vec::new();
        for (name, values) in HEADERS {
            if self.happens(0.8) {
                headers.push(format!("{name}: {}", self.one_of(values)));
            }
        }
        Request {
            listener: self.random.random_range(0..LISTENERS),
            line: format!("{} {} HTTP/1.0", self.one_of(METHODS), self.one_of(TARGETS)),
            headers,
        }
    }
}
