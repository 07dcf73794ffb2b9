//! Generates synthetic traffic. Each request's time, key, cost, duration and fields are chosen independently.

mod arrivals;
mod costs;
mod durations;
mod fields;
mod keys;

pub use arrivals::Arrivals;
pub use costs::Costs;
pub use durations::Durations;
pub use fields::Field;
pub use keys::Keys;

use super::Collector;
use super::extras::{SomeFields, WantedField};
use super::field::same_name;
use crate::model::random::stream;
use crate::model::text::compact;
use crate::model::time::seconds;
use crate::model::{Progress, Quota, Result, bad_input};

pub const MAX_GENERATED: f64 = 100e6;

#[derive(Debug, Clone)]
pub struct Generator {
    pub arrivals: Arrivals,
    pub keys: Keys,
    pub costs: Costs,
    pub durations: Option<Durations>,
    pub fields: Vec<Field>,
    /// Multiplies the number of requests. It is 1 unless a sweep varies it.
    pub load: f64,
}

/// Where the text of a wanted field comes from.
enum Origin<'a> {
    Key,
    Cost,
    Duration(&'a Durations),
    Drawn(fields::FieldDrawer<'a>),
    /// Only the scenario's other sources have the field.
    Absent,
}

impl Generator {
    /// The names by which a rule can ask for this source's fields.
    pub fn field_names(&self) -> impl Iterator<Item = &str> {
        ["key", "cost"]
            .into_iter()
            .chain(self.fields.iter().map(|field| field.name.as_str()))
    }

    fn origin_of(&self, wanted: &WantedField, seed: u64, index: u64) -> Origin<'_> {
        if wanted.is_the_duration {
            return self
                .durations
                .as_ref()
                .map_or(Origin::Absent, Origin::Duration);
        }
        let name = &wanted.name;
        match self
            .fields
            .iter()
            .find(|field| same_name(&field.name, name))
        {
            Some(field) => Origin::Drawn(field.drawer(seed, index)),
            None if same_name(name, "key") => Origin::Key,
            None if same_name(name, "cost") => Origin::Cost,
            None => Origin::Absent,
        }
    }

    /// Returns how many requests this source makes, on average.
    pub fn expected(&self, quota: &Quota) -> f64 {
        self.arrivals.expected(quota) * self.load
    }

    /// Adds this source's requests to `collector`. `index` gives it random streams that differ from
    /// those of the scenario's other sources.
    pub fn generate(
        &self,
        quota: &Quota,
        seed: u64,
        index: u64,
        collector: &mut Collector,
        progress: &dyn Progress,
    ) -> Result<()> {
        let mut keys = self.keys.drawer(stream(seed, "keys", index));
        let mut costs = stream(seed, "costs", index);
        let mut durations = stream(seed, "durations", index);
        let wanted = collector
            .extractor()
            .map_or(&[][..], |extractor| &extractor.wants.fields);
        let mut origins: Vec<Origin> = wanted
            .iter()
            .map(|field| self.origin_of(field, seed, index))
            .collect();
        let room_for = |origin: &Origin| (!matches!(origin, Origin::Absent)).then(Vec::new);
        let mut texts: Vec<Option<Vec<u8>>> = origins.iter().map(room_for).collect();
        let mut made = 0u64;
        self.arrivals.for_each(
            quota,
            self.load,
            stream(seed, "arrivals", index),
            &mut |time| {
                made += 1;
                if made.is_multiple_of(1 << 16) {
                    progress.advance(1 << 16);
                }
                let key = keys.next_name();
                let cost = self.costs.draw(&mut costs);
                for (origin, text) in origins.iter_mut().zip(&mut texts) {
                    let Some(text) = text else { continue };
                    text.clear();
                    match origin {
                        Origin::Key => text.extend(key),
                        Origin::Cost => fields::write_number(cost, text),
                        Origin::Duration(spread) => {
                            text.extend(seconds(spread.draw(&mut durations)).bytes())
                        }
                        Origin::Drawn(drawer) => drawer.write_next(key, text),
                        Origin::Absent => {}
                    }
                }
                collector.push_with(time, key, cost, &SomeFields(&texts))
            },
        )
    }
}

pub fn check_size(expected: f64) -> Result<()> {
    if expected > MAX_GENERATED {
        return Err(bad_input!(
            "this would make about {} requests, and the most is {}: lower a rate, a duration \
             or the limit",
            compact(expected),
            compact(MAX_GENERATED)
        ));
    }
    Ok(())
}
