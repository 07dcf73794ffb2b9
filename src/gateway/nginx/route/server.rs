//! How nginx chooses a server: by address and port, and then by name.

use std::net::IpAddr;

use super::request::Request;
use super::text::Text;
use crate::gateway::nginx::config::{Listener, Server};
use crate::model::random::stable_hash;
use crate::trace::field::parse_address;

/// Keeps the items that fit, unless none does. The log may be that of another version of the
/// configuration.
fn narrow<T>(items: &mut Vec<T>, fits: impl Fn(&T) -> bool) {
    if items.iter().any(&fits) {
        items.retain(fits);
    }
}

impl<'a> Request<'a> {
    /// Chooses among the servers that the log leaves possible. The likeliest has the host as its
    /// name, and limits rates.
    pub fn choose_server(&mut self) {
        let servers = &self.configuration.servers;
        if let ([_], [listener]) = (&servers.servers[..], &servers.listeners[..])
            && listener.patterns.is_empty()
        {
            self.listeners = vec![listener];
            return;
        }
        let mut reached = self.possible_servers();
        if let Some(name) = self.given(&self.configuration.inputs.server_name) {
            narrow(&mut reached, |&(server, _)| {
                servers.servers[server].name.as_bytes() == name
            });
        }
        let mut possible: Vec<usize> = reached.iter().map(|&(server, _)| server).collect();
        let limits_rates = |server: &Server| server.limits.iter().any(|limits| limits.rates != 0);
        let is_named = |server: usize| {
            let mut listeners = reached.iter().map(|&(_, listener)| listener);
            let host = self.host.as_deref();
            listeners.any(|listener| host.and_then(|host| listener.named(host)) == Some(server))
        };
        possible.sort_by_cached_key(|&server| {
            (
                !is_named(server),
                !limits_rates(&servers.servers[server]),
                server,
            )
        });
        possible.dedup();
        let answer = |choice: usize| {
            let server = &servers.servers[possible[choice]];
            (server.identity, server.if_guessed)
        };
        let chosen = possible[self
            .guesser
            .choose(stable_hash(b"server"), possible.len(), answer)];
        self.is_named_by_the_host = is_named(chosen);
        self.server = &servers.servers[chosen];
        reached.retain(|&(server, _)| server == chosen);
        self.listeners = reached.into_iter().map(|(_, listener)| listener).collect();
        self.set_groups_of_the_name(chosen);
    }

    /// Moves the request to the default server of a listener by which it may have come.
    pub fn choose_a_default_server(&mut self) {
        let servers = &self.configuration.servers.servers;
        let mut defaults = Vec::from_iter(
            self.listeners
                .iter()
                .map(|listener| listener.default_server()),
        );
        defaults.dedup();
        let answer = |choice: usize| {
            let server = &servers[defaults[choice]];
            (server.identity, server.if_guessed)
        };
        let choice = self
            .guesser
            .choose(stable_hash(b"default server"), defaults.len(), answer);
        self.server = &servers[defaults[choice]];
    }

    fn possible_listeners(&self) -> Vec<&'a Listener> {
        let configuration = self.configuration;
        let mut listeners: Vec<&Listener> = configuration.servers.listeners.iter().collect();
        if let Some(port) = self.given(&configuration.inputs.port) {
            narrow(&mut listeners, |listener| listener.port.as_bytes() == port);
        }
        if let Some(scheme) = self.given(&configuration.inputs.scheme) {
            narrow(&mut listeners, |listener| {
                listener.scheme().as_bytes() == scheme
            });
        }
        if let Some(address) = self
            .given(&configuration.inputs.server_address)
            .and_then(parse_address)
        {
            // On each port, a listener on the address itself beats one on every address.
            let exact = |listener: &&Listener| listener.address == Some(address);
            let exact_ports: Vec<&str> = listeners
                .iter()
                .copied()
                .filter(exact)
                .map(|listener| &*listener.port)
                .collect();
            narrow(&mut listeners, |listener| {
                let is_for_all =
                    |own: IpAddr| own.is_unspecified() && own.is_ipv4() == address.is_ipv4();
                exact(listener)
                    || listener.address.is_some_and(is_for_all)
                        && !exact_ports.contains(&&*listener.port)
            });
        }
        // Another machine cannot reach a loopback address, unless a proxy on this one passes it on.
        let is_from_elsewhere =
            parse_address(&self.peer.bytes).is_some_and(|peer| !peer.is_loopback());
        if is_from_elsewhere && !self.logged.may_have_replaced_address {
            narrow(&mut listeners, |listener| {
                !listener
                    .address
                    .is_some_and(|address| address.is_loopback())
            });
        }
        listeners
    }

    /// Each server that the request may have reached, with the listener by which.
    fn possible_servers(&self) -> Vec<(usize, &'a Listener)> {
        let listeners = self.possible_listeners();
        let Some(host) = &self.host else {
            let all = |listener: &'a Listener| {
                listener
                    .servers
                    .iter()
                    .map(move |&server| (server, listener))
            };
            return listeners.into_iter().flat_map(all).collect();
        };
        let reached = |listener: &'a Listener| {
            (
                listener.named(host).unwrap_or(listener.default_server()),
                listener,
            )
        };
        listeners.into_iter().map(reached).collect()
    }

    /// A name that is a regular expression sets its groups.
    fn set_groups_of_the_name(&mut self, server: usize) {
        let listener = self.listeners[0];
        let mut patterns = listener.patterns.iter().filter(|&&(_, own)| own == server);
        match self.host.clone() {
            Some(host) if listener.plainly_named(&host).is_none() => {
                let host = Text::known(host);
                patterns.any(|(pattern, _)| self.matches(pattern, &host).unwrap_or(false));
            }
            Some(_) => {}
            None => {
                let doubt = Some(self.configuration.inputs.host.if_missing);
                patterns.for_each(|(pattern, _)| self.guess_groups(pattern, doubt));
            }
        }
    }
}

impl Listener {
    fn plainly_named(&self, host: &[u8]) -> Option<usize> {
        self.by_name
            .get(host)
            .or_else(|| self.wildcards.find(host))
            .copied()
    }

    fn named(&self, host: &[u8]) -> Option<usize> {
        self.plainly_named(host).or_else(|| {
            let mut patterns = self.patterns.iter().filter(|_| !host.is_empty());
            let found = patterns.find(|(pattern, _)| pattern.regex.is_match(host).unwrap_or(false));
            found.map(|&(_, server)| server)
        })
    }
}
