//! `server`, and how nginx chooses one by port and host.

use foldhash::HashMap;

use super::location::Block;
use super::pattern::Pattern;
use super::reader::Reader;
use super::request::Request;
use super::script::Step;
use super::settings::Settings;
use super::syntax::Directive;
use crate::model::{Place, Result};

pub struct Server {
    /// The first of its names, which is `$server_name`.
    pub name: String,
    pub block: Block,
    /// Whether a request can reach a limiter in it.
    has_limits: bool,
    /// The doubt for a request that is taken to be for this server, but may be for another.
    if_guessed: usize,
}

/// Host names with a star at one end.
pub struct Wildcards<T> {
    /// `*.example.com` is kept as `.example.com`, and `www.*` as `www.`.
    by_part: HashMap<Vec<u8>, T>,
    /// The `example.com` that `.example.com` also stands for.
    bare: HashMap<Vec<u8>, T>,
}

impl<T> Default for Wildcards<T> {
    fn default() -> Self {
        Self {
            by_part: HashMap::default(),
            bare: HashMap::default(),
        }
    }
}

impl<T: Clone> Wildcards<T> {
    /// Returns false if the name is no wildcard. Of two that are the same, the first counts.
    pub fn add(&mut self, name: &str, value: T) -> bool {
        if let Some(bare) = name.strip_prefix('.') {
            self.bare.entry(bare.into()).or_insert(value.clone());
        }
        let part = name.trim_matches('*');
        let is_a_wildcard = part != name || name.starts_with('.');
        if is_a_wildcard {
            self.by_part.entry(part.into()).or_insert(value);
        }
        is_a_wildcard
    }

    /// The longest name that starts with a star wins, and then the longest that ends with one.
    pub fn find(&self, host: &[u8]) -> Option<&T> {
        let dots = || memchr::memchr_iter(b'.', host);
        let endings = dots().map(|dot| &host[dot..]);
        let mut parts = endings.chain(dots().rev().map(|dot| &host[..=dot]));
        self.bare
            .get(host)
            .or_else(|| parts.find_map(|part| self.by_part.get(part)))
    }
}

/// The servers that listen on one port, by their places in the configuration.
#[derive(Default)]
struct Listener {
    port: String,
    servers: Vec<usize>,
    default: Option<usize>,
    by_name: HashMap<Vec<u8>, usize>,
    wildcards: Wildcards<usize>,
    patterns: Vec<(Pattern, usize)>,
}

impl Listener {
    fn named(&self, host: &[u8], request: &mut Request) -> Option<usize> {
        let plain = self.by_name.get(host).or_else(|| self.wildcards.find(host));
        plain.copied().or_else(|| {
            let mut patterns = self.patterns.iter().filter(|_| !host.is_empty());
            patterns.find_map(|(pattern, server)| request.matches(pattern, host).then_some(*server))
        })
    }

    fn default_server(&self) -> usize {
        self.default.unwrap_or(self.servers[0])
    }
}

#[derive(Default)]
pub struct Servers {
    servers: Vec<Server>,
    listeners: Vec<Listener>,
}

fn port_of(address: &str) -> &str {
    let port = address
        .rsplit(':')
        .next()
        .filter(|port| port.parse::<u16>().is_ok());
    port.unwrap_or(if address.starts_with("unix:") {
        address
    } else {
        "80"
    })
}

impl Reader<'_> {
    pub fn add_server(
        &mut self,
        all: &mut Servers,
        directives: &[Directive],
        place: &Place,
        outer: &Settings,
    ) -> Result<()> {
        let named = |name: &'static str| {
            directives
                .iter()
                .filter(move |directive| directive.name == name)
        };
        let names: Vec<(&String, &Place)> = named("server_name")
            .flat_map(|directive| {
                directive
                    .arguments
                    .iter()
                    .map(|name| (name, &directive.place))
            })
            .collect();
        let mut ports: Vec<(&str, bool)> = named("listen")
            .filter_map(|listen| {
                let is_default = listen
                    .arguments
                    .iter()
                    .any(|word| word == "default_server" || word == "default");
                Some((port_of(listen.arguments.first()?), is_default))
            })
            .collect();
        ports.extend(ports.is_empty().then_some(("80", false)));

        let index = all.servers.len();
        for (port, is_default) in ports {
            if !all.listeners.iter().any(|known| known.port == port) {
                all.listeners.push(Listener {
                    port: port.into(),
                    ..Listener::default()
                });
            }
            let listener = all
                .listeners
                .iter_mut()
                .find(|known| known.port == port)
                .expect("it was added");
            listener.servers.push(index);
            listener.default = listener.default.or(is_default.then_some(index));
            for &(name, place) in &names {
                let lower_case = name.to_ascii_lowercase();
                if let Some(expression) = name.strip_prefix('~') {
                    listener
                        .patterns
                        .push((self.pattern(expression, lower_case != *name, place), index));
                } else if !listener.wildcards.add(&lower_case, index) {
                    listener.by_name.entry(lower_case.into()).or_insert(index);
                }
            }
            if names.is_empty() {
                listener.by_name.entry(Vec::new()).or_insert(index);
            }
        }
        let block = self.block(directives, outer)?;
        let only_returns = block
            .script
            .iter()
            .any(|step| matches!(step, Step::Return(_)));
        let guess = "the trace lacks the host or the port that would tell which server took a \
                     request, so it is taken to be this one. Log them, or give --assume host=NAME \
                     --assume server_port=PORT";
        all.servers.push(Server {
            name: names.first().map_or(String::new(), |(name, _)| {
                name.trim_start_matches('.').to_ascii_lowercase()
            }),
            has_limits: !only_returns
                && block.any(&|block| !self.routes[block.route].uses.is_empty()),
            if_guessed: self.doubt(place, guess.into(), false),
            block,
        });
        Ok(())
    }
}

impl Servers {
    /// Where the trace leaves a choice, the first server that has limits is taken, with a doubt.
    pub fn choose(&self, port: Option<&[u8]>, request: &mut Request) -> &Server {
        let is_the_port = |listener: &&Listener| Some(listener.port.as_bytes()) == port;
        let listeners = match self.listeners.iter().find(is_the_port) {
            Some(listener) => std::slice::from_ref(listener),
            None => &self.listeners,
        };
        let mut possible: Vec<usize> = match request.host() {
            Some(host) => listeners
                .iter()
                .filter_map(|listener| listener.named(&host, request))
                .collect(),
            None => listeners
                .iter()
                .flat_map(|listener| listener.servers.clone())
                .collect(),
        };
        if possible.is_empty() {
            possible.extend(listeners.iter().map(Listener::default_server));
        }
        let with_limits = possible
            .iter()
            .find(|&&server| self.servers[server].has_limits);
        let chosen = *with_limits.unwrap_or(&possible[0]);
        if with_limits.is_some() && possible.iter().any(|&other| other != chosen) {
            request.doubts.push(self.servers[chosen].if_guessed);
        }
        &self.servers[chosen]
    }
}
