//! What the rules that settle held, against what was really used.

use super::times;
use crate::audit::SettledAudit;
use crate::backend::Backend;
use crate::figures::RuleFigure;
use crate::model::text::{count, percent, plural, quoted, shortened};
use crate::policy::{Policy, WrittenRule};
use crate::report::document::{Block, Table};
use crate::report::plots::Comparison;
use crate::run::Series;

const MOST_RULES: usize = 6;
const COLUMNS: [(RuleFigure, &str); 5] = [
    (RuleFigure::ServedCost, "cost\nserved"),
    (RuleFigure::RefusedCost, "cost\nrefused"),
    (RuleFigure::Unused, "held and\nnever used"),
    (RuleFigure::ChargedLate, "charged\nlate"),
    (RuleFigure::RefusedWithRoom, "refused\nwith room"),
];

pub fn table(compared: Comparison) -> Vec<Block> {
    let headings = COLUMNS.map(|(_, heading)| heading);
    let mut table = Table::new(1, ["", "worst\nwindow"].into_iter().chain(headings));
    table.meanings = vec![RuleFigure::PeakWindow.meaning()];
    table
        .meanings
        .extend(COLUMNS.map(|(figure, _)| figure.meaning()));
    for group in compared.groups() {
        let policy = &group[0].set.policy;
        for rule in group[0].settled_rules(MOST_RULES) {
            let name = policy.given_name(rule).map(|name| shortened(name, 24));
            let variant = compared
                .has_groups()
                .then(|| compared.group(&group[0].variant));
            let title = Vec::from_iter(variant.into_iter().chain(name)).join(": ");
            if group.len() > 1 && !title.is_empty() {
                table.group(&title);
            }
            for series in group {
                let figure = |name| series.rule_figure(Backend::MEMORY, rule, name).unwrap_or(0);
                let is_alone = group.len() == 1 && !title.is_empty();
                let name = if is_alone {
                    title.clone()
                } else {
                    series.algorithm.to_string()
                };
                let limit = series.set.terms[rule].quota.limit;
                let cells = [name, times(figure(RuleFigure::PeakWindow), limit)];
                table.push(
                    cells
                        .into_iter()
                        .chain(COLUMNS.map(|(name, _)| count(figure(name)))),
                );
            }
        }
    }
    if table.rows.is_empty() {
        return Vec::new();
    }
    vec![
        Block::Heading("Settled after the response".into()),
        Block::Table(table),
    ]
}

/// `group` holds the results of one policy.
pub fn findings(group: &[Series]) -> Vec<String> {
    let mut sentences = Vec::new();
    for rule in group[0].settled_rules(MOST_RULES) {
        let one = OneRule { group, rule };
        sentences.extend(
            [one.went_over(), one.late_refund(), one.held_back()]
                .into_iter()
                .flatten(),
        );
    }
    sentences
}

/// One rule, under each algorithm that was tried.
struct OneRule<'a> {
    group: &'a [Series],
    rule: usize,
}

impl OneRule<'_> {
    fn policy(&self) -> &Policy {
        &self.group[0].set.policy
    }

    fn written(&self) -> &WrittenRule {
        &self.policy().rules()[self.rule]
    }

    fn settled<'s>(&self, series: &'s Series) -> &'s SettledAudit {
        series.rules[self.rule]
            .settled
            .as_ref()
            .expect("the rule settles")
    }

    /// Names the rule as the subject of a sentence.
    fn subject(&self, series: &Series) -> String {
        let algorithm = series.set.terms[self.rule].algorithm;
        match self.policy().given_name(self.rule) {
            None => algorithm.to_string(),
            Some(name) if self.group.len() == 1 => format!("The rule {}", quoted(name)),
            Some(name) => format!("Under {algorithm}, the rule {}", quoted(name)),
        }
    }

    fn peak(&self, series: &Series) -> u64 {
        series.rules[self.rule].audit.worst.peak
    }

    /// Only what is beyond an algorithm's own worst case can be put down to the late charge.
    fn went_over(&self) -> Option<String> {
        let excess = |series: &&Series| {
            let terms = series.set.terms[self.rule];
            self.peak(series)
                .saturating_sub(terms.algorithm.bound(&terms.quota))
        };
        let series = self.group.iter().rev().max_by_key(excess)?;
        let settled = self.settled(series);
        let is_worth_a_word = excess(&series) > self.written().quota.limit / 100;
        (is_worth_a_word && settled.charged_late > 0).then(|| {
            format!(
                "{} served {} in one window, {} the limit, which is past the algorithm's own worst \
                 case. It learnt of {} of all cost only when the requests had ended.",
                self.subject(series),
                count(self.peak(series)),
                times(self.peak(series), self.written().quota.limit),
                percent(settled.charged_late, settled.used)
            )
        })
    }

    fn late_refund(&self) -> Option<String> {
        // A fleet has other ways to pass a burst.
        let has_passed_its_burst = |series: &&Series| {
            series.fleet.is_none() && self.settled(series).most_beyond_the_bucket > 0
        };
        let series = self.group.iter().find(has_passed_its_burst)?;
        Some(format!(
            "{} served up to {} more than its burst and its refill allow. A refund is credited \
             even if the bucket has refilled since the reservation.",
            self.subject(series),
            count(self.settled(series).most_beyond_the_bucket)
        ))
    }

    fn held_back(&self) -> Option<String> {
        let with_room = |series: &&Series| self.settled(series).refused_with_room;
        let series = self.group.iter().rev().max_by_key(with_room)?;
        let settled = self.settled(series);
        // A ban refuses whatever room there is, and that is no fault of the reservation.
        (settled.unused > 0 && settled.refused_with_room > 0 && self.written().ban.is_none()).then(|| {
            format!(
                "{} held {} that was never used, {} of its reservations, and refused {} for which \
                 the true use had room.",
                self.subject(series),
                count(settled.unused),
                percent(settled.unused, settled.reserved),
                plural(settled.refused_with_room, "request")
            )
        })
    }
}
