//! The client's address, which a proxy in front may stand in the way of.

use super::request::Request;
use super::text::Text;
use crate::gateway::nginx::config::RealIp;
use crate::trace::field::parse_address;
use crate::trace::field::proxies::{entries, forwarded};

/// Stands for the address of a proxy that the log does not name.
const UNKNOWN_PROXY: &str = "the proxy";

impl<'a> Request<'a> {
    /// A trace with no field for the address has its keys taken for addresses.
    pub fn find_peer(&mut self) {
        let inputs = &self.configuration.inputs;
        let logged = inputs
            .address
            .given(self.logged)
            .unwrap_or(self.logged.client);
        let peer = inputs.peer.given(self.logged);
        self.peer = match peer.filter(|peer| !peer.is_empty()) {
            Some(peer) => Text::known(peer),
            None if self.was_replaced(logged) => {
                self.met.has_a_shared_key = true;
                Text::known(UNKNOWN_PROXY)
            }
            None => Text::known(logged),
        };
        self.peer.holds_the_address = true;
        self.address = self.peer.clone();
        if self.configuration.real_ip.is_some() && peer.is_none() {
            self.peer.doubt = Some(inputs.peer.if_missing);
        }
    }

    /// Whether the configuration that wrote the log took this address from a header, as this one
    /// would not.
    fn was_replaced(&mut self, logged: &[u8]) -> bool {
        let configuration = self.configuration;
        if configuration.real_ip.is_some() || !self.logged.may_have_replaced_address {
            return false;
        }
        let open = &configuration.if_address_was_replaced;
        let header = self
            .given(&configuration.inputs.forwarded_for)
            .unwrap_or_default();
        let is_in_the_header =
            entries(header).any(|entry| parse_address(entry) == parse_address(logged));
        match open.settled {
            Some(answer) => answer == 1,
            None if !header.is_empty() && !is_in_the_header => false,
            None => self
                .guesser
                .is_so(open.question, open.doubt, is_in_the_header),
        }
    }

    /// Takes the client's address from a trusted proxy's header, once. A logged address that has
    /// been replaced already is either not trusted, or is found in the header again.
    pub fn replace_address(&mut self, real_ip: &'a RealIp) {
        let Some(input) = real_ip
            .header
            .as_ref()
            .filter(|_| !self.has_replaced_address)
        else {
            return;
        };
        // A client's kind tells only what the configuration's last settings make of it.
        if !self
            .configuration
            .real_ip
            .as_ref()
            .is_some_and(|last| last.is_the_same_as(real_ip))
        {
            self.is_personal.set(true);
        }
        let is_trusted = |address| real_ip.trusted.narrowest(address).is_some();
        let is_from_a_proxy = parse_address(&self.address.bytes).is_some_and(is_trusted)
            || real_ip.trusts_unix_sockets && self.address.bytes.starts_with(b"unix:");
        if !is_from_a_proxy {
            return;
        }
        let Some(header) = input.given(self.logged) else {
            self.address.doubt = Some(input.if_missing);
            return;
        };
        if let Some(address) = forwarded(header, real_ip.is_recursive, is_trusted) {
            self.address = Text::known(address.to_string());
            self.address.holds_the_address = true;
            self.has_replaced_address = true;
        }
    }
}
