//! Chooses the fields of each synthetic request, such as its path and its client's plan.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng};
use serde::Deserialize;

use super::Costs;
use crate::model::random::{Random, scramble, stable_hash, stream};
use crate::model::{Result, bad_input};
use crate::trace::field::same_name;

const MAX_TEXT_BYTES: usize = 1000;

#[derive(Debug, Clone)]
pub struct Field {
    pub name: String,
    pub values: Values,
    /// Whether a client has one value in all its requests.
    pub is_of_the_client: bool,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(
    untagged,
    expecting = "write text, a whole number, a list to choose from, weights such as { free = 9, pro = 1 }, \
                 or a table as `cost` takes"
)]
pub enum Values {
    Text(String),
    Number(u64),
    AnyOf(Vec<String>),
    Weighted(BTreeMap<String, f64>),
    Drawn(Costs),
}

impl Field {
    pub fn check(&self) -> Result<()> {
        if ["time", "key", "cost"]
            .iter()
            .any(|own| same_name(own, &self.name))
        {
            return Err(bad_input!(
                "every request has a time, a key and a cost already: give the field another name"
            ));
        }
        let choices = match &self.values {
            Values::Drawn(numbers) => return numbers.check(),
            values => values.choices(),
        };
        let total: f64 = choices.iter().map(|(_, weight)| weight).sum();
        if !(total > 0.0 && total.is_finite()) || choices.iter().any(|&(_, weight)| weight < 0.0) {
            return Err(bad_input!(
                "give at least one value, with no weight below 0 and at least one above 0"
            ));
        }
        if choices
            .iter()
            .any(|(text, _)| text.len() > MAX_TEXT_BYTES || text == "-")
        {
            return Err(bad_input!(
                "a value is at most 1,000 bytes long, and \"\" stands for none, not \"-\""
            ));
        }
        Ok(())
    }

    /// `source` is the index of the traffic that the field belongs to.
    pub(super) fn drawer(&self, seed: u64, source: u64) -> FieldDrawer<'_> {
        let mut total = 0.0;
        let with_running_total = |(text, weight)| {
            total += weight;
            (text, total)
        };
        FieldDrawer {
            field: self,
            choices: self
                .values
                .choices()
                .into_iter()
                .map(with_running_total)
                .collect(),
            random: stream(seed, &format!("field {}", self.name), source),
            // The seed does not depend on the source, so a client has the same value in every
            // source.
            client_seed: scramble(seed, stable_hash(self.name.as_bytes())),
        }
    }
}

impl Values {
    /// Each text that can be drawn, with its weight.
    fn choices(&self) -> Vec<(String, f64)> {
        match self {
            Self::Text(text) => vec![(text.clone(), 1.0)],
            Self::Number(number) => vec![(number.to_string(), 1.0)],
            Self::AnyOf(texts) => texts.iter().map(|text| (text.clone(), 1.0)).collect(),
            Self::Weighted(weights) => weights.clone().into_iter().collect(),
            Self::Drawn(_) => Vec::new(),
        }
    }
}

pub(super) struct FieldDrawer<'a> {
    field: &'a Field,
    /// Each text, with the sum of its weight and of those before it.
    choices: Vec<(String, f64)>,
    random: Random,
    client_seed: u64,
}

impl FieldDrawer<'_> {
    pub fn write_next(&mut self, client: &[u8], out: &mut Vec<u8>) {
        if self.field.is_of_the_client {
            self.random = Random::seed_from_u64(scramble(self.client_seed, stable_hash(client)));
        }
        if let Values::Drawn(numbers) = &self.field.values {
            return write_number(numbers.draw(&mut self.random), out);
        }
        let total = self.choices.last().map_or(1.0, |&(_, total)| total);
        let point = self.random.random_range(0.0..total);
        let chosen = self.choices.partition_point(|&(_, so_far)| so_far <= point);
        out.extend(self.choices[chosen].0.as_bytes());
    }
}

pub(super) fn write_number(number: u64, out: &mut Vec<u8>) {
    out.extend(itoa::Buffer::new().format(number).as_bytes());
}
