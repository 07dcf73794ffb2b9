//! One request on its way through the configuration, and the values of its variables.

use std::net::{IpAddr, Ipv4Addr};

use super::target::{Target, bare_host, value_in};
use crate::gateway::nginx::config::{
    Configuration, Geo, Input, Map, Pattern, Piece, Source, Template, VariableId,
};
use crate::trace::field::parse_address;

/// nginx takes no key that is longer, and a map that uses its own value must not fill the memory.
const LONGEST_TEXT: usize = 65_536;

pub struct Request<'c, 'a> {
    configuration: &'c Configuration,
    field: &'c dyn Fn(usize) -> Option<&'a [u8]>,
    client: &'a [u8],
    /// The target as the client sent it, or `None` if the trace has no targets.
    as_sent: Option<&'c [u8]>,
    host_in_target: Option<&'c [u8]>,
    /// The path and the query, which a rewrite may change.
    pub path: Vec<u8>,
    pub query: Vec<u8>,
    pub server_name: &'c str,
    /// nginx works a variable out once, so a later rewrite does not change a map's value.
    pub values: Vec<Option<Vec<u8>>>,
    groups: Vec<Vec<u8>>,
    pub doubts: Vec<usize>,
}

impl<'c, 'a: 'c> Request<'c, 'a> {
    /// Returns `None` for a request that nginx refuses as malformed.
    pub fn new(
        configuration: &'c Configuration,
        field: &'c dyn Fn(usize) -> Option<&'a [u8]>,
        client: &'a [u8],
    ) -> Option<Self> {
        let mut request = Self {
            configuration,
            field,
            client,
            as_sent: None,
            host_in_target: None,
            path: b"/".into(),
            query: Vec::new(),
            server_name: "",
            values: vec![None; configuration.sources.len()],
            groups: Vec::new(),
            doubts: Vec::new(),
        };
        if let Some(text) = request.given(&configuration.target) {
            let target = Target::read(text, configuration.merges_slashes)?;
            let doubles_a_slash = |_: &usize| memchr::memmem::find(target.as_sent, b"//").is_some();
            request
                .doubts
                .extend(configuration.if_slashes_double.filter(doubles_a_slash));
            request.as_sent = Some(target.as_sent);
            request.host_in_target = target.host;
            request.path = target.path;
            request.query = target.query.into();
        }
        Some(request)
    }

    /// The input's value, or `None` if the trace lacks it and the user has assumed none.
    pub fn given(&self, input: &'c Input) -> Option<&'c [u8]> {
        let logged = input.fields.iter().find_map(|&field| (self.field)(field));
        logged.or(input.assumed.as_ref().map(String::as_bytes))
    }

    pub fn input(&mut self, input: &'c Input) -> &'c [u8] {
        let value = self.given(input);
        match value {
            None => self.doubts.push(input.if_missing),
            Some(b"-") => self.doubts.push(input.if_a_dash),
            Some(_) => {}
        }
        value.unwrap_or_default()
    }

    /// Call this before the path or the query decides anything.
    pub fn use_target(&mut self) {
        if self.as_sent.is_none() {
            self.doubts.push(self.configuration.target.if_missing);
        }
    }

    pub fn host(&self) -> Option<Vec<u8>> {
        self.host_in_target
            .or(self.given(&self.configuration.host))
            .map(bare_host)
    }

    /// The client's address. A trace with no address field may have addresses as its keys.
    pub fn address(&mut self) -> &'c [u8] {
        let input = &self.configuration.address;
        let given = self.given(input);
        if given.is_none() && parse_address(self.client).is_none() {
            self.doubts.push(input.if_missing);
        }
        given.unwrap_or(self.client)
    }

    fn packed_address(&mut self) -> Vec<u8> {
        let text = self.address();
        match parse_address(text) {
            Some(IpAddr::V4(v4)) => v4.octets().into(),
            Some(IpAddr::V6(v6)) => v6.octets().into(),
            None => text.into(),
        }
    }

    /// Writes a packed address in the key as text, so that a report can show it.
    pub fn spell_out_address(&mut self, key: &mut Vec<u8>) {
        let doubts = self.doubts.len();
        let (packed, text) = (self.packed_address(), self.address());
        self.doubts.truncate(doubts);
        if let Some(at) = memchr::memmem::find(key, &packed) {
            key.splice(at..at + packed.len(), text.iter().copied());
        }
    }

    pub fn text(&mut self, template: &Template) -> Vec<u8> {
        let mut text = Vec::new();
        for piece in &template.0 {
            match piece {
                Piece::Text(plain) => text.extend(plain.as_bytes()),
                Piece::Group(number) => text.extend(self.groups.get(*number).into_iter().flatten()),
                Piece::Variable(variable) => text.extend(self.value(*variable)),
            }
        }
        text.truncate(LONGEST_TEXT);
        text
    }

    fn value(&mut self, variable: VariableId) -> Vec<u8> {
        if let Some(known) = &self.values[variable] {
            return known.clone();
        }
        let source = &self.configuration.sources[variable];
        if matches!(
            source,
            Source::RequestUri | Source::Uri | Source::Arguments | Source::HasArguments
        ) {
            self.use_target();
        }
        match source {
            Source::Map(map) => self.remembered(variable, |request| request.map_value(map)),
            Source::Geo(geo) => self.remembered(variable, |request| request.geo_value(geo)),
            Source::Assigned => Vec::new(),
            Source::Alias(template) => self.text(template),
            Source::Input(input) => self.input(input).into(),
            Source::PackedAddress => self.packed_address(),
            Source::Address => self.address().into(),
            Source::Host => match self.host() {
                Some(host) if !host.is_empty() => host,
                host => {
                    if host.is_none() {
                        self.doubts.push(self.configuration.host.if_missing);
                    }
                    self.server_name.into()
                }
            },
            Source::RequestUri => self.as_sent.unwrap_or(b"/").into(),
            Source::Uri => self.path.clone(),
            Source::Arguments => self.query.clone(),
            Source::HasArguments => if self.query.is_empty() { "" } else { "?" }.into(),
            Source::Argument(name, own) => match self.given(own) {
                Some(logged) if self.query.is_empty() => logged.into(),
                _ => {
                    self.use_target();
                    value_in(&self.query, b'&', name).into()
                }
            },
            Source::Cookie(name, own, header) => match (self.given(own), self.given(header)) {
                (None, Some(cookies)) => value_in(cookies, b';', name).into(),
                _ => self.input(own).into(),
            },
            Source::ServerName => self.server_name.into(),
        }
    }

    fn map_value(&mut self, map: &Map) -> Vec<u8> {
        let source = self.text(&map.source);
        let lower_case = source.to_ascii_lowercase();
        let plain = map
            .by_text
            .get(&lower_case)
            .or_else(|| map.wildcards.find(&lower_case));
        let chosen = plain.or_else(|| {
            let mut patterns = map.patterns.iter().filter(|_| !source.is_empty());
            patterns.find_map(|(pattern, value)| self.matches(pattern, &source).then_some(value))
        });
        self.text(chosen.unwrap_or(&map.default))
    }

    fn geo_value(&mut self, geo: &Geo) -> Vec<u8> {
        self.doubts.extend(geo.doubt);
        // nginx reads any text that is not an address as 255.255.255.255.
        let address = parse_address(&self.text(&geo.source)).unwrap_or(Ipv4Addr::BROADCAST.into());
        let in_a_network = geo.networks.narrowest(address);
        let holds_it = |(first, last, _): &&(Ipv4Addr, Ipv4Addr, String)| {
            (IpAddr::from(*first)..=IpAddr::from(*last)).contains(&address)
        };
        let value = in_a_network.or_else(|| Some(&geo.ranges.iter().rfind(holds_it)?.2));
        value.unwrap_or(&geo.default).clone().into()
    }

    /// The variable is empty while it is being worked out, which ends any circle of maps.
    fn remembered(
        &mut self,
        variable: VariableId,
        work_out: impl FnOnce(&mut Self) -> Vec<u8>,
    ) -> Vec<u8> {
        self.values[variable] = Some(Vec::new());
        let value = work_out(self);
        self.values[variable] = Some(value.clone());
        value
    }

    /// Tries the pattern. A match replaces the numbered groups, and sets the named ones.
    pub fn matches(&mut self, pattern: &Pattern, text: &[u8]) -> bool {
        let Ok(Some(groups)) = pattern.regex.captures(text) else {
            return false;
        };
        self.groups = (0..groups.len())
            .map(|group| {
                groups
                    .get(group)
                    .map_or(Vec::new(), |group| group.as_bytes().into())
            })
            .collect();
        for &(group, variable) in &pattern.named_groups {
            self.values[variable] = Some(self.groups[group].clone());
        }
        true
    }
}
