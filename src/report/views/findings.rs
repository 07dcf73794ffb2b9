//! A few sentences, worked out from a run's figures.

use super::times;
use crate::algorithm::Algorithm;
use crate::figures::Figure;
use crate::model::text::{bytes, count, listed, percent, plural, quoted};
use crate::model::time::approximate;
use crate::model::{Clock, Micros};
use crate::report::plots::Comparison;
use crate::run::Series;

/// Whether the series exceeded its limit only by the burst that a bucket is meant to allow.
fn is_intended_burst(series: &Series) -> bool {
    let algorithm = series.rule().algorithm;
    let peak = series.audit.worst.peak;
    series.is_over_limit()
        && algorithm.has_burst()
        && !algorithm.queues()
        && peak <= algorithm.bound(&series.quota())
}

/// Finds the series with the highest value of `figure`, unless all are 0. The earliest wins a tie.
fn highest<'a>(
    all: impl DoubleEndedIterator<Item = &'a Series>,
    figure: Figure,
) -> Option<&'a Series> {
    all.rev()
        .max_by_key(|series| series.figure(figure))
        .filter(|series| series.figure(figure) > 0)
}

pub(super) fn names<'a>(all: impl Iterator<Item = &'a Series>) -> Option<String> {
    Some(listed(all.map(|series| series.rule().algorithm.name()))).filter(|names| !names.is_empty())
}

pub fn findings(compared: Comparison, clock: Clock) -> Vec<String> {
    if compared.has_groups() {
        return compared
            .groups()
            .map(|group| in_brief(compared, group))
            .collect();
    }
    let all = compared.all;
    if all.iter().all(|series| {
        series.audit.rejected == 0
            && series.audit.max_delay == Micros::ZERO
            && !series.is_over_limit()
    }) {
        let peak = all[0].audit.worst.peak;
        let limit = all[0].quota().limit;
        return vec![format!(
            "Nobody was refused or made to wait: the busiest window held {}, {} of the limit.",
            count(peak),
            percent(peak, limit)
        )];
    }
    let sentences = [
        leak(compared, clock),
        burst(all),
        held(all),
        queue(all),
        wrongly_rejected(all),
        memory(all),
        failure_policy(all),
    ];
    sentences.into_iter().flatten().collect()
}

fn leak(compared: Comparison, clock: Clock) -> Option<String> {
    let leaking = || {
        compared
            .all
            .iter()
            .filter(|series| series.is_over_limit() && !is_intended_burst(series))
    };
    let series = highest(leaking(), Figure::PeakWindow)?;
    let others = leaking()
        .filter(|other| other.algorithm != series.algorithm)
        .map(|other| {
            format!(
                " {} reached {}.",
                other.algorithm,
                times(other.audit.worst.peak, other.quota().limit)
            )
        });
    let worst = &series.audit.worst;
    let quota = series.quota();
    let within = match series.episode.as_ref()?.took {
        Micros::ZERO => "at one instant,".into(),
        took => format!("within {}, from", approximate(took)),
    };
    let amount = if compared.weighted {
        format!("a cost of {}", count(worst.peak))
    } else {
        plural(worst.peak, "request")
    };
    Some(format!(
        "{} let {amount} through for {} {within} {}: {} the limit.{}",
        series.rule().algorithm,
        if series.has_one_global_limit() {
            "all clients together".into()
        } else {
            quoted(&worst.key)
        },
        clock.show(worst.start),
        times(worst.peak, quota.limit),
        others.collect::<String>()
    ))
}

fn burst(all: &[Series]) -> Option<String> {
    let series = highest(
        all.iter().filter(|series| is_intended_burst(series)),
        Figure::PeakWindow,
    )?;
    Some(format!(
        "{} served {} in one window. That excess is its intended burst: up to {} at once, \
         plus the refill.",
        series.rule().algorithm,
        count(series.audit.worst.peak),
        count(series.quota().burst)
    ))
}

fn whom(series: &Series) -> &'static str {
    if series.has_one_global_limit() {
        "all clients together"
    } else {
        "a key"
    }
}

fn held(all: &[Series]) -> Option<String> {
    Some(format!(
        "{} never served {} more than the limit in any window.",
        names(all.iter().filter(|series| !series.is_over_limit()))?,
        whom(&all[0])
    ))
}

fn queue(all: &[Series]) -> Option<String> {
    let series = highest(all.iter(), Figure::MaxDelay)?;
    Some(format!(
        "{} smoothed its output by making requests wait: up to {}, with up to {} queued for \
         {}.",
        series.rule().algorithm,
        approximate(series.audit.max_delay),
        count(series.audit.queue_depth),
        whom(series)
    ))
}

fn wrongly_rejected(all: &[Series]) -> Option<String> {
    let Series {
        algorithm, audit, ..
    } = highest(all.iter(), Figure::WronglyRejected)?;
    let share = percent(audit.wrongly_rejected, audit.rejected);
    Some(format!(
        "{algorithm} refused {} that had room in the window: {share} of its rejections.",
        plural(audit.wrongly_rejected, "request")
    ))
}

fn memory(all: &[Series]) -> Option<String> {
    let size = |series: &Series| series.figure(Figure::MemoryBytes);
    let most = highest(all.iter(), Figure::MemoryBytes)?;
    let least = all.iter().min_by_key(|series| size(series))?;
    (size(least) > 0 && size(most) >= 3 * size(least)).then(|| {
        let large = bytes(size(most));
        let small = bytes(size(least));
        format!(
            "{} kept the most state: {large} by the model, against {small} for {}.",
            most.algorithm, least.algorithm
        )
    })
}

fn failure_policy(group: &[Series]) -> Option<String> {
    let fleet = group[0]
        .fleet
        .as_ref()
        .filter(|fleet| fleet.policy_accepted + fleet.policy_rejected > 0)?;
    let accepted = count(fleet.policy_accepted);
    let rejected = count(fleet.policy_rejected);
    Some(format!(
        "With no answer from the store, the gateways' fallback accepted {accepted} and \
         refused {rejected}."
    ))
}

/// Sums up one of several variants in a sentence or two.
fn in_brief(compared: Comparison, group: &[Series]) -> String {
    let series = highest(group.iter(), Figure::PeakWindow).unwrap_or(&group[0]);
    let audit = &series.audit;
    let limit = series.quota().limit;
    let note = if is_intended_burst(series) && series.fleet.is_none() {
        ", which is its intended burst"
    } else {
        ""
    };
    let who = if group.len() > 1 {
        format!(" ({})", series.rule().algorithm)
    } else {
        String::new()
    };
    let rejected = || group.iter().map(|series| series.audit.rejected);
    let share = |rejected: Option<u64>| percent(rejected.unwrap_or(0), audit.requests());
    let least = share(rejected().min());
    let most = share(rejected().max());
    // The sliding counter stands in for an exact limiter, so what counts is how often it is wrong.
    let accuracy = match group {
        [only] if only.rule().algorithm == Algorithm::SlidingCounter && only.fleet.is_none() => {
            format!(
                "{} of decisions were wrong ({} leaked, {} wrongly rejected); ",
                percent(audit.leaked + audit.wrongly_rejected, audit.requests()),
                count(audit.leaked),
                count(audit.wrongly_rejected)
            )
        }
        _ => String::new(),
    };
    format!(
        "{}: {accuracy}the worst window served {} the limit{who}{note}, and {} of requests were \
         rejected. {}",
        compared.group(&series.variant),
        times(audit.worst.peak, limit),
        if least == most {
            least
        } else {
            format!("{least} to {most}")
        },
        failure_policy(group).unwrap_or_default()
    )
    .trim_end()
    .into()
}
