//! A log of requests that came through proxies.

use super::by_name::Field;
use super::sample;
use super::slots::{Slots, Used};
use crate::logs::format::layout::{Cells, FileLayout};
use crate::option_name::OptionName;
use crate::trace::field::proxies::entries;
use crate::trace::field::{Part, TrustedProxies, is_address, parse_address};

fn field(layout: &FileLayout, name: &str) -> Option<Field> {
    layout.lookup(name, OptionName::Key).ok().flatten()
}

/// Whether most of a file's first requests have an address in their forwarded-for list.
pub fn shows_a_proxy(layout: &FileLayout, sample: &[u8]) -> bool {
    let Some(list) = field(layout, "forwarded-for") else {
        return false;
    };
    let lists = sample::values_of(layout, sample, &list);
    let forwarded = lists.iter().filter(|list| entries(list).any(is_address));
    2 * forwarded.count() > lists.len()
}

/// Puts the client's address in the place of the peer's and of the list, before anything reads them.
pub struct Proxied {
    proxies: TrustedProxies,
    peer: Option<Used>,
    list: Used,
}

impl Proxied {
    /// Returns `None` if the file has no forwarded-for list.
    pub fn find(proxies: &TrustedProxies, layout: &FileLayout, slots: &mut Slots) -> Option<Self> {
        let list = field(layout, "forwarded-for")?;
        let peer = field(layout, "ip").filter(|peer| peer.column != list.column);
        Some(Self {
            proxies: proxies.clone(),
            peer: peer.map(|peer| slots.take(peer)),
            list: slots.take(list),
        })
    }

    pub fn fill(&self, cells: &mut Cells) {
        let peer = self.peer.as_ref().and_then(|peer| peer.get(cells));
        let peer = peer.and_then(|peer| parse_address(&peer));
        let list = self.list.cell(cells).unwrap_or_default();
        let Some(client) = self.proxies.client(peer, list) else {
            return;
        };
        for used in self.peer.iter().chain([&self.list]) {
            let text = match used.part {
                Part::AddressBeforePort => format!("{client}:0"),
                _ => client.to_string(),
            };
            cells.values[used.slot] = Some(text.into_bytes().into());
        }
    }
}
