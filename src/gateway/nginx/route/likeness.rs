//! Says which requests go the same way, so that the walk is made once for them all.
//!
//! Most configurations use a client's address only as a key, and in `geo`. Requests that differ in
//! nothing else are then alike. A walk that looks at the address in any other way says so, and its
//! result is not remembered.

use std::net::IpAddr;

use crate::gateway::nginx::config::{Configuration, Source};
use crate::trace::extras::Logged;
use crate::trace::field::parse_address;

impl Configuration {
    /// Whether the field holds the client's address, or a list of addresses from a proxy.
    #[inline]
    pub(super) fn is_personal(&self, field: usize) -> bool {
        let inputs = [&self.inputs.address, &self.inputs.forwarded_for];
        inputs
            .iter()
            .flat_map(|input| &input.fields)
            .any(|&own| own == field)
    }

    /// Returns `None` if the request may be like no other.
    pub(super) fn likeness(&self, logged: &Logged, likeness: &mut Vec<u8>) -> Option<()> {
        let inputs = &self.inputs;
        let is_the_client = inputs
            .address
            .given(logged)
            .is_none_or(|address| address == logged.client);
        if logged.may_have_replaced_address || !is_the_client || inputs.peer.given(logged).is_some()
        {
            return None;
        }
        let address = parse_address(logged.client);
        // Only an address in its usual spelling is written back as the client's own key.
        let is_usual = |address: IpAddr| {
            !logged.client.contains(&b':') || address.to_string().as_bytes() == logged.client
        };
        if !address.is_none_or(is_usual) {
            return None;
        }
        likeness.push(address.map_or(0, |address| 1 + u8::from(address.is_loopback())));
        for source in &self.sources {
            if let Source::Geo(geo) = source {
                likeness.extend((geo.value_for(address) as u32).to_le_bytes());
            }
        }
        for (field, value) in logged.fields.iter().enumerate() {
            let Some(value) = value else { continue };
            let value = if self.is_personal(field) { &[] } else { *value };
            likeness.extend_from_slice(&((field as u64) << 32 | value.len() as u64).to_le_bytes());
            likeness.extend_from_slice(value);
        }
        Some(())
    }
}
