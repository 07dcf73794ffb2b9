//! How an algorithm puts its check into words, for `explain` and the report's player.

use serde::Serialize;

use crate::model::text::count;

#[derive(Debug, Clone, Serialize)]
pub struct Reasoning {
    /// What the key holds when the request comes.
    pub state: String,
    /// The check, in the policy's own numbers.
    pub arithmetic: String,
    /// The same state as lengths on a bar whose whole is the capacity.
    pub gauge: Vec<f64>,
}

/// `3 + 1 = 4, over 3`.
pub fn sum_against(used: u64, cost: u64, capacity: u64) -> String {
    let verdict = if used + cost <= capacity { "within" } else { "over" };
    format!("{} + {} = {}, {verdict} {}", count(used), count(cost), count(used + cost), count(capacity))
}

/// A fraction as a decimal. Digits are cut, not rounded, and `…` says so: 0.9996 tokens is not 1.
pub fn decimal(numerator: u128, denominator: u64) -> String {
    let denominator = u128::from(denominator);
    let (whole, rest) = (count((numerator / denominator) as u64), numerator % denominator * 100);
    match (rest / denominator, rest % denominator) {
        (0, 0) => whole,
        (hundredths, 0) => format!("{whole}.{hundredths:02}"),
        _ => format!("{whole}.{:03}…", rest * 10 / denominator),
    }
}
