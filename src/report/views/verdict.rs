//! One decision in words, for `explain`, the page's player and the playground.

use super::short_key;
use crate::model::text::{count, shortened};
use crate::model::time::approximate;
use crate::model::{Clock, Decision, HttpReply, Micros};
use crate::policy::{Rule, RuleSet, Terms};
use crate::study::explain::{RuleCheck, RuleVerdict, Settles, Standing};

/// Returns a title such as "Request 4 of 5, at 5 s".
pub fn request_title(index: usize, total: usize, time: Micros, cost: u64, clock: Clock) -> String {
    let cost = if cost == 1 {
        String::new()
    } else {
        format!(", cost {}", count(cost))
    };
    let number = count(index as u64 + 1);
    let total = count(total as u64);
    format!("Request {number} of {total}, at {}{cost}", clock.show(time))
}

/// The status and headers that the client would get.
pub fn http_reply(rule: Rule, time: Micros, decision: &Decision) -> String {
    reply_in_words(&rule.http(time, decision), decision)
}

pub fn reply_in_words(http: &HttpReply, decision: &Decision) -> String {
    let mut reply = http.status.to_string();
    if decision.delay_us > 0 {
        reply += &format!(" after {}", approximate(Micros(decision.delay_us)));
    }
    if let Some(seconds) = http.retry_after {
        reply += &format!(", Retry-After: {seconds}");
    }
    format!(
        "{reply}, X-RateLimit-Limit: {}, X-RateLimit-Remaining: {}, X-RateLimit-Reset: {}",
        http.limit, http.remaining, http.reset
    )
}

/// The terms that the headers speak of, with the status of the rule that refused.
pub fn tightest_terms(verdict: &RuleVerdict) -> Option<Terms> {
    let is_tightest = |check: &&RuleCheck| Some(check.rule) == verdict.ruling.tightest;
    let tightest = verdict.checks.iter().find(is_tightest)?.terms;
    let mut checks = verdict.checks.iter();
    let refusing = checks.find(|check| check.standing != Standing::HasRoom);
    Some(Terms {
        refusal_status: refusing
            .map_or(tightest.refusal_status, |check| check.terms.refusal_status),
        ..tightest
    })
}

pub fn headline(set: &RuleSet, verdict: &RuleVerdict) -> String {
    match (verdict.ruling.refusal, &verdict.exemption) {
        (Some(refusal), _) => {
            let never_fits = verdict.ruling.decision.retry_after_us.is_none();
            let remark = if never_fits {
                ", and it never fits"
            } else {
                ""
            };
            format!("✗ refused by {}{remark}", set.name_of(refusal.rule))
        }
        (None, Some(condition)) => format!("✓ accepted, exempt by {condition}"),
        (None, None) if verdict.checks.is_empty() => "✓ accepted, since no rule applies".into(),
        (None, None) if verdict.checks[0].terms.is_dry_run => {
            "✓ accepted, since this is a dry run".into()
        }
        (None, None) => "✓ accepted".into(),
    }
}

pub fn standing(check: &RuleCheck) -> &'static str {
    match check.standing {
        Standing::HasRoom => "has room",
        Standing::LacksRoom => "no room",
        Standing::Banned => "banned",
    }
}

/// What one rule made of a request of `client`: its name, its verdict, and why.
pub fn check_row(
    set: &RuleSet,
    check: &RuleCheck,
    verdict: &RuleVerdict,
    client: &[u8],
    clock: Clock,
) -> [String; 3] {
    let ban_end = check.banned_until.map(|end| clock.show(end));
    let mut parts = Vec::new();
    if check.key != client {
        parts.push(format!("key {}", short_key(&check.key)));
    }
    match (check.standing, ban_end) {
        (Standing::Banned, Some(end)) => parts.push(format!("the ban lasts until {end}")),
        _ if check.cost == 0 => parts.push("it costs nothing".into()),
        (_, end) => {
            parts.extend([
                check.reasoning.state.clone(),
                check.reasoning.arithmetic.clone(),
            ]);
            parts.extend(end.map(|end| format!("a ban starts, until {end}")));
        }
    }
    match (verdict.ruling.refusal, check.is_charged) {
        (Some(_), true) => parts.push(format!("the refusal is charged {}", count(check.cost))),
        (Some(_), false) if check.standing == Standing::HasRoom => parts.push("not charged".into()),
        _ => {}
    }
    parts.extend(check.settles.map(
        |Settles {
             at,
             reserved,
             final_cost,
         }| {
            format!(
                "charged {} now, and settles at {} when it ends at {}",
                count(reserved),
                count(final_cost),
                clock.show_briefly(at)
            )
        },
    ));
    let mark = if check.standing == Standing::HasRoom {
        '✓'
    } else {
        '✗'
    };
    [
        format!("  {}", shortened(set.name_of(check.rule), 24)),
        format!("{mark} {}", standing(check)),
        parts.join("; "),
    ]
}
