//! How an algorithm puts its check into words, for `explain` and the report's player.

use serde::Serialize;

use crate::model::text::count;

/// Why one request is accepted or refused.
#[derive(Debug, Clone, Serialize)]
pub struct Reasoning {
    /// What the key holds when the request comes.
    pub state: String,
    /// The check, in the policy's own numbers.
    pub arithmetic: String,
    /// The same state as lengths on a bar whose whole is the capacity.
    pub gauge: Vec<f64>,
}

/// Writes the check of a count against its capacity, such as `3 + 1 = 4, over 3`.
pub fn sum_against(used: u64, cost: u64, capacity: u64) -> String {
    let total = used + cost;
    let verdict = if total <= capacity { "within" } else { "over" };
    format!(
        "{} + {} = {}, {verdict} {}",
        count(used),
        count(cost),
        count(total),
        count(capacity)
    )
}

/// Writes a fraction as a decimal.
///
/// Further digits are cut off and shown as `…`. Rounding would show 0.9996 tokens as 1, beside a
/// refusal.
pub fn decimal(numerator: u128, denominator: u64) -> String {
    let denominator = u128::from(denominator);
    let whole = count((numerator / denominator) as u64);
    let remainder = numerator % denominator;
    if remainder == 0 {
        whole
    } else if (remainder * 100).is_multiple_of(denominator) {
        format!("{whole}.{:02}", remainder * 100 / denominator)
    } else {
        format!("{whole}.{:03}…", remainder * 1000 / denominator)
    }
}
