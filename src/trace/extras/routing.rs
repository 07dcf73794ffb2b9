//! Takes a request through the routers, unless one like it has gone through them already.
//!
//! Two requests are alike if their clients are of one kind to every router, and their other fields
//! have the same text. Both are looked up by the text as a file has it, so a request that is like an
//! earlier one is never decoded.

use std::borrow::Cow;

use super::memo::Memo;
use super::pending::Draft;
use super::routed::{Routed, routed_by};
use super::{Fields, Logged, WantedRouter, Way};
use crate::trace::field::path::without_log_escapes;

/// Each thread that reads has these memos. A client's requests come close together, so a small
/// memo serves for those.
const BYTES_FOR_CLIENTS: usize = 512 << 10;
const BYTES_FOR_REQUESTS: usize = 4 << 20;

/// The two parts of what routers read.
#[derive(Clone, Copy)]
pub enum About {
    /// The fields that say who sent a request, such as its address.
    Client,
    Request,
}

impl About {
    pub const ALL: [Self; 2] = [Self::Client, Self::Request];

    /// The wanted fields of this part, for all these routers.
    pub fn fields(self, routers: &[WantedRouter]) -> impl Iterator<Item = usize> {
        routers.iter().flat_map(move |wanted| {
            let is_of_this_part = move |&(own, _): &(usize, _)| {
                wanted.router.is_about_the_client(own) == matches!(self, Self::Client)
            };
            let fields = wanted.fields.iter().copied().enumerate();
            fields.filter(is_of_this_part).map(|(_, field)| field)
        })
    }
}

/// Appends a text, or the lack of one, so that no other list of texts gives the same bytes.
#[inline(always)]
pub fn write_text(text: Option<&[u8]>, out: &mut Vec<u8>) {
    let length = text.map_or(u32::MAX, |text| text.len() as u32);
    out.extend_from_slice(&length.to_le_bytes());
    out.extend_from_slice(text.unwrap_or_default());
}

/// One thread's way through the routers.
#[derive(Default)]
pub(super) struct Routing {
    /// The layout of the fields that the memos were filled from.
    layout: u64,
    question: Vec<u8>,
    likeness: Vec<u8>,
    addresses: Memo<Vec<u8>, BYTES_FOR_CLIENTS>,
    /// A client has no kind if its requests may be like no other client's.
    kinds: Memo<Option<Vec<u8>>, BYTES_FOR_CLIENTS>,
    routes: Memo<Routed, BYTES_FOR_REQUESTS>,
}

impl Routing {
    /// Sets `question` to all that is known of the client.
    #[inline(always)]
    fn ask_about(
        &mut self,
        routers: &[WantedRouter],
        fields: &(impl Fields + ?Sized),
        client: &[u8],
    ) {
        if self.layout != fields.layout() {
            *self = Self {
                layout: fields.layout(),
                ..Self::default()
            };
        }
        self.question.clear();
        fields.write_sources(About::Client, routers, &mut self.question);
        self.question.extend_from_slice(client);
    }

    /// The client's address according to `replacing`, which is one of the routers.
    pub fn trusted_address(
        &mut self,
        routers: &[WantedRouter],
        replacing: &WantedRouter,
        fields: &impl Fields,
        logged: &[u8],
    ) -> Vec<u8> {
        self.ask_about(routers, fields, logged);
        if let Some(address) = self.addresses.recall(&self.question) {
            return address.clone();
        }
        let address = with_logged(routers, replacing, fields, logged, |request| {
            replacing.router.trusted_address(request)
        });
        self.addresses
            .remember(&self.question, address.clone(), address.len());
        address
    }

    /// Adds the request's routes and keys to its draft.
    #[inline(never)]
    pub fn add_to(
        &mut self,
        draft: &mut Draft,
        routers: &[WantedRouter],
        fields: &(impl Fields + ?Sized),
        client: &[u8],
    ) {
        let has_a_likeness = self.write_likeness(routers, fields, client);
        if has_a_likeness && let Some(routed) = self.routes.recall(&self.likeness) {
            return routed.add_to(draft, client);
        }
        let ways_through = |wanted: &WantedRouter| {
            with_logged(routers, wanted, fields, client, |request| {
                wanted.router.ways(request)
            })
        };
        let all: Vec<Vec<Way>> = routers.iter().map(ways_through).collect();
        let routed = routed_by(routers, &all, client);
        routed.add_to(draft, client);
        if has_a_likeness && !all.iter().flatten().any(|way| way.is_personal) {
            let bytes = routed.bytes();
            self.routes.remember(&self.likeness, routed, bytes);
        }
    }

    /// Returns `false` if the request may be like no other.
    #[inline(always)]
    fn write_likeness(
        &mut self,
        routers: &[WantedRouter],
        fields: &(impl Fields + ?Sized),
        client: &[u8],
    ) -> bool {
        self.ask_about(routers, fields, client);
        let mut start_with = |kind: &Option<Vec<u8>>| {
            self.likeness.clear();
            self.likeness
                .extend_from_slice(kind.as_deref().unwrap_or_default());
            kind.is_some()
        };
        let has_a_kind = match self.kinds.recall(&self.question) {
            Some(kind) => start_with(kind),
            None => {
                let kind = kind_of_client(routers, fields, client);
                let has_a_kind = start_with(&kind);
                self.kinds
                    .remember(&self.question, kind, self.likeness.len());
                has_a_kind
            }
        };
        fields.write_sources(About::Request, routers, &mut self.likeness);
        has_a_kind
    }
}

#[inline(never)]
fn kind_of_client(
    routers: &[WantedRouter],
    fields: &(impl Fields + ?Sized),
    client: &[u8],
) -> Option<Vec<u8>> {
    let mut kinds = Vec::new();
    for wanted in routers {
        let kind = with_logged(routers, wanted, fields, client, |request| {
            wanted.router.kind_of_client(request)
        })?;
        write_text(Some(&kind), &mut kinds);
    }
    Some(kinds)
}

/// Gives `ask` the request as one of the routers is to see it.
fn with_logged<T>(
    routers: &[WantedRouter],
    wanted: &WantedRouter,
    fields: &(impl Fields + ?Sized),
    client: &[u8],
    ask: impl FnOnce(&Logged) -> T,
) -> T {
    let unescaped = |&field: &usize| {
        let text = fields.given(field)?;
        Some(match without_log_escapes(&text) {
            Cow::Owned(unescaped) => unescaped.into(),
            Cow::Borrowed(_) => text,
        })
    };
    let texts = Vec::from_iter(wanted.fields.iter().map(unescaped));
    ask(&Logged {
        fields: &Vec::from_iter(texts.iter().map(Option::as_deref)),
        client,
        may_have_replaced_address: routers
            .iter()
            .any(|wanted| wanted.router.replaces_addresses()),
    })
}
