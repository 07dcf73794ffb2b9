//! One request on its way through the configuration.

use std::cell::Cell;

use super::guesser::Guesser;
use super::limiter::Met;
use super::text::Text;
use crate::gateway::nginx::config::{Configuration, Input, Listener, Server};
use crate::trace::extras::Logged;

/// nginx gives up when it would change a request's path for the eleventh time.
const MOST_PATH_CHANGES: u8 = 10;

pub struct Request<'a> {
    pub configuration: &'a Configuration,
    pub logged: &'a Logged<'a>,
    pub guesser: Guesser,
    pub server: &'a Server,
    pub is_named_by_the_host: bool,
    /// The listeners by which the request may have reached that server.
    pub listeners: Vec<&'a Listener>,
    /// The host in lower case and with no port, if the log has it.
    pub host: Option<Vec<u8>>,
    /// The target as the client sent it.
    pub target: Text,
    /// The path, the query and the method, which a redirect may change.
    pub path: Text,
    pub query: Text,
    pub method: Text,
    /// Whether the path is the one after all redirects, which must not be rewritten again.
    pub is_path_final: bool,
    /// Whether a rewrite or a redirect has let the request into internal locations.
    pub is_internal: bool,
    pub path_changes_left: u8,
    pub is_a_subrequest: bool,
    /// The path and the query of each copy that `mirror` is yet to send.
    pub mirrors: Vec<(&'a str, Text)>,
    /// Whether the request is guessed to have been answered before it was read in full.
    pub has_failed_early: bool,
    /// Whether a check that the log does not show may have answered 401 or 403.
    pub may_be_unauthorised: bool,
    /// The address that connected, and the client's, which a trusted proxy can replace.
    pub peer: Text,
    pub address: Text,
    pub has_replaced_address: bool,
    /// The values that nginx has worked out, and so keeps, by their variables' numbers.
    pub values: Vec<Option<Text>>,
    /// The groups of the last regular expression.
    pub groups: Vec<Text>,
    /// The status that an `error_page` keeps for the answer.
    pub error_status: Option<u16>,
    pub takes_error_pages: bool,
    pub met: Met,
    /// Whether the walk has used more of the client's address than its likeness tells.
    pub is_personal: Cell<bool>,
}

impl<'a> Request<'a> {
    pub fn new(configuration: &'a Configuration, logged: &'a Logged<'a>, guesser: Guesser) -> Self {
        Self {
            configuration,
            logged,
            guesser,
            server: &configuration.servers.servers[0],
            is_named_by_the_host: false,
            listeners: Vec::new(),
            host: None,
            target: Text::default(),
            path: Text::default(),
            query: Text::default(),
            method: Text::default(),
            is_path_final: false,
            is_internal: false,
            path_changes_left: MOST_PATH_CHANGES,
            is_a_subrequest: false,
            mirrors: Vec::new(),
            has_failed_early: false,
            may_be_unauthorised: false,
            peer: Text::default(),
            address: Text::default(),
            has_replaced_address: false,
            values: vec![None; configuration.sources.len()],
            groups: Vec::new(),
            error_status: None,
            takes_error_pages: true,
            met: Met::default(),
            is_personal: Cell::new(false),
        }
    }

    /// The input's value, or `None` if the trace lacks it and the user has assumed none.
    pub fn given(&self, input: &'a Input) -> Option<&'a [u8]> {
        let is_personal = |&field: &usize| {
            self.logged.fields[field].is_some() && self.configuration.is_personal(field)
        };
        if input.fields.iter().any(is_personal) {
            self.is_personal.set(true);
        }
        input.given(self.logged)
    }

    /// The input's value, with `guess` in its place if it is not given.
    pub fn input_or(&mut self, input: &'a Input, guess: &str) -> Text {
        match self.given(input) {
            None => Text::guessed(guess, input.if_missing),
            Some(b"-") if self.guesser.settle(&input.if_a_dash, 2) == 1 => Text::default(),
            Some(value) => Text::known(value),
        }
    }

    pub fn logged_status(&self) -> Option<u16> {
        let status = self.given(&self.configuration.inputs.status)?;
        str::from_utf8(status)
            .ok()?
            .parse()
            .ok()
            .filter(|&status| status >= 100)
    }

    /// The result of a test on this text. If the text is a guess, the result may be the other.
    pub fn tested(&mut self, result: bool, doubt: Option<usize>, question: u64) -> bool {
        doubt.map_or(result, |doubt| self.guesser.is_so(question, doubt, result))
    }
}
