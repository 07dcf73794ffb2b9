//! Writes a whole policy for a gateway.
//!
//! Each target is three things: a list of what it cannot express, a model of how it counts what it
//! can, and a writer. The writers work from a [`Blueprint`], in which the trace's fields have
//! become parts of an HTTP request.

mod blueprint;
mod condition;
mod haproxy;
mod hosts;
mod nginx;
mod overlap;
mod redis;
mod redis_memory;
mod traefik;
mod usage;

pub use self::blueprint::{Carrier, Fields};
pub use self::hosts::OddHosts;

use self::blueprint::Blueprint;
use super::Platform;
use crate::algorithm::Algorithm;
use crate::model::text::{printable, quoted, shortened};
use crate::model::{Micros, OptionName, Result, bad_input};
use crate::rules::{RuleCost, Rulebook, WrittenRule};
use crate::trace::Workload;

pub struct PolicyOrder<'a> {
    pub platform: Platform,
    /// Every rule in it is pinned.
    pub book: &'a Rulebook,
    pub name: String,
    pub fields: Fields,
    pub is_dry_run: bool,
    /// Whether to set nginx's status and `Retry-After`, which a block can have only once.
    pub sets_status: bool,
    /// Where HAProxy listens, and where it and Traefik send what they accept.
    pub listen: String,
    pub upstream: String,
}

#[derive(Default)]
pub struct PolicyExport {
    pub text: String,
    /// For Redis, a program that calls the script.
    pub caller: Option<String>,
    pub memory: Option<redis_memory::Memory>,
    pub notes: Vec<String>,
}

/// The traffic that sizes are taken from, and the instant at which the most state is live.
pub struct Sample<'a> {
    pub workload: &'a Workload,
    pub fullest_at: Micros,
}

/// Pins each rule that names no algorithm: to `named`, or else to the one that suits the platform.
pub fn pinned(book: &Rulebook, platform: Platform, named: Option<Algorithm>) -> Result<Rulebook> {
    if book.routing().is_some() {
        return Err(bad_input!(
            "{} is nginx's configuration already, and its locations cannot be written for another \
             server: write its limits as rules, as `ratesim init --policy` shows",
            book.label()
        ));
    }
    let mut book = book.clone();
    // A bare limit has a faster path, which knows of no gateway's own counting.
    book.retitle(book.label());
    for rule in book.rules_mut() {
        let is_plain = rule.fixed_burst.is_none() && counts_each_as_one(rule, false);
        let usual = match platform {
            Platform::Haproxy if is_plain => Algorithm::SlidingCounter,
            _ => Algorithm::TokenBucket,
        };
        rule.algorithm = rule.algorithm.or(named).or(Some(usual));
    }
    Ok(book)
}

/// The pinned policy as the platform will really count it. Fails if it cannot express a rule.
pub fn as_counted(book: &Rulebook, platform: Platform, has_costs: bool) -> Result<Rulebook> {
    let mut counted = book.clone();
    let mut obstacles = match platform {
        Platform::Haproxy => haproxy::counters(book).err().into_iter().collect(),
        Platform::Traefik => Vec::from_iter(traefik::check_overlap(book).err()),
        Platform::Nginx | Platform::Redis => Vec::new(),
    };
    for rule in counted.rules_mut() {
        let found = match platform {
            _ if rule.is_concurrent() => beyond_limit_conn(rule, platform),
            Platform::Nginx => nginx::count(rule, has_costs),
            Platform::Haproxy => haproxy::count(rule, has_costs),
            Platform::Traefik => traefik::count(rule, has_costs),
            Platform::Redis => Vec::new(),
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
    let lines: String = obstacles
        .iter()
        .take(20)
        .map(|obstacle| format!("\n  - {obstacle}"))
        .collect();
    let problem = format!(
        "{} cannot express {}:{lines}",
        platform.product(),
        book.label()
    );
    if book.concurrent_rule().is_some() {
        return Err(bad_input!([problem]));
    }
    Err(bad_input!([
        problem,
        "\nA script for Redis can do all of it: ",
        OptionName::For.set_to(Platform::Redis)
    ]))
}

/// `counted` is the order's policy from [`as_counted`].
pub fn export(
    order: &PolicyOrder,
    counted: &Rulebook,
    sample: Option<Sample>,
) -> Result<PolicyExport> {
    let set = counted.following(Algorithm::TokenBucket);
    let write = match order.platform {
        Platform::Redis => return redis::write(order, &set, sample),
        Platform::Nginx => nginx::write,
        Platform::Haproxy => haproxy::write,
        Platform::Traefik => traefik::write,
    };
    let usage = sample
        .map(|sample| usage::of(&set, sample.workload))
        .transpose()?;
    let blueprint = Blueprint::of(order, &set, usage)?;
    let mut export = write(order, &blueprint)?;
    export.notes.extend(blueprint.notes);
    Ok(export)
}

fn algorithm_of(rule: &WrittenRule) -> Algorithm {
    rule.algorithm.expect("an exported rule is pinned")
}

fn counts_each_as_one(rule: &WrittenRule, has_costs: bool) -> bool {
    rule.cost == RuleCost::Fixed(1) || rule.cost == RuleCost::Request && !has_costs
}

/// What keeps a limit on requests in flight from being written as nginx's `limit_conn`.
fn beyond_limit_conn(rule: &WrittenRule, platform: Platform) -> Vec<String> {
    let obstacles = [
        (platform != Platform::Nginx).then_some(
            "limits the requests in flight, which ratesim writes only for nginx. Leave it out, and \
             add that limit yourself",
        ),
        (rule.policy.burst > u16::MAX.into())
            .then_some("has over 65,535 places. The nearest is that many"),
        rule.ban.map(|_| "has a ban. The nearest is no ban"),
    ];
    obstacles.into_iter().flatten().map(String::from).collect()
}

/// What a server cannot do if all that it has is a bucket that counts requests.
fn beyond_a_plain_bucket(rule: &WrittenRule, has_costs: bool) -> Vec<String> {
    let algorithm = algorithm_of(rule);
    let obstacles = [
        (!algorithm.has_burst()).then(|| {
            format!(
                "is a {algorithm}. The nearest is algorithm = \"token-bucket\", with the same \
                 limit"
            )
        }),
        (!counts_each_as_one(rule, has_costs)).then(|| {
            "has costs. The nearest is to count requests, against the limit divided by a usual cost"
                .into()
        }),
        rule.ban.map(|_| {
            "has a ban. The nearest is no ban, with a lower limit and a small burst".into()
        }),
        rule.counts_refused
            .then(|| "counts refusals. The nearest is to count only what is accepted".into()),
    ];
    obstacles.into_iter().flatten().collect()
}

/// A line of comment in which no text of the user's can end the comment. It is kept short, since
/// nginx reads no line of over 4 kB.
fn comment(text: &str) -> String {
    format!("# {}\n", shortened(&printable(text), 300))
}
