//! A policy in which each of the trace's fields has become a part of an HTTP request.

use ipnet::IpNet;

use super::condition::Condition;
use super::order::{Order, Written};
use super::translator::{Found, Translator};
use super::usage::{self, Usage};
use crate::logs::Meaning;
use crate::model::text::quoted;
use crate::model::{Error, Result};
use crate::policy::{RuleKey, Terms, WrittenRule};
use crate::trace::field::Prefix;

#[derive(Clone, PartialEq)]
pub struct KeyPart {
    pub part: Meaning,
    pub prefix: Option<Prefix>,
}

impl KeyPart {
    pub fn whole(part: Meaning) -> Self {
        Self { part, prefix: None }
    }

    pub fn may_be_absent(&self) -> bool {
        use Meaning::{Argument, Cookie, Header, User, Variables};
        matches!(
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
    /// Whether the limit skips a request that lacks every part of the key. A dash counts as lacking.
    pub needs_its_key: bool,
    pub usage: Option<Usage>,
}

impl Limit<'_> {
    pub fn blame(&self, error: Error) -> Error {
        error.at(format!("the rule {}", quoted(&self.rule.name)))
    }
}

pub struct Blueprint<'a> {
    pub exempt: Vec<Condition>,
    pub limits: Vec<Limit<'a>>,
    /// The proxies to look past. The list is empty if nothing needs the client's address.
    pub proxies: &'a [IpNet],
    pub found: Found,
}

impl<'a> Blueprint<'a> {
    pub fn of(order: &Order<'a>) -> Result<Self> {
        let set = order.set;
        let in_memory = order.workload.filter(|workload| !workload.is_split());
        let usage = in_memory
            .map(|workload| usage::of(set, workload))
            .transpose()?;
        let mut translator = Translator::new(order);
        let mut exempt = translator.conditions(set.policy.exempt());
        // A request that a filter left out of the prediction must meet no limit either.
        exempt.extend(translator.opposites_of_the_filters());
        let mut limits: Vec<Limit> = Vec::new();
        for (index, (rule, &terms)) in set.policy.rules().iter().zip(&set.terms).enumerate() {
            let key = translator.key(&rule.key);
            let names_fields =
                matches!(&rule.key, RuleKey::Made(recipe, _) if !recipe.fields.is_empty());
            let mut name = order.name.to_owned();
            if !set.policy.is_unnamed() {
                let is_safe = |character: char| character.is_ascii_alphanumeric();
                let start = String::from_iter(rule.name.chars().take(24));
                name += &format!("_{}", start.replace(|character| !is_safe(character), "_"));
            }
            while limits
                .iter()
                .any(|earlier| earlier.name.eq_ignore_ascii_case(&name))
            {
                name += &format!("_{}", index + 1);
            }
            limits.push(Limit {
                conditions: translator.conditions(&rule.conditions),
                needs_its_key: names_fields && key.iter().all(KeyPart::may_be_absent),
                usage: usage.as_ref().map(|usage| usage[index]),
                rule,
                terms,
                name,
                key,
            });
        }
        let found = translator.finish();
        let proxies = order
            .fields
            .proxies
            .as_ref()
            .filter(|_| found.uses_the_address);
        Ok(Self {
            exempt,
            limits,
            proxies: proxies.map_or(&[], |proxies| &proxies.0),
            found,
        })
    }

    /// A writer's text and notes, with what was assumed in making the blueprint.
    pub fn written(&self, text: String, mut notes: Vec<String>) -> Written {
        notes.extend_from_slice(&self.found.notes);
        Written {
            text,
            notes,
            assumes_addresses: self.found.assumes_addresses,
            ..Written::default()
        }
    }
}

/// A header's name as it is sent.
pub fn header_name(lower_case: &str) -> String {
    lower_case.replace('_', "-")
}
