//! Says which clients are of one kind, so that a request's walk is made once for them all.
//!
//! Most configurations use a client's address only as a key, and in `geo`. Requests that differ in
//! nothing else are then alike. A walk that looks at the address in any other way says so, and its
//! result is not remembered.

use super::guesser::Guesser;
use super::request::Request;
use crate::gateway::nginx::config::{Configuration, Source};
use crate::trace::extras::Logged;
use crate::trace::field::parse_address;

impl Configuration {
    /// Whether the field holds the client's address, or a proxy's word on it.
    #[inline]
    pub fn is_personal(&self, field: usize) -> bool {
        let inputs = &self.inputs;
        let header = self.real_ip.iter().flat_map(|real_ip| &real_ip.header);
        [&inputs.address, &inputs.peer, &inputs.forwarded_for]
            .into_iter()
            .chain(header)
            .any(|input| input.fields.contains(&field))
    }

    /// The request once any trusted proxy has been looked past.
    pub(super) fn with_its_address<'a>(&'a self, logged: &'a Logged) -> Request<'a> {
        let mut request = Request::new(self, logged, Guesser::default());
        request.find_peer();
        if let Some(real_ip) = &self.real_ip {
            request.replace_address(real_ip);
        }
        request
    }

    /// Returns `None` if the client may be like no other.
    pub(super) fn kind_of(&self, logged: &Logged) -> Option<Vec<u8>> {
        let request = self.with_its_address(logged);
        let is_the_peer_a_guess = self.real_ip.is_none() && logged.may_have_replaced_address;
        if is_the_peer_a_guess || *request.address.bytes != *logged.client {
            return None;
        }
        let mut kind = Vec::with_capacity(32);
        kind.push(request.has_replaced_address.into());
        kind.push(request.address.doubt.is_some().into());
        self.describe_address(&request.peer.bytes, logged.client, &mut kind);
        if request.has_replaced_address {
            self.describe_address(&request.address.bytes, logged.client, &mut kind);
        }
        let given = (0..logged.fields.len()).filter(|&field| logged.fields[field].is_some());
        for field in given.filter(|&field| self.is_personal(field)) {
            kind.extend((field as u16).to_le_bytes());
        }
        Some(kind)
    }

    fn describe_address(&self, text: &[u8], client: &[u8], kind: &mut Vec<u8>) {
        let address = parse_address(text);
        // A key writes a packed address back in its usual spelling, and IPv4 has only one.
        let is_the_client_when_packed = match address {
            Some(address) if text.contains(&b':') => address.to_string().as_bytes() == client,
            _ => text == client,
        };
        kind.push(address.map_or(0, |address| 1 + u8::from(address.is_loopback())));
        kind.push(u8::from(text == client) + 2 * u8::from(is_the_client_when_packed));
        for source in &self.sources {
            if let Source::Geo(geo) = source {
                kind.extend((geo.value_for(address) as u32).to_le_bytes());
            }
        }
    }
}
