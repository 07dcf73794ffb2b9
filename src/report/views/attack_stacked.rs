//! `ratesim attack`, for stacked limits.

use serde_json::json;

use super::results::{Object, object, rule_fields};
use super::times;
use crate::model::text::{count, shortened};
use crate::model::time::approximate;
use crate::report::Report;
use crate::report::chart::palette::colour_of;
use crate::report::chart::{Chart, Unit};
use crate::report::document::{Block, Table};
use crate::report::plots::bars::{Bars, bar_chart};
use crate::report::sheet::Sheet;
use crate::rules::Rule;
use crate::study::attack_stacked::StackedAttack;

fn target(attack: &StackedAttack) -> Rule {
    attack.set.terms[usize::from(attack.rule)].rule()
}

/// The worst case of the rule under attack, if it were the only one.
fn alone(attack: &StackedAttack) -> u64 {
    let Rule { algorithm, policy } = target(attack);
    algorithm.bound(&policy)
}

pub fn attack_stacked<'a>(attacks: &[StackedAttack]) -> Report<'a> {
    let label = attacks[0].set.book.label();
    let mut report = Report {
        title: format!("The worst case at {label}"),
        ..Report::default()
    };
    report.intro.push(Block::Paragraph(
        "The most that one client can be served in each limit's window, with all the limits in \
         force."
            .into(),
    ));
    let mut table = Table::new(
        1,
        [
            "algorithm",
            "achieved",
            "times\nthe limit",
            "proven\nbound",
            "this limit\nalone",
        ],
    );
    let mut results: Vec<Object> = Vec::new();
    for attack in attacks {
        let StackedAttack {
            set,
            rule,
            peak,
            bound,
            ..
        } = attack;
        let policy = target(attack).policy;
        table.group(&format!(
            "In any {}, against {}",
            approximate(policy.window),
            set.name_of(*rule)
        ));
        table.push([
            set.contender.to_string(),
            count(*peak),
            times(*peak, policy.limit),
            count(*bound),
            count(alone(attack)),
        ]);
        let mut fields = rule_fields(target(attack));
        fields.extend(object(json!({
            "algorithm": set.contender,
            "rule": set.name_of(*rule),
            "peak_window": peak,
            "bound": bound,
            "bound_alone": alone(attack),
        })));
        results.push(fields);
    }
    report.tables.push(Block::Table(table));
    if attacks.iter().any(|attack| attack.peak < attack.bound) {
        report.findings.push(
            "Where the attack falls short of the bound, the true worst case lies from one to the \
             other."
                .into(),
        );
    }
    if attacks.iter().any(|attack| attack.peak > alone(attack)) {
        report.findings.push(
            "A limit can be passed by more than it would be alone: another limit's queue holds \
             requests back, and they are then served together."
                .into(),
        );
    }
    report.settings.push(("policy".into(), label));
    report.set("results", &results);
    report
        .sheets
        .push(Sheet::of_objects("summary.csv", results));

    let row = |StackedAttack { set, rule, .. }: &StackedAttack| {
        (
            format!("{}: {}", shortened(set.name_of(*rule), 24), set.contender),
            colour_of(set.contender),
        )
    };
    let in_limits = |title, amount: fn(&StackedAttack) -> u64| {
        let ratio = |attack| Some(amount(attack) as f64 / target(attack).policy.limit as f64);
        Bars::new(
            title,
            Unit::Times,
            "times the limit",
            attacks.iter().map(ratio),
        )
        .against(1.0)
    };
    let caption = "The most served in each limit's own window by an attacker who knows the \
                   algorithm. The dashed line is that limit.";
    let chart = bar_chart(
        Chart::new("attack", &report.title, caption),
        &attacks.iter().map(row).collect::<Vec<_>>(),
        vec![
            in_limits("achieved under all the limits", |attack| attack.peak),
            in_limits("that limit alone", alone),
        ],
    );
    report.charts.push(chart.on_one_scale());
    report
}
