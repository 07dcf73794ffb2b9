//! The log as a table: each request's route, status and method, and its key in each way of keying.

use std::net::IpAddr;

use super::Routes;
use crate::model::random::stable_hash;
use crate::model::{Micros, Place, Result};
use crate::policy::RuleKey;
use crate::trace::extras::{KeyRecipe, Wants};
use crate::trace::field::{Filter, Prefix, parse_address, same_name, write_network};
use crate::trace::{Columns, KeyId, KeyTable, RowsByKey, Workload};

const WRITING_METHODS: [&str; 4] = ["POST", "PUT", "PATCH", "DELETE"];
/// The fields that may name who sent a request.
const KEY_FIELDS: [&str; 6] = ["ip", "user", "api_key", "x-api-key", "client_id", "account"];
const NETWORK: Prefix = Prefix { v4: 24, v6: 64 };
const WIDE_NETWORK: Prefix = Prefix { v4: 16, v6: 48 };

fn recipe(field: &str) -> KeyRecipe {
    KeyRecipe {
        fields: vec![field.into()],
        prefix: None,
    }
}

/// One of 100 stand-ins for a text. Only whether two agents or two targets differ matters, and a log
/// can hold any number of them.
fn digest(text: &[u8]) -> Vec<u8> {
    let number = stable_hash(text) % 100;
    vec![b'#', number as u8]
}

fn is_method(method: &str) -> Filter {
    Filter::exactly("method", method.as_bytes()).expect("a method is a plain word")
}

/// Asks for the keys that the log offers. `labels` are the fields that are not the log's own.
pub fn add_keys_to(wants: &mut Wants, labels: &[String]) -> Result<()> {
    add_optional(wants, &KEY_FIELDS, labels)
}

fn add_optional(wants: &mut Wants, fields: &[&str], labels: &[String]) -> Result<()> {
    let mut own = fields
        .iter()
        .filter(|field| !labels.iter().any(|label| same_name(label, field)));
    wants.optionally(|wants| {
        own.try_for_each(|field| wants.add_key(&recipe(field), &Place::default()))
    })
}

/// Asks for all that a survey uses. A log may lack any of it.
pub fn add_fields_to(wants: &mut Wants, labels: &[String]) -> Result<()> {
    add_keys_to(wants, labels)?;
    let is_own = |field: &str| !labels.iter().any(|label| same_name(label, field));
    let first_new = wants.fields.len();
    add_optional(wants, &["status", "agent", "url"], labels)?;
    for field in wants.fields[first_new..]
        .iter_mut()
        .filter(|field| field.name != "status")
    {
        field.as_received = Some(digest);
    }
    wants.optionally(|wants| {
        if is_own("path") {
            wants.add_routes(&Place::default());
        }
        let mut methods = WRITING_METHODS.iter().filter(|_| is_own("method"));
        methods.try_for_each(|method| wants.add_test(&is_method(method), &Place::default()))
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyKind {
    Address,
    /// A user, an API key, or any other name.
    Name,
    Network,
    WideNetwork,
}

/// One way to tell who sent a request.
pub struct Keying {
    pub kind: KeyKind,
    /// The field that it is made from, unless that is the trace's own key.
    pub field: Option<&'static str>,
    pub names: KeyTable,
    pub of_row: Vec<KeyId>,
    rows: RowsByKey,
}

impl Keying {
    fn new(field: Option<&'static str>, names: KeyTable, of_row: Vec<KeyId>) -> Self {
        let is_an_address = |name: &[u8]| name.is_empty() || parse_address(name).is_some();
        let are_addresses = (0..names.len() as KeyId).all(|key| is_an_address(names.name(key)));
        Self {
            kind: if are_addresses {
                KeyKind::Address
            } else {
                KeyKind::Name
            },
            rows: RowsByKey::of(&of_row, names.len()),
            field,
            names,
            of_row,
        }
    }

    fn in_networks(&self, kind: KeyKind, prefix: Prefix) -> Self {
        let mut names = KeyTable::default();
        let mut network_of = |address: Option<IpAddr>| {
            let mut name = Vec::new();
            address.inspect(|&address| write_network(address, prefix, &mut name));
            names.intern(&name)
        };
        let keys = 0..self.names.len() as KeyId;
        let networks =
            Vec::from_iter(keys.map(|key| network_of(parse_address(self.names.name(key)))));
        let of_row = self
            .of_row
            .iter()
            .map(|&key| networks[key as usize])
            .collect();
        Self {
            kind,
            ..Self::new(self.field, names, of_row)
        }
    }

    /// The keys, leaving out the empty one of the requests that lack the field.
    pub fn keys(&self) -> impl Iterator<Item = KeyId> + Clone {
        (0..self.names.len() as KeyId).filter(|&key| !self.names.name(key).is_empty())
    }

    /// A key's rows, in time order.
    pub fn rows_of(&self, key: KeyId) -> &[u32] {
        self.rows.rows_of(key)
    }

    pub fn is_by_network(&self) -> bool {
        matches!(self.kind, KeyKind::Network | KeyKind::WideNetwork)
    }

    pub fn rule_key(&self) -> RuleKey {
        let prefix = match self.kind {
            KeyKind::Network => Some(NETWORK),
            KeyKind::WideNetwork => Some(WIDE_NETWORK),
            KeyKind::Address | KeyKind::Name => None,
        };
        let fields = Vec::from_iter(self.field.map(String::from));
        match (self.field, prefix) {
            (None, None) => RuleKey::Client,
            _ => RuleKey::Made(KeyRecipe { fields, prefix }, Place::default()),
        }
    }

    /// What one key is called in a sentence.
    pub fn noun(&self) -> &'static str {
        match self.kind {
            KeyKind::Address => "address",
            KeyKind::Name => self.field.unwrap_or("client"),
            KeyKind::Network => "network",
            KeyKind::WideNetwork => "wide network",
        }
    }
}

pub struct Traffic<'a> {
    pub workload: &'a Workload,
    pub columns: &'a Columns,
    pub routes: Routes,
    /// A request's status is 0 if the log has none.
    pub statuses: Vec<u16>,
    /// The first is the trace's own key.
    pub keyings: Vec<Keying>,
    /// For each profile, its method if that is one that writes.
    methods: Vec<Option<&'static str>>,
    agents: Option<usize>,
    targets: Option<usize>,
}

impl<'a> Traffic<'a> {
    pub(super) fn of(workload: &'a Workload) -> Result<Self> {
        let (columns, legend) = (workload.in_memory()?.0, &workload.legend);
        let wants = legend.wants();
        let column = |number: Option<usize>| {
            let (number, names) =
                number.and_then(|number| Some((number, legend.key_names(number)?)))?;
            let ids = (0..columns.len()).map(|row| columns.extras.key(number, row));
            Some((KeyTable::clone(names), Vec::from_iter(ids)))
        };
        let of_field = |field: &str| column(wants.number_of_key(&recipe(field)));
        let or_blank = |found: Option<_>| {
            found.unwrap_or_else(|| {
                let mut blank = KeyTable::default();
                blank.intern(b"");
                (blank, vec![0; columns.len()])
            })
        };

        let mut keyings = vec![Keying::new(
            None,
            KeyTable::clone(&columns.names),
            columns.keys.clone(),
        )];
        for field in KEY_FIELDS {
            keyings
                .extend(of_field(field).map(|(names, ids)| Keying::new(Some(field), names, ids)));
        }
        if let Some(addresses) = keyings
            .iter()
            .find(|keying| keying.kind == KeyKind::Address)
        {
            let networks = [
                (KeyKind::Network, NETWORK),
                (KeyKind::WideNetwork, WIDE_NETWORK),
            ];
            let networks = networks.map(|(kind, prefix)| addresses.in_networks(kind, prefix));
            keyings.extend(networks);
        }

        let (texts, ids) = or_blank(of_field("status"));
        let code = |id| {
            str::from_utf8(texts.name(id))
                .ok()
                .and_then(|text| text.parse().ok())
        };
        let codes = Vec::from_iter((0..texts.len() as KeyId).map(|id| code(id).unwrap_or(0)));
        let statuses = ids.into_iter().map(|id| codes[id as usize]).collect();
        let method_of = |profile| {
            let marks = legend.marks(profile);
            let is_it = |method: &&str| {
                wants
                    .mark_of(&is_method(method))
                    .is_some_and(|mark| marks.contains(&mark))
            };
            WRITING_METHODS.into_iter().find(is_it)
        };
        let (names, ids) = or_blank(column(wants.routes));
        Ok(Self {
            workload,
            columns,
            routes: Routes::of(&names, ids),
            statuses,
            keyings,
            methods: legend.profiles().map(method_of).collect(),
            agents: wants.number_of_key(&recipe("agent")),
            targets: wants.number_of_key(&recipe("url")),
        })
    }

    pub fn time(&self, row: u32) -> Micros {
        self.columns.times[row as usize]
    }

    pub fn route(&self, row: u32) -> KeyId {
        self.routes.of_row[row as usize]
    }

    pub fn writing_method(&self, row: u32) -> Option<&'static str> {
        self.methods[self.columns.extras.profile(row as usize) as usize]
    }

    /// Two requests with different numbers have different user agents.
    pub(super) fn agent(&self, row: u32) -> KeyId {
        self.agents
            .map_or(0, |agents| self.columns.extras.key(agents, row as usize))
    }

    /// The same, for their paths and queries.
    pub(super) fn target(&self, row: u32) -> KeyId {
        self.targets
            .map_or(0, |targets| self.columns.extras.key(targets, row as usize))
    }

    /// The status, if the client's own request was at fault. A limiter's refusal, a timeout and a
    /// client that hung up are not that.
    pub fn failure(&self, row: u32) -> Option<u16> {
        let status = self.statuses[row as usize];
        ((400..500).contains(&status) && ![408, 429, 499].contains(&status)).then_some(status)
    }

    pub fn addresses(&self) -> Option<&Keying> {
        self.keyings
            .iter()
            .find(|keying| keying.kind == KeyKind::Address)
    }

    /// The number among the trace's wanted keys of a keying's field.
    pub(super) fn number_of_field(wants: &Wants, field: &str) -> usize {
        wants
            .number_of_key(&recipe(field))
            .expect("the keys were asked for")
    }
}
