//! How nginx chooses a server by port and host.

use super::request::Request;
use crate::gateway::nginx::config::{Listener, Server, Servers};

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

impl Servers {
    /// If several servers could have taken the request, this assumes the first one that has limits,
    /// and raises a doubt.
    pub(super) fn choose(&self, port: Option<&[u8]>, request: &mut Request) -> &Server {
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
