//! A policy as a gateway would really count it.

use crate::algorithm::Algorithm;
use crate::gateway::{Feature, Platform};
use crate::model::text::quoted;
use crate::model::{Result, bad_input};
use crate::option_name::OptionName;
use crate::rules::Rulebook;

const MOST_OBSTACLES_SHOWN: usize = 20;

/// Pins each rule that names no algorithm: to `named`, or else to the one that suits the platform.
pub fn pinned(book: &Rulebook, platform: Platform, named: Option<Algorithm>) -> Result<Rulebook> {
    if book.routing().is_some() {
        return Err(bad_input!(
            "{} is a gateway's configuration already, and its locations cannot be written for \
             another server: write its limits as rules, as `ratesim init --policy` shows",
            book.label()
        ));
    }
    let mut book = book.clone();
    for rule in book.rules_mut() {
        rule.algorithm = rule
            .algorithm
            .or(named)
            .or(Some(platform.usual_algorithm(rule)));
    }
    Ok(book)
}

/// Takes a pinned policy. Fails with all that the platform cannot express.
pub fn as_counted(book: &Rulebook, platform: Platform, has_costs: bool) -> Result<Rulebook> {
    let mut counted = book.clone();
    let mut obstacles = Vec::from_iter(platform.clash(book));
    for rule in counted.rules_mut() {
        let found = if rule.is_concurrent() && !platform.has(Feature::RequestsInFlight) {
            vec![format!(
                "limits the requests in flight, which ratesim does not write for {}. Leave the rule out, and \
                  add that limit yourself",
                platform.product()
            )]
        } else {
            platform.count(rule, has_costs)
        };
        obstacles.extend(
            found
                .iter()
                .map(|obstacle| format!("the rule {} {obstacle}", quoted(&rule.name))),
        );
    }
    if obstacles.is_empty() {
        return Ok(counted);
    }
    obstacles.truncate(MOST_OBSTACLES_SHOWN);
    let problem = format!(
        "{} cannot express {}:\n  - {}",
        platform.product(),
        book.label(),
        obstacles.join("\n  - ")
    );
    if book.concurrent_rule().is_some() {
        return Err(bad_input!([problem]));
    }
    let able = Platform::MOST_ABLE;
    Err(bad_input!([
        problem,
        "\nA script for ",
        able.product(),
        " can do all of it: ",
        OptionName::For.set_to(able.name)
    ]))
}
