//! Takes a request through nginx's phases: the server's script, the search for a location, the
//! location's script, the limiter, and then whatever may redirect it and start them again.

use super::location::Found;
use super::request::Request;
use super::target::Target;
use super::text::Text;
use crate::gateway::nginx::config::{Block, Handling, Listener, NewStatus, Origin, Stop};
use crate::model::random::stable_hash;
use crate::trace::field::host::bare_host;

/// nginx gives these statuses to a request that it cannot read, before any limit. An application
/// may give them too.
const EARLY_STATUSES: [u16; 3] = [400, 413, 414];

/// What is known of the status with which a request ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    Exactly(u16),
    /// A file is sent, or a part of it, or word that it has not changed.
    File,
    Anything,
}

pub enum Phase<'a> {
    ServerScript,
    Search,
    Location(&'a Block),
    Answered(Answer),
}

/// The status with which nginx answers a request with this method at once, if it does.
fn turned_away_with(method: &[u8]) -> Option<u16> {
    let is_sound = |byte: &u8| byte.is_ascii_uppercase() || b"_-".contains(byte);
    match method {
        b"TRACE" | b"CONNECT" => Some(405),
        _ => (!method.iter().all(is_sound)).then_some(400),
    }
}

impl<'a> Request<'a> {
    pub fn walk(&mut self) -> Answer {
        let first = self.receive();
        let answer = self.walk_from(first);
        self.send_mirrors();
        answer
    }

    pub fn walk_from(&mut self, mut phase: Phase<'a>) -> Answer {
        loop {
            phase = match phase {
                Phase::ServerScript => self.run_server_script(),
                Phase::Search => self.search(),
                Phase::Location(block) => self.enter(block),
                Phase::Answered(answer) => return answer,
            };
        }
    }

    /// Reads the request line, and chooses the server.
    fn receive(&mut self) -> Phase<'a> {
        let configuration = self.configuration;
        let inputs = &configuration.inputs;
        let target = self.given(&inputs.target).map(Target::split);
        let host_in_target = target.as_ref().and_then(|target| target.host);
        self.host = host_in_target.or(self.given(&inputs.host)).map(bare_host);
        self.method = self.input_or(&inputs.method, "GET");
        self.find_peer();
        self.choose_server();
        let is_sound = match target {
            Some(target) => self.take_target(&target),
            None => {
                self.guess_target();
                !self.path.bytes.is_empty()
            }
        };
        let turned_away = turned_away_with(&self.method.bytes);
        // nginx has not yet seen the host when it finds the request line malformed.
        if !is_sound || turned_away == Some(400) {
            self.choose_a_default_server();
            return self.fail(400, &self.server.block.handling);
        }
        let early = self
            .logged_status()
            .filter(|status| EARLY_STATUSES.contains(status));
        let early = early.filter(|_| self.guesser.settle(&configuration.if_answered_early, 2) == 1);
        self.has_failed_early = early.is_some();
        if let Some(status) = turned_away.or(early) {
            return self.fail(status, &self.server.block.handling);
        }
        self.replace_address(&self.server.block.real_ip);
        if self.is_path_final {
            return self.meet_limits_of_an_origin();
        }
        Phase::ServerScript
    }

    /// Returns whether nginx can read the target.
    fn take_target(&mut self, target: &Target) -> bool {
        // The default server of the listener reads the path, or with TLS the one that is asked for.
        let servers = &self.configuration.servers.servers;
        let reader = |listener: &&Listener| {
            if listener.has_tls {
                self.server
            } else {
                &servers[listener.default_server()]
            }
        };
        let mut settings = self
            .listeners
            .iter()
            .map(|listener| reader(listener).merges_slashes);
        let mut merges_slashes = settings.next().unwrap_or(true);
        if settings.any(|other| other != merges_slashes) && target.has_doubled_slashes() {
            merges_slashes = self.guesser.settle(&self.configuration.if_slashes_merge, 2) == 0;
        }
        let Some(path) = target.path(merges_slashes) else {
            return false;
        };
        self.target = Text::known(target.as_sent);
        self.path = Text::known(path);
        self.query = Text::known(target.query);
        true
    }

    /// For a log that has only the path after all redirects, or no path at all.
    fn guess_target(&mut self) {
        let inputs = &self.configuration.inputs;
        let doubt = inputs.target.if_missing;
        self.query = Text::guessed("", doubt);
        let Some(logged) = self.given(&inputs.final_path) else {
            self.path = Text::guessed("/", doubt);
            self.target = self.path.clone();
            return;
        };
        self.target = Text::guessed(logged, doubt);
        match self.given(&inputs.final_target) {
            Some(target) => self.set_path_and_query(&Text::known(target)),
            None => self.path = Text::known(logged),
        }
        self.is_path_final = true;
        // An internal location answers a client's own request with 404.
        self.is_internal = self.logged_status() != Some(404)
            || self.guesser.settle(&self.configuration.if_led_inside, 2) == 1;
    }

    /// The request may have met limits in another location, which then gave it its logged path.
    fn meet_limits_of_an_origin(&mut self) -> Phase<'a> {
        let open = &self.configuration.if_redirected;
        if open.settled.is_some() {
            return Phase::ServerScript;
        }
        let origins = self.server.origins.iter();
        let origins =
            origins.filter(|origin| self.path.bytes.ends_with(origin.path_end.as_bytes()));
        let mut choices: Vec<Option<&Origin>> = origins.map(Some).chain([None]).collect();
        choices
            .sort_by_key(|choice| choice.map_or(1, |origin| if origin.is_usual { 0 } else { 2 }));
        let Some(origin) = choices[self.guesser.settle(open, choices.len())] else {
            return Phase::ServerScript;
        };
        // It had another path there, which a key may be made of.
        self.path.doubt = Some(open.doubt);
        self.meet(origin.limits);
        self.path.doubt = None;
        if origin.keeps_the_request {
            Phase::Answered(Answer::Anything)
        } else {
            Phase::ServerScript
        }
    }

    fn run_server_script(&mut self) -> Phase<'a> {
        let block = &self.server.block;
        match self.run_script(&block.script, &block.handling).stop {
            Stop::Stay | Stop::SearchAgain => Phase::Search,
            Stop::Fail(status) => self.fail(status, &block.handling),
            Stop::Send(status) => self.send(Answer::Exactly(status)),
        }
    }

    fn search(&mut self) -> Phase<'a> {
        let server = self.server;
        // A path that is not known may lead to any of the server's limits.
        if let Some(doubt) = self.path.doubt {
            let answer = |choice| (choice as u64, doubt);
            let question = stable_hash(b"location") ^ server.limits.len() as u64;
            let choice = self
                .guesser
                .choose(question, 1 + server.limits.len(), answer);
            if let Some(&limits) = choice.checked_sub(1).map(|index| &server.limits[index]) {
                self.meet(limits);
                return Phase::Answered(Answer::Anything);
            }
        }
        match server.block.find(&self.path.clone(), self) {
            Ok(Found::Final(block) | Found::Prefix(block) | Found::AddsSlash(block))
                if block.is_internal && !self.is_internal =>
            {
                self.fail(404, &block.handling)
            }
            Ok(Found::Final(block) | Found::Prefix(block)) => Phase::Location(block),
            Ok(Found::AddsSlash(block)) => self.fail(301, &block.handling),
            Err(_) => self.fail(500, &server.block.handling),
        }
    }

    fn enter(&mut self, block: &'a Block) -> Phase<'a> {
        let mut handling = &block.handling;
        let mut script = &block.script[..];
        // If no location matches, the server's own settings apply, but its script has run already.
        if std::ptr::eq(block, &self.server.block) {
            script = &[];
        }
        if let Some(others) = &block.other_methods
            && !self.has_one_of(&others.listed)
        {
            handling = &others.handling;
            script = &[];
        }
        let ran = self.run_script(script, handling);
        match ran.stop {
            Stop::Stay => {}
            Stop::SearchAgain => return self.after_a_change_of_path(Phase::Search),
            Stop::Fail(status) => return self.fail(status, ran.handling),
            Stop::Send(status) => return self.send(Answer::Exactly(status)),
        }
        if block
            .early_code
            .is_some_and(|code| self.guesser.settle(&code, 2) == 1)
        {
            return Phase::Answered(Answer::Anything);
        }
        self.replace_address(&block.real_ip);
        self.meet(block.limits);
        // The rest of the walk could only rule this way out, and there is no other if nothing has
        // been guessed.
        if self.has_met_all() && (self.met.applied.rates != 0 || self.guesser.guesses.is_empty()) {
            return Phase::Answered(Answer::Anything);
        }
        self.handle(ran.handling)
    }

    /// Whether the request has one of these methods.
    pub fn has_one_of(&mut self, methods: &[impl AsRef<str>]) -> bool {
        let is_listed = methods
            .iter()
            .any(|method| *method.as_ref().as_bytes() == *self.method.bytes);
        let Some(doubt) = self.method.doubt else {
            return is_listed;
        };
        let names: String = methods.iter().map(AsRef::as_ref).collect();
        self.guesser
            .is_so(stable_hash(names.as_bytes()), doubt, is_listed)
    }

    fn after_a_change_of_path(&mut self, next: Phase<'a>) -> Phase<'a> {
        if self.path_changes_left == 0 {
            return Phase::Answered(Answer::Exactly(500));
        }
        self.path_changes_left -= 1;
        self.is_internal = true;
        next
    }

    fn set_path_and_query(&mut self, target: &Text) {
        let end = target.bytes.len();
        let mark = memchr::memchr(b'?', &target.bytes);
        self.path = target.part(0..mark.unwrap_or(end));
        self.query = mark
            .map(|mark| target.part(mark + 1..end))
            .unwrap_or_default();
    }

    /// Redirects the request inside nginx, to a named location or to a path with its own query.
    pub fn redirect(&mut self, to: &Text, from: &'a Handling) -> Phase<'a> {
        if !to.bytes.starts_with(b"@") {
            self.set_path_and_query(to);
            return self.redirect_to_the_path();
        }
        match self.server.block.named(&to.bytes) {
            Some(block) if !self.path.bytes.is_empty() => {
                self.after_a_change_of_path(Phase::Location(block))
            }
            _ => match self.after_a_change_of_path(Phase::Search) {
                Phase::Search => self.fail(500, from),
                given_up => given_up,
            },
        }
    }

    pub fn redirect_to_the_path(&mut self) -> Phase<'a> {
        self.after_a_change_of_path(Phase::ServerScript)
    }

    /// Sends an answer. An `error_page` that led here gives it its status.
    pub fn send(&self, answer: Answer) -> Phase<'a> {
        Phase::Answered(self.error_status.map_or(answer, Answer::Exactly))
    }

    /// Ends the request with an error's status, unless an `error_page` takes it elsewhere.
    pub fn fail(&mut self, status: u16, handling: &'a Handling) -> Phase<'a> {
        self.error_status = Some(status);
        let ends = Phase::Answered(Answer::Exactly(status));
        if !self.takes_error_pages || handling.error_pages.is_empty() {
            return ends;
        }
        self.takes_error_pages = handling.has_recursive_error_pages;
        let Some(page) = handling.error_page(status) else {
            return ends;
        };
        match page.new_status {
            NewStatus::Same => {}
            NewStatus::OfThePage => self.error_status = None,
            NewStatus::Given(status) => self.error_status = Some(status),
        }
        let to = self.text(&page.to);
        match to.bytes.first() {
            Some(b'@') => {}
            Some(b'/') if *self.method.bytes == *b"HEAD" => {}
            Some(b'/') => self.method = Text::known("GET"),
            _ => {
                let is_a_redirect = |status: &u16| matches!(status, 301..=303 | 307 | 308);
                let given = self
                    .error_status
                    .filter(|_| page.new_status != NewStatus::Same);
                return Phase::Answered(Answer::Exactly(
                    given.filter(is_a_redirect).unwrap_or(302),
                ));
            }
        }
        self.redirect(&to, handling)
    }
}
