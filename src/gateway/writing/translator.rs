//! Finds the part of an HTTP request that each of the trace's fields holds.

use super::blueprint::{KeyPart, header_name};
use super::condition::Condition;
use super::order::Order;
use crate::gateway::Feature;
use crate::logs::Meaning;
use crate::model::text::{printable, quoted};
use crate::model::{Error, Result, bad_input, message};
use crate::option_name::OptionName;
use crate::policy as rules;
use crate::policy::RuleKey;
use crate::trace::field::names::folded;
use crate::trace::field::response::is_of_the_response;
use crate::trace::field::{Filter, Prefix, may_hold_an_address, same_name};

#[derive(Default)]
pub struct Found {
    pub notes: Vec<String>,
    /// Whether the trace's keys were taken for addresses, without that being known.
    pub assumes_addresses: bool,
    pub uses_the_address: bool,
    /// Each part of a request that is in use, with the trace's field for it.
    pub fields: Vec<(Meaning, String)>,
}

/// Refuses a field that only the response has. No header can stand for it.
pub fn require_known_on_arrival(field: &str, product: &str) -> Result<()> {
    // An export cannot know the upstream's own fields either, since routing comes after it.
    if is_of_the_response(field) || folded(field).starts_with("upstream") {
        return Err(bad_input!(
            "{product} cannot choose requests by {}, which is known only from the response. Use the \
             method, the path, the address or a header",
            quoted(field)
        ));
    }
    Ok(())
}

fn is_the_forwarded_list(part: &Meaning) -> bool {
    matches!(part, Meaning::Header(name) if name == "x_forwarded_for")
}

/// It notes what it cannot translate as an obstacle, and leaves that out.
pub struct Translator<'a> {
    order: &'a Order<'a>,
    found: Found,
}

impl<'a> Translator<'a> {
    pub fn new(order: &'a Order<'a>) -> Self {
        Self {
            order,
            found: Found::default(),
        }
    }

    pub fn finish(self) -> Found {
        let fields = self.order.fields;
        if let Some(sign) = &fields.sign_of_a_proxy
            && self.found.uses_the_address
            && fields.proxies.is_none()
        {
            self.order.obstacles.note(bad_input!([
                "{sign}, so a proxy seems to stand in front, and all its clients would share one \
                 limit. List its addresses with ",
                OptionName::TrustedProxies,
                ", or give ",
                OptionName::TrustedProxies.set_to("none"),
                " if the gateway has each client's address already"
            ]));
        }
        self.found
    }

    fn note(&mut self, note: String) {
        if !self.found.notes.contains(&note) {
            self.found.notes.push(note);
        }
    }

    /// The part of a request that a field holds. `by_name` is what the field's name or the log's
    /// format suggests.
    fn part(&mut self, field: &str, by_name: Meaning) -> Result<Meaning> {
        require_known_on_arrival(field, self.order.product)?;
        let part = self.likely_part(field, by_name);
        let is_plain = |name: &str| {
            let is_in_a_name = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
            !name.is_empty() && name.bytes().all(is_in_a_name)
        };
        match &part {
            Meaning::Header(name) | Meaning::Argument(name) | Meaning::Cookie(name) if !is_plain(name) => {
                return Err(self.unknown(field));
            }
            Meaning::Unknown => return Err(self.unknown(field)),
            Meaning::Header(name) if !same_name(field, &format!("http_{name}")) => self.note(format!(
                "{} is read from the header {}. A client can send any value there, unless a proxy in \
                 front sets it.",
                quoted(field),
                header_name(name)
            )),
            _ => {}
        }
        self.found.uses_the_address |= part == Meaning::Address;
        self.found.fields.push((part.clone(), field.into()));
        Ok(part)
    }

    fn likely_part(&mut self, field: &str, by_name: Meaning) -> Meaning {
        let fields = self.order.fields;
        if let Some(variables) = &fields.key_variables
            && self.is_the_key(field)
            && by_name != Meaning::Address
        {
            return Meaning::Variables(variables.clone());
        }
        let is = |name: &str| same_name(field, name);
        if let Some(carrier) = fields.carriers.iter().find(|carrier| is(&carrier.field)) {
            return Meaning::Header(carrier.header.clone());
        }
        match by_name {
            Meaning::Unknown if is("key") => self.likely_part(field, Meaning::PlainKey),
            Meaning::PlainKey => {
                self.note(format!(
                    "The field {} is taken to be the client's address. If a header carries it, give \
                     --field {}=HEADER.",
                    quoted(field),
                    printable(field)
                ));
                self.found.assumes_addresses = true;
                Meaning::Address
            }
            Meaning::Unknown if is("api_key") || is("x_api_key") => {
                Meaning::Header("x_api_key".into())
            }
            Meaning::Unknown if is("host") => Meaning::Host,
            Meaning::Unknown if is("uri") => Meaning::PathAndQuery,
            Meaning::Unknown if may_hold_an_address(field) && !is("client") => Meaning::Address,
            // Behind trusted proxies, the trace has the client's address in the list's place.
            list if is_the_forwarded_list(&list) && fields.proxies.is_some() => Meaning::Address,
            known => known,
        }
    }

    fn unknown(&self, field: &str) -> Error {
        let mut advice = message![
            format!(
                "{} does not know the field {} when a request comes. If a header carries it, give ",
                self.order.product,
                quoted(field)
            ),
            OptionName::Field.set_to(format!("{}=HEADER", printable(field))),
            ". If a table gives it, give ",
            OptionName::Lookup
        ];
        if self.order.features.contains(&Feature::KeyVariables) && self.is_the_key(field) {
            advice = message![
                advice,
                ". If a variable holds it, give ",
                OptionName::ZoneKey
            ];
        }
        bad_input!([advice])
    }

    fn is_the_key(&self, field: &str) -> bool {
        matches!(&self.order.fields.selection.key[..], [only] if only.field.name == field)
    }

    fn part_named(&mut self, field: &str) -> Result<Meaning> {
        self.part(field, Meaning::of_name(field))
    }

    pub fn conditions(&mut self, written: &[rules::Condition]) -> Vec<Condition> {
        let obstacles = self.order.obstacles;
        let translate = |rules::Condition { filter, place, .. }: &rules::Condition| {
            let translated = self.condition(filter, Meaning::of_name(&filter.field));
            obstacles.or_note(translated.map_err(|error| error.at(place)))
        };
        written.iter().filter_map(translate).collect()
    }

    pub fn opposites_of_the_filters(&mut self) -> Vec<Condition> {
        let Order {
            fields, obstacles, ..
        } = self.order;
        let mut opposites = Vec::new();
        for (field, filter) in &fields.selection.filters {
            let translated = self.condition(&filter.opposite(), field.meaning.clone());
            opposites.extend(obstacles.or_note(translated));
        }
        opposites
    }

    fn condition(&mut self, filter: &Filter, by_name: Meaning) -> Result<Condition> {
        let fields = self.order.fields;
        let is_it = |name: &String| same_name(name, &filter.field);
        let is_carried = fields.carriers.iter().any(|carrier| is_it(&carrier.field));
        let mut tables = fields.lookups.iter().filter(|_| !is_carried);
        let found = tables.find_map(|table| Some((table, table.fields.iter().position(is_it)?)));
        let Some((table, column)) = found else {
            return Condition::of(filter, self.part(&filter.field, by_name)?);
        };
        self.note(format!(
            "Rows of {} are written into this text, so export again when it changes.",
            table.file
        ));
        Condition::of_lookup(filter, table, column, self.part_named(&table.by)?)
    }

    pub fn key(&mut self, key: &RuleKey) -> Vec<KeyPart> {
        let obstacles = self.order.obstacles;
        let (mut parts, prefix) = match key {
            RuleKey::Global => (Vec::new(), None),
            RuleKey::Client | RuleKey::Routed(..) => (self.client(), None),
            RuleKey::Made(recipe, _) if recipe.fields.is_empty() => (self.client(), recipe.prefix),
            RuleKey::Made(recipe, place) => {
                let part = |field: &String| {
                    let part = self.key_part(field, Meaning::of_name(field), false, None);
                    obstacles.or_note(part.map_err(|error| error.at(place)))
                };
                (
                    recipe.fields.iter().filter_map(part).collect(),
                    recipe.prefix,
                )
            }
        };
        let is_an_address = |key: &KeyPart| key.part == Meaning::Address;
        if prefix.is_some() && !parts.is_empty() && !parts.iter().any(is_an_address) {
            obstacles.note(bad_input!(
                "a rule's `prefix` can be exported only for the client's address: key the rule by ip"
            ));
        }
        for key in parts.iter_mut().filter(|key| is_an_address(key)) {
            key.prefix = prefix.or(key.prefix);
        }
        parts
    }

    fn key_part(
        &mut self,
        field: &str,
        by_name: Meaning,
        is_forwarded: bool,
        prefix: Option<Prefix>,
    ) -> Result<KeyPart> {
        let is_trusted = self.order.fields.proxies.is_some();
        if !is_trusted && (is_forwarded || is_the_forwarded_list(&by_name)) {
            return Err(bad_input!([
                "a client can write its own forwarded-for list, and so choose its key. Say which \
                 proxies' entries to believe, with ",
                OptionName::TrustedProxies
            ]));
        }
        let part = self.part(field, by_name)?;
        if prefix.is_some() && part != Meaning::Address {
            return Err(bad_input!([
                OptionName::Prefix,
                " can be exported only for the client's address: key the traffic by ip"
            ]));
        }
        Ok(KeyPart { part, prefix })
    }

    /// The trace's own key.
    fn client(&mut self) -> Vec<KeyPart> {
        let Order {
            fields, obstacles, ..
        } = self.order;
        if let Some(variables) = &fields.key_variables {
            if let Some(key) = fields.selection.describe_key() {
                self.note(format!(
                    "{variables} must hold what the traffic has as {key}."
                ));
            }
            let part = Meaning::Variables(variables.clone());
            self.found.uses_the_address |= variables.contains("remote_addr");
            if let [only] = &fields.selection.key[..] {
                self.found
                    .fields
                    .push((part.clone(), only.field.name.clone()));
            }
            return vec![KeyPart::whole(part)];
        }
        let mut parts = Vec::new();
        if fields.selection.key.is_empty() && !fields.has_no_keys {
            parts.push(self.key_part("key", Meaning::PlainKey, false, None));
        }
        for chosen in &fields.selection.key {
            let (name, meaning) = (&chosen.field.name, chosen.field.meaning.clone());
            parts.push(self.key_part(name, meaning, chosen.hop.is_some(), chosen.prefix));
        }
        parts
            .into_iter()
            .filter_map(|part| obstacles.or_note(part))
            .collect()
    }
}
