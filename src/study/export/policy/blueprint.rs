//! A policy in which each of the trace's fields has become a part of an HTTP request.

use std::str::FromStr;
use std::sync::Arc;

use super::PolicyOrder;
use super::condition::Condition;
use super::usage::Usage;
use crate::model::text::{printable, quoted};
use crate::model::{Error, OptionName, Result, bad_input};
use crate::rules::{self, RuleKey, RuleSet, Terms, WrittenRule};
use crate::trace::read::{Hop, Lookup, Meaning, Prefix, Selection, may_hold_an_address, same_name};

/// The header that carries a field, written as `plan=X-Plan`.
#[derive(Clone)]
pub struct Carrier {
    field: String,
    /// It is in lower case, with underscores for hyphens.
    header: String,
}

impl FromStr for Carrier {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_a_name = |name: &str| {
            !name.is_empty()
                && name
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        match text.rsplit_once('=') {
            Some((field, header)) if is_a_name(header) => Ok(Self {
                field: field.into(),
                header: header.to_lowercase().replace('-', "_"),
            }),
            _ => Err(bad_input!(
                "write a field and the header that carries it, as in plan=X-Plan"
            )),
        }
    }
}

/// What is known of the trace's fields.
pub struct Fields {
    pub selection: Selection,
    /// Whether the trace counts all its requests as one client's.
    pub has_no_keys: bool,
    pub carriers: Vec<Carrier>,
    pub lookups: Vec<Arc<Lookup>>,
    pub hop: Option<Hop>,
}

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
        use Meaning::{Argument, Cookie, Header, User};
        self.hop.is_none() && matches!(self.part, Header(_) | Argument(_) | Cookie(_) | User)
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
    /// Whether it passes over a request that has no part of its key.
    pub needs_its_key: bool,
    pub usage: Option<Usage>,
}

pub struct Blueprint<'a> {
    pub exempt: Vec<Condition>,
    pub limits: Vec<Limit<'a>>,
    pub notes: Vec<String>,
}

impl<'a> Blueprint<'a> {
    pub fn of(order: &PolicyOrder, set: &'a RuleSet, usage: Option<Vec<Usage>>) -> Result<Self> {
        let mut translator = Translator {
            order,
            notes: Vec::new(),
        };
        let mut exempt = translator.conditions(set.book.exempt())?;
        // A request that a filter left out of the prediction must meet no limit either.
        for (field, filter) in &order.fields.selection.filters {
            let mut condition =
                Condition::of(filter, translator.part(&field.name, field.meaning.clone())?)?;
            condition.is_negated ^= true;
            condition.text = format!("not {}", condition.text);
            exempt.push(condition);
        }
        let mut limits: Vec<Limit> = Vec::new();
        for (index, (rule, &terms)) in set.book.rules().iter().zip(&set.terms).enumerate() {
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
            let mut name = format!(
                "{}_{}",
                order.name,
                rule.name.chars().take(24).map(safe).collect::<String>()
            );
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
        })
    }
}

/// A header's name as it is sent.
pub fn header_name(lower_case: &str) -> String {
    lower_case.replace('_', "-")
}

struct Translator<'a> {
    order: &'a PolicyOrder<'a>,
    notes: Vec<String>,
}

impl Translator<'_> {
    fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// The part of a request that a field holds. `by_name` is what its name or its log suggests.
    fn part(&mut self, field: &str, by_name: Meaning) -> Result<Meaning> {
        let carriers = &self.order.fields.carriers;
        let carried = carriers
            .iter()
            .find(|carrier| same_name(&carrier.field, field));
        let is = |name| same_name(field, name);
        let part = match (carried, by_name) {
            (Some(carrier), _) => Meaning::Header(carrier.header.clone()),
            (None, Meaning::PlainKey) => {
                self.note(format!(
                    "{} is taken to be the client's address. If a header carries it, give --field \
                     {}=HEADER.",
                    quoted(field),
                    printable(field)
                ));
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
                Err(bad_input!([
                    format!(
                        "{} does not know the field {} when a request comes. If a header carries \
                         it, give ",
                        self.order.platform.product(),
                        quoted(field)
                    ),
                    OptionName::Field.set_to(format!("{}=HEADER", printable(field))),
                    ". If a table gives it, give ",
                    OptionName::Lookup
                ]))
            }
            _ => Ok(part),
        }
    }

    fn part_named(&mut self, field: &str) -> Result<Meaning> {
        self.part(field, Meaning::of_name(field))
    }

    fn conditions(&mut self, written: &[rules::Condition]) -> Result<Vec<Condition>> {
        let fields = &self.order.fields;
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
        let fields = &self.order.fields;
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
