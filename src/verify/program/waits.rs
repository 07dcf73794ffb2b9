//! Judges the waits that a program gives with its refusals.

use super::finding::{Finding, WRONG_WAIT};
use super::quirk::Kind;
use super::request::{Exchange, ProgramAnswer, expected};
use crate::model::time::{MICROSECOND, MILLISECOND, SECOND, approximate};
use crate::model::{Decision, Micros};
use crate::policy::Rule;

/// The exact wait and the program's, if there are both.
fn both_waits(decision: &Decision, answer: &ProgramAnswer) -> Option<(Micros, Micros)> {
    let exact = decision.retry_after_us.filter(|_| !decision.accepted)?;
    Some((Micros(exact), answer.retry_after?))
}

/// A wait may be rounded up to the clock's tick.
pub fn is_right_wait(decision: &Decision, answer: &ProgramAnswer, tick: Micros) -> bool {
    both_waits(decision, answer)
        .is_none_or(|(exact, given)| (exact..=exact.next_multiple_of(tick)).contains(&given))
}

/// Says how the waits are wrong, if any is. A key's waits are judged only as far as its
/// decisions are the rule's.
pub fn judge_waits(rule: Rule, exchanges: &[&Exchange], tick: Micros) -> Option<Finding> {
    let mut waits = Vec::new();
    let mut are_all_right = true;
    for exchange in exchanges.iter().flat_map(|whole| whole.by_key()) {
        let both = expected(rule, &exchange.requests).zip(&exchange.answers);
        for (decision, answer) in
            both.take_while(|(decision, answer)| decision.accepted == answer.accepted)
        {
            are_all_right &= is_right_wait(&decision, answer, tick);
            waits.extend(both_waits(&decision, answer));
        }
    }
    if are_all_right {
        return None;
    }
    let most = |error: fn(Micros, Micros) -> Micros| {
        let errors = waits.iter().map(|&(exact, given)| error(exact, given));
        errors.max().unwrap_or_default()
    };
    let too_short = most(|exact, given| exact.saturating_sub(given));
    let too_long = most(|exact, given| given.saturating_sub(exact));
    let are_in = |unit: Micros| {
        let is_near = |&(exact, given): &(Micros, Micros)| given.0.abs_diff(exact / unit) <= 1;
        waits.iter().all(is_near)
    };
    let are_whole = |unit| waits.iter().all(|(_, given)| given.is_multiple_of(unit));
    let error = too_short.max(too_long);
    let early = match too_short {
        Micros::ZERO => "",
        _ => " A client that waits as it is told can be refused again, so round up.",
    };
    let (kind, how) = if error <= MILLISECOND || error <= SECOND && are_whole(SECOND) {
        let error = approximate(error.max(MICROSECOND));
        let how = format!("are off by up to {error}.{early}");
        (Kind::Rounding, how)
    } else if are_in(MILLISECOND) || are_in(SECOND) {
        let unit = if are_in(SECOND) { "" } else { "milli" };
        let how = format!("are in {unit}seconds. Print microseconds.");
        (Kind::Fault, how)
    } else if too_short > MILLISECOND {
        let how = format!(
            "are up to {} too short, so a client that waits as it is told is refused again.",
            approximate(too_short)
        );
        (Kind::Fault, how)
    } else {
        let how = format!(
            "are up to {} too long, so a client that obeys them gets less than its limit.",
            approximate(too_long)
        );
        (Kind::Fault, how)
    };
    let text = format!("Its decisions are right, but the waits after its refusals {how}");
    Some(Finding {
        error: Some(error),
        ..Finding::new(kind, WRONG_WAIT, text)
    })
}
