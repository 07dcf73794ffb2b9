//! Says which errors a test of a server could have caught, and how to catch the rest.

use crate::model::text::{count, quoted};
use crate::model::time::approximate;
use crate::model::{Micros, Span};
use crate::verify::server::{BlindSpot, Setting, Settings, Verdict};

pub fn about_sensitivity(verdict: &Verdict, settings: &Settings) -> Vec<String> {
    let sensitivity = &verdict.sensitivity;
    if sensitivity.met_no_rule {
        return vec!["No request fell under a rule that could refuse it.".into()];
    }
    let mut lines = Vec::new();
    if sensitivity.is_enough() {
        lines.push(
            "An error of a fifth in a limit, a window or a burst would have shown. A smaller one \
             may not."
                .into(),
        );
    } else {
        let by_rule = sensitivity
            .blind_spots
            .chunk_by(|one, other| one.rule == other.rule);
        lines.extend(by_rule.map(|spots| hidden_errors(verdict, spots)));
        if let Some(after) = sensitivity.needs_arrival_after {
            lines.push(format!(
                "The server may well be wrong. The policy fits only if a served request took over \
                 {} to reach the limiter, and no refused one did.",
                approximate(after)
            ));
        }
        lines.push(remedy(verdict, settings));
    }
    if let Some(within) = sensitivity.arrives_within {
        lines.push(format!(
            "The slowest answer took {}. Every request is taken to have reached the limiter within \
             {}, as the refused ones did.",
            approximate(verdict.slowest_answer()),
            approximate(within)
        ));
    }
    lines
}

/// All of `spots` must belong to one rule.
fn hidden_errors(verdict: &Verdict, spots: &[BlindSpot]) -> String {
    let value = |spot: &BlindSpot| match spot.setting {
        Setting::Window => Span(Micros(spot.value)).to_string(),
        Setting::Limit | Setting::Burst => count(spot.value),
    };
    let in_words = |same: &[BlindSpot]| {
        let values: Vec<String> = same.iter().map(value).collect();
        format!("a {} of {}", same[0].setting, values.join(" or "))
    };
    let errors: Vec<String> = spots
        .chunk_by(|one, other| one.setting == other.setting)
        .map(in_words)
        .collect();
    let set = &verdict.closest().set;
    let name = set.policy.given_name(spots[0].rule.into());
    let of_rule = name.map_or(String::new(), |name| {
        format!(" in the rule {}", quoted(name))
    });
    format!(
        "The statuses would also fit {}{of_rule}.",
        errors.join(", or ")
    )
}

fn remedy(verdict: &Verdict, settings: &Settings) -> String {
    const REPLAY: &str =
        "replay a trace that uses up the limit, and that goes on asking until room has come back";
    let closest = verdict.closest();
    let rules = || {
        verdict
            .sensitivity
            .blind_spots
            .iter()
            .map(|spot| usize::from(spot.rule))
    };
    let Some(wanted) = verdict.plan.wanted_caps else {
        return format!("To tell, {REPLAY}.");
    };
    let mut flags = Vec::new();
    if wanted.most_requests > settings.caps.most_requests {
        flags.push(format!("--max-requests {}", wanted.most_requests));
    }
    if wanted.most_time > settings.caps.most_time {
        flags.push(format!("--max-duration {}", Span(wanted.most_time)));
    }
    let punishes_overload = |rule: usize| {
        let terms = closest.set.terms[rule];
        terms.ban.is_some() || terms.counts_refused
    };
    if verdict.refused() > 0 && rules().any(|rule| !closest.judgement.may_have_refused[rule]) {
        format!("The test aims at the rule that is reached first. For another, {REPLAY}.")
    } else if rules().any(punishes_overload) {
        "A steady overload is never served under a ban, or where refusals count. To tell, replay a \
         trace that uses up the limit and then pauses."
            .into()
    } else if !flags.is_empty() {
        format!(
            "The caps cut the test short. To run all of it, give {}.",
            flags.join(" ")
        )
    } else {
        format!(
            "The times of the requests are known too roughly for this limit: the slowest answer \
             took {}. Try a path that answers sooner, a nearer machine, or --algorithm.",
            approximate(verdict.slowest_answer())
        )
    }
}
