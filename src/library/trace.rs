//! Whole traces.

use std::sync::Arc;

use super::Rules;
use crate::model::text::{did_you_mean, quoted};
use crate::model::{Micros, Result, bad_input, check_request};
use crate::trace::extras::Wants;
use crate::trace::{Budget, Collector, MAX_KEY_BYTES, Workload};

/// Requests, sorted by time and ready for any number of simulations.
pub struct Trace {
    pub(super) workload: Workload,
    /// The policies whose fields it has kept.
    pub(super) built_for: Vec<Rules>,
}

/// Gathers a [`Trace`]. Past 2 GiB the requests go to a temporary file.
pub struct TraceBuilder {
    collector: Collector,
    built_for: Vec<Rules>,
}

impl Trace {
    /// Starts an empty trace.
    pub fn builder() -> TraceBuilder {
        TraceBuilder {
            collector: Collector::new(Budget::default()),
            built_for: Vec::new(),
        }
    }

    /// Starts an empty trace that keeps what these policies need to know of each request's fields.
    ///
    /// It is an error only if they have more different conditions, keys or costs than a trace can
    /// hold.
    pub fn builder_for(policies: &[&Rules]) -> Result<TraceBuilder> {
        let mut wants = Wants::default();
        for policy in policies {
            policy.0.add_to(&mut wants)?;
        }
        Ok(TraceBuilder {
            collector: Collector::wanting(Arc::new(wants), Budget::default()),
            built_for: policies.iter().map(|&policy| policy.clone()).collect(),
        })
    }

    /// How many requests it holds.
    pub fn requests(&self) -> u64 {
        self.workload.facts.requests
    }

    /// How many different keys they have.
    pub fn keys(&self) -> u64 {
        self.workload.facts.keys
    }
}

impl TraceBuilder {
    /// Adds a request, in any order; those at one time keep the order in which they were added.
    ///
    /// It is an error if the time is after the year 2200, the cost above 10^12, or the key empty or
    /// over 16 KiB.
    ///
    /// ```
    /// let mut trace = ratesim::Trace::builder();
    /// trace.push(2_000_000, "alice", 1)?;
    /// trace.push(1_000_000, b"\xff any bytes", 30)?;
    /// assert!(trace.push(0, "", 1).is_err());
    /// assert_eq!(trace.build()?.keys(), 2);
    /// # Ok::<(), ratesim::Error>(())
    /// ```
    pub fn push(&mut self, time_us: u64, key: impl AsRef<[u8]>, cost: u64) -> Result<()> {
        self.push_with_fields(time_us, key, cost, &[])
    }

    /// Adds a request with its fields, as names and values.
    ///
    /// Every field that the trace's policies name must be given, so that a misspelt one is an error
    /// and never a rule that matches nothing. Give `""` for one that the request lacks.
    pub fn push_with_fields(
        &mut self,
        time_us: u64,
        key: impl AsRef<[u8]>,
        cost: u64,
        fields: &[(&str, &str)],
    ) -> Result<()> {
        let key = key.as_ref();
        check_whole_request(time_us, key, cost)?;
        let values = match self.collector.extractor() {
            Some(extractor) => wanted_values(&extractor.wants, fields)?,
            None => Vec::new(),
        };
        self.collector
            .push_with(Micros(time_us), key, cost, &values[..])
    }

    /// Finishes the trace. It is an error if there are no requests.
    pub fn build(self) -> Result<Trace> {
        Ok(Trace {
            workload: self.collector.finish()?,
            built_for: self.built_for,
        })
    }
}

pub(super) fn check_whole_request(time_us: u64, key: &[u8], cost: u64) -> Result<()> {
    check_request(Micros(time_us), cost)?;
    if !(1..=MAX_KEY_BYTES).contains(&key.len()) {
        return Err(bad_input!("a key must be from 1 byte to 16 KiB long"));
    }
    Ok(())
}

/// Puts the caller's fields in the order in which they are wanted.
pub(super) fn wanted_values<'a>(wants: &Wants, fields: &[(&str, &'a str)]) -> Result<Vec<&'a str>> {
    let mut values = Vec::new();
    for wanted in &wants.fields {
        let Some(&(_, value)) = fields.iter().find(|(name, _)| *name == wanted.name) else {
            let nearest = did_you_mean(&wanted.name, fields.iter().map(|(name, _)| name));
            return Err(wanted.place.blame(format!(
                "the request has no field {}{nearest}: give it, as \"\" if it has no value",
                quoted(&wanted.name)
            )));
        };
        values.push(value);
    }
    Ok(values)
}
