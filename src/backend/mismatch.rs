//! Compares a store's answers with memory's.

use super::store::{Calls, Replayed};
use crate::model::text::quoted;
use crate::model::time::seconds;

/// The calls whose answers differ in any field.
pub struct Mismatches {
    pub count: u64,
    /// A description of the first call that differs.
    pub first: Option<String>,
}

impl Mismatches {
    /// `product` is the name of the store that gave the answers.
    pub fn between(calls: Calls, answers: &Replayed, product: &str) -> Self {
        assert_eq!(
            calls.list.len(),
            answers.rulings.len(),
            "a store answers every call"
        );
        let pairs = || calls.list.iter().zip(&answers.rulings);
        let differing = || pairs().filter(|(call, answer)| call.ruling != **answer);
        let first = differing().next().map(|(call, answer)| {
            let request = calls.trace.get(call.row as usize);
            format!(
                "{} for key {} at {} s, cost {}: memory gave {:?}, {product} gave {answer:?}",
                calls.selector.set.contender,
                quoted(calls.trace.names.name(request.key)),
                seconds(call.stamp),
                request.cost,
                call.ruling
            )
        });
        Self {
            count: differing().count() as u64,
            first,
        }
    }
}
