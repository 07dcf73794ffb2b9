//! Works out the values of a request's variables.

use super::request::Request;
use super::target::value_in;
use super::text::Text;
use crate::gateway::nginx::config::{
    Geo, Input, Listener, Map, Pattern, Piece, Source, Template, VariableId,
};
use crate::model::random::stable_hash;
use crate::trace::field::parse_address;
use crate::trace::field::proxies::forwarded;

/// Where the source of a map or a geo is not known, no more than this many of its values are tried.
const MOST_VALUES_TRIED: usize = 8;

/// PCRE gave up on an expression, and nginx answers 500.
pub struct TooMuchWork;

impl<'a> Request<'a> {
    /// The text of a template, for a caller that will test it or take it apart.
    pub fn text(&mut self, template: &Template) -> Text {
        let text = self.text_to_pass_on(template);
        if text.holds_the_address {
            self.is_personal.set(true);
        }
        text
    }

    pub fn text_to_pass_on(&mut self, template: &Template) -> Text {
        let mut text = Text::default();
        for piece in &template.0 {
            match piece {
                Piece::Text(plain) => text.bytes.extend_from_slice(plain.as_bytes()),
                Piece::Group(number) => self
                    .groups
                    .get(*number)
                    .into_iter()
                    .for_each(|group| text.append(group)),
                Piece::Variable(variable) => text.append(&self.value(*variable)),
            }
        }
        text
    }

    /// nginx works most variables out once, so a later rewrite does not change a map's value. The
    /// variable is empty while it is being worked out, which ends any circle of maps.
    fn value(&mut self, variable: VariableId) -> Text {
        if let Some(known) = &self.values[variable] {
            return known.clone();
        }
        let source = &self.configuration.sources[variable];
        self.values[variable] = Some(Text::default());
        let value = self.work_out(source);
        let is_kept = match source {
            Source::Map(map) => !map.is_volatile,
            Source::Geo(_) | Source::Address | Source::PackedAddress => true,
            _ => false,
        };
        self.values[variable] = is_kept.then(|| value.clone());
        value
    }

    fn work_out(&mut self, source: &'a Source) -> Text {
        let inputs = &self.configuration.inputs;
        let query = &self.query;
        match source {
            Source::Map(map) => self.map_value(map),
            Source::Geo(geo) => self.geo_value(geo),
            Source::Assigned => Text::default(),
            Source::Alias(template) => self.text_to_pass_on(template),
            Source::Input(input) => self.input_or(input, ""),
            Source::Late(value) => Text::known(*value),
            Source::Status => Text::known(format!("{:03}", self.error_status.unwrap_or(0))),
            Source::PackedAddress => match parse_address(&self.address.bytes) {
                Some(address) => Text::packed(address, self.address.doubt),
                None => self.address.clone(),
            },
            Source::Address => self.address.clone(),
            Source::Peer => self.peer.clone(),
            Source::Method => self.method.clone(),
            Source::Host => match &self.host {
                Some(host) if !host.is_empty() => Text::known(&host[..]),
                Some(_) => Text::known(&*self.server.name),
                None => Text::guessed(&*self.server.name, inputs.host.if_missing),
            },
            Source::RequestUri => self.target.clone(),
            Source::Uri => self.path.clone(),
            Source::Arguments => query.clone(),
            Source::HasArguments => {
                Text::in_doubt(if query.bytes.is_empty() { "" } else { "?" }, query.doubt)
            }
            Source::Argument(name, own) => match self.given(own) {
                Some(logged) if !self.target.bytes.contains(&b'?') && query.bytes.is_empty() => {
                    Text::known(logged)
                }
                _ => Text::in_doubt(value_in(&query.bytes, b'&', name), query.doubt),
            },
            Source::Cookie(name, own, header) => match (self.given(own), self.given(header)) {
                (None, Some(cookies)) => Text::known(value_in(cookies, b';', name)),
                _ => self.input_or(own, ""),
            },
            Source::Protocol(own, line) => match self
                .given(line)
                .and_then(|line| line.split(|&byte| byte == b' ').nth(2))
            {
                Some(protocol) => Text::known(protocol),
                None => self.input_or(own, "HTTP/1.1"),
            },
            Source::RequestLine(parts, line) => match self.given(line) {
                Some(line) if line.contains(&b' ') => Text::known(line),
                _ => self.text(parts),
            },
            Source::ServerName => Text::known(&*self.server.name),
            Source::ServerAddress => self.of_the_listener(&inputs.server_address, |listener| {
                let address = listener.address.filter(|address| !address.is_unspecified());
                address.map(|address| address.to_string())
            }),
            Source::Port => {
                self.of_the_listener(&inputs.port, |listener| Some(listener.port.clone()))
            }
            Source::Scheme => self.scheme(),
            Source::Https => {
                let scheme = self.scheme();
                Text::in_doubt(
                    if *scheme.bytes == *b"https" { "on" } else { "" },
                    scheme.doubt,
                )
            }
        }
    }

    fn scheme(&self) -> Text {
        self.of_the_listener(&self.configuration.inputs.scheme, |listener| {
            Some(listener.scheme().into())
        })
    }

    /// A value that the log lacks is known anyway if all the possible listeners have the same.
    fn of_the_listener(
        &self,
        input: &'a Input,
        value: impl Fn(&Listener) -> Option<String>,
    ) -> Text {
        if let Some(given) = self.given(input) {
            return Text::known(given);
        }
        let first = value(self.listeners[0]);
        let is_known = first.is_some()
            && self
                .listeners
                .iter()
                .all(|listener| value(listener) == first);
        Text::in_doubt(
            first.unwrap_or_else(|| "this machine".into()),
            (!is_known).then_some(input.if_missing),
        )
    }

    /// Chooses among a table's values. `found` is the one for its source, which may be a guess.
    fn entry(
        &mut self,
        found: usize,
        source: &Text,
        question: u64,
        hashes: impl Iterator<Item = u64>,
    ) -> usize {
        let Some(doubt) = source.doubt else {
            return found;
        };
        let mut values: Vec<(usize, u64)> = hashes.enumerate().collect();
        values[..=found].rotate_right(1);
        let count = values.len().min(MOST_VALUES_TRIED);
        values[self
            .guesser
            .choose(question, count, |choice| (values[choice].1, doubt))]
        .0
    }

    fn map_value(&mut self, map: &Map) -> Text {
        let mut source = self.text(&map.source);
        if map.has_host_names && source.bytes.ends_with(b".") {
            source.bytes.pop();
        }
        let lower_case = source.bytes.to_ascii_lowercase();
        let plain = map
            .by_text
            .get(&lower_case)
            .or_else(|| map.wildcards.find(&lower_case));
        let mut found = plain.copied();
        for (pattern, value) in map
            .patterns
            .iter()
            .filter(|_| plain.is_none() && !source.bytes.is_empty())
        {
            match self.matches(pattern, &source) {
                Ok(false) => continue,
                Ok(true) => found = Some(*value),
                Err(TooMuchWork) => {}
            }
            break;
        }
        let found = found.unwrap_or(map.default);
        let chosen = self.entry(
            found,
            &source,
            map.question,
            map.values.iter().map(|&(hash, _)| hash),
        );
        if chosen != found {
            map.patterns
                .iter()
                .for_each(|(pattern, _)| self.guess_groups(pattern, source.doubt));
        }
        self.text_to_pass_on(&map.values[chosen].1)
    }

    fn geo_value(&mut self, geo: &Geo) -> Text {
        let mut source = match &geo.source {
            Some(template) => self.text(template),
            None => self.address.clone(),
        };
        let mut address = parse_address(&source.bytes);
        let is_a_proxy = |address| geo.proxies.narrowest(address).is_some();
        if !geo.proxies.is_empty() {
            self.is_personal.set(true);
        }
        if address.is_some_and(is_a_proxy) {
            let header = self.input_or(&self.configuration.inputs.forwarded_for, "");
            source.doubt = source.doubt.or(header.doubt);
            address = forwarded(&header.bytes, geo.has_recursive_proxies, is_a_proxy).or(address);
        }
        let hashes = geo.values.iter().map(|value| stable_hash(value.as_bytes()));
        let chosen = self.entry(geo.value_for(address), &source, geo.question, hashes);
        Text::known(&*geo.values[chosen])
    }

    /// Tries the pattern. A match replaces the numbered groups, and sets the named ones.
    pub fn matches(&mut self, pattern: &Pattern, text: &Text) -> Result<bool, TooMuchWork> {
        let regex = &pattern.regex;
        if !regex.is_match(&text.bytes).map_err(|_| TooMuchWork)? {
            return Ok(false);
        }
        self.groups.clear();
        if regex.captures_len() > 1 {
            let mut places = regex.capture_locations();
            regex
                .captures_read(&mut places, &text.bytes)
                .map_err(|_| TooMuchWork)?;
            let group = |number| places.get(number).map_or(0..0, |(start, end)| start..end);
            self.groups = (0..places.len())
                .map(|number| text.part(group(number)))
                .collect();
        }
        self.set_named_groups(pattern);
        Ok(true)
    }

    /// Gives the groups values for a match that is only guessed.
    pub fn guess_groups(&mut self, pattern: &Pattern, doubt: Option<usize>) {
        self.groups = vec![Text::in_doubt("", doubt); pattern.regex.captures_len()];
        self.set_named_groups(pattern);
    }

    fn set_named_groups(&mut self, pattern: &Pattern) {
        for &(group, variable) in &pattern.named_groups {
            self.values[variable] = Some(self.groups[group].clone());
        }
    }
}
