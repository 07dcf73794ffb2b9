//! A policy in which each of the trace's fields has become a part of an HTTP request.

use super::condition::Condition;
use super::order::{Order, Written};
use super::usage::{self, Usage};
use crate::gateway::Feature;
use crate::logs::Meaning;
use crate::model::text::{printable, quoted};
use crate::model::{Error, Result, bad_input, message};
use crate::option_name::OptionName;
use crate::policy as rules;
use crate::policy::{RuleKey, Terms, WrittenRule};
use crate::trace::field::{Hop, Prefix, may_hold_an_address, same_name};

#[derive(Clone, PartialEq)]
pub struct KeyPart {
    pub part: Meaning,
    pub hop: Option<Hop>,
    pub prefix: Option<Prefix>,
}

impl KeyPart {
    pub fn whole(part: Meaning) -> Self {
        Self {
            part,
            hop: None,
            prefix: None,
        }
    }

    pub fn may_be_absent(&self) -> bool {
        use Meaning::{Argument, Cookie, Header, User, Variables};
        self.hop.is_none()
            && matches!(
                self.part,
                Header(_) | Argument(_) | Cookie(_) | User | Variables(_)
            )
    }
}

pub struct Limit<'a> {
    pub rule: &'a WrittenRule,
    pub terms: Terms,
    /// A name that is safe in any configuration, and differs from every other limit's.
    pub name: String,
    pub conditions: Vec<Condition>,
    /// It is empty if all requests share one key.
    pub key: Vec<KeyPart>,
    /// Whether the limit skips a request that lacks every part of the key.
    pub needs_its_key: bool,
    pub usage: Option<Usage>,
}

pub struct Blueprint<'a> {
    pub exempt: Vec<Condition>,
    pub limits: Vec<Limit<'a>>,
    notes: Vec<String>,
    assumes_addresses: bool,
}

impl<'a> Blueprint<'a> {
    pub fn of(order: &Order<'a>) -> Result<Self> {
        let set = order.set;
        let in_memory = order.workload.filter(|workload| !workload.is_split());
        let usage = in_memory
            .map(|workload| usage::of(set, workload))
            .transpose()?;
        let mut translator = Translator {
            order,
            notes: Vec::new(),
            assumes_addresses: false,
        };
        let mut exempt = translator.conditions(set.policy.exempt())?;
        // A request that a filter left out of the prediction must meet no limit either.
        for (field, filter) in &order.fields.selection.filters {
            let mut condition =
                Condition::of(filter, translator.part(&field.name, field.meaning.clone())?)?;
            condition.is_negated ^= true;
            condition.text = format!("not {}", condition.text);
            exempt.push(condition);
        }
        let mut limits: Vec<Limit> = Vec::new();
        for (index, (rule, &terms)) in set.policy.rules().iter().zip(&set.terms).enumerate() {
            let key = translator.key(&rule.key)?;
            let names_fields =
                matches!(&rule.key, RuleKey::Made(recipe, _) if !recipe.fields.is_empty());
            let safe = |character: char| {
                if character.is_ascii_alphanumeric() {
                    character
                } else {
                    '_'
                }
            };
            let mut name = order.name.to_owned();
            if !set.policy.is_unnamed() {
                name.push('_');
                name.extend(rule.name.chars().take(24).map(safe));
            }
            while limits
                .iter()
                .any(|earlier| earlier.name.eq_ignore_ascii_case(&name))
            {
                name += &format!("_{}", index + 1);
            }
            limits.push(Limit {
                conditions: translator.conditions(&rule.conditions)?,
                needs_its_key: names_fields && key.iter().all(KeyPart::may_be_absent),
                usage: usage.as_ref().map(|usage| usage[index]),
                rule,
                terms,
                name,
                key,
            });
        }
        Ok(Self {
            exempt,
            limits,
            notes: translator.notes,
            assumes_addresses: translator.assumes_addresses,
        })
    }

    /// A writer's text and notes, with what was assumed in making the blueprint.
    pub fn written(&self, text: String, mut notes: Vec<String>) -> Written {
        notes.extend_from_slice(&self.notes);
        Written {
            text,
            notes,
            assumes_addresses: self.assumes_addresses,
            ..Written::default()
        }
    }
}

/// A header's name as it is sent.
pub fn header_name(lower_case: &str) -> String {
    lower_case.replace('_', "-")
}

struct Translator<'a> {
    order: &'a Order<'a>,
    notes: Vec<String>,
    assumes_addresses: bool,
}

impl Translator<'_> {
    fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// The part of a request that a field holds. `by_name` is what the field's name or the log's
    /// format suggests.
    fn part(&mut self, field: &str, by_name: Meaning) -> Result<Meaning> {
        let fields = self.order.fields;
        if let Some(variables) = &fields.key_variables
            && self.is_the_key(field)
            && by_name != Meaning::Address
        {
            return Ok(Meaning::Variables(variables.clone()));
        }
        let carried = fields
            .carriers
            .iter()
            .find(|carrier| same_name(&carrier.field, field));
        let is = |name| same_name(field, name);
        let part = match (carried, by_name) {
            (Some(carrier), _) => Meaning::Header(carrier.header.clone()),
            (None, Meaning::PlainKey) => {
                self.note(format!(
                    "The field {} is taken to be the client's address. If a header carries it, give --field \
                     {}=HEADER.",
                    quoted(field),
                    printable(field)
                ));
                self.assumes_addresses = true;
                Meaning::Address
            }
            (None, Meaning::Unknown) if is("key") => return self.part(field, Meaning::PlainKey),
            (None, Meaning::Unknown) if is("api_key") || is("x_api_key") => {
                Meaning::Header("x_api_key".into())
            }
            (None, Meaning::Unknown) if is("host") => Meaning::Host,
            (None, Meaning::Unknown) if is("uri") => Meaning::PathAndQuery,
            (None, Meaning::Unknown) if may_hold_an_address(field) && !is("client") => {
                Meaning::Address
            }
            (None, known) => known,
        };
        let is_plain = |name: &str| {
            name.bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        match &part {
            Meaning::Header(name) | Meaning::Argument(name) | Meaning::Cookie(name)
                if is_plain(name) && !name.is_empty() =>
            {
                if matches!(part, Meaning::Header(_)) && !is(&format!("http_{name}")) {
                    let header = header_name(name);
                    self.note(format!(
                        "{} is read from the header {header}. A client can send any value there, \
                         unless a proxy in front sets it.",
                        quoted(field)
                    ));
                }
                Ok(part)
            }
            Meaning::Header(_) | Meaning::Argument(_) | Meaning::Cookie(_) | Meaning::Unknown => {
                Err(self.unknown(field))
            }
            _ => Ok(part),
        }
    }

    fn unknown(&self, field: &str) -> Error {
        const OF_THE_RESPONSE: [&str; 3] = ["status", "bytes", "duration"];
        let product = self.order.product;
        if OF_THE_RESPONSE.iter().any(|name| same_name(name, field)) {
            return bad_input!(
                "{product} cannot choose requests by {}, which is known only from the response. Use \
                 the method, the path, the address or a header",
                quoted(field)
            );
        }
        let mut advice = message![
            format!(
                "{product} does not know the field {} when a request comes. If a header carries it, give ",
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

    fn conditions(&mut self, written: &[rules::Condition]) -> Result<Vec<Condition>> {
        let fields = self.order.fields;
        let mut translate = |rules::Condition { filter, .. }: &rules::Condition| {
            let is_carried = fields
                .carriers
                .iter()
                .any(|carrier| same_name(&carrier.field, &filter.field));
            let mut tables = fields.lookups.iter().filter(|_| !is_carried);
            let found = tables.find_map(|table| {
                Some((
                    table,
                    table
                        .fields
                        .iter()
                        .position(|name| same_name(name, &filter.field))?,
                ))
            });
            let Some((table, column)) = found else {
                return Condition::of(filter, self.part_named(&filter.field)?);
            };
            self.note(format!(
                "Rows of {} are written into this text, so export again when it changes.",
                table.file
            ));
            Condition::of_lookup(filter, table, column, self.part_named(&table.by)?)
        };
        written
            .iter()
            .map(|condition| translate(condition).map_err(|error| error.at(&condition.place)))
            .collect()
    }

    fn key(&mut self, key: &RuleKey) -> Result<Vec<KeyPart>> {
        let (mut parts, prefix) = match key {
            RuleKey::Global => (Vec::new(), None),
            RuleKey::Client | RuleKey::Routed(..) => (self.client()?, None),
            RuleKey::Made(recipe, _) if recipe.fields.is_empty() => (self.client()?, recipe.prefix),
            RuleKey::Made(recipe, place) => {
                let mut parts = Vec::new();
                for field in &recipe.fields {
                    let part = self.part_named(field).map_err(|error| error.at(place))?;
                    let is_a_list = part == Meaning::Header("x_forwarded_for".into());
                    let hop = is_a_list.then(|| self.order.fields.hop.unwrap_or(Hop::First));
                    parts.push(KeyPart {
                        part,
                        hop,
                        prefix: None,
                    });
                }
                (parts, recipe.prefix)
            }
        };
        let mut addresses = parts
            .iter_mut()
            .filter(|key| key.part == Meaning::Address || key.hop.is_some())
            .peekable();
        if prefix.is_some() && addresses.peek().is_none() {
            return Err(bad_input!(
                "a rule's `prefix` can be exported only for the client's address: key the rule by \
                 ip"
            ));
        }
        addresses.for_each(|key| key.prefix = prefix.or(key.prefix));
        Ok(parts)
    }

    /// The trace's own key.
    fn client(&mut self) -> Result<Vec<KeyPart>> {
        let fields = self.order.fields;
        if let Some(variables) = &fields.key_variables {
            if let Some(key) = fields.selection.describe_key() {
                self.note(format!(
                    "{variables} must hold what the traffic has as {key}."
                ));
            }
            return Ok(vec![KeyPart::whole(Meaning::Variables(variables.clone()))]);
        }
        if fields.selection.key.is_empty() && !fields.has_no_keys {
            return Ok(vec![KeyPart::whole(self.part("key", Meaning::PlainKey)?)]);
        }
        let mut parts = Vec::new();
        for chosen in &fields.selection.key {
            let part = self.part(&chosen.field.name, chosen.field.meaning.clone())?;
            parts.push(KeyPart {
                part,
                hop: chosen.hop,
                prefix: chosen.prefix,
            });
        }
        Ok(parts)
    }
}
