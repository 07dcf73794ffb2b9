//! What `tune` recommends, in words and as something to paste.

use super::sought;
use crate::algorithm::Algorithm;
use crate::logs::Reading;
use crate::model::Result;
use crate::model::text::{count, listed, percent, plural, printable, quoted, shell_word};
use crate::model::time::MINUTE;
use crate::policy::{Point, Policy, Rule};
use crate::report::Report;
use crate::report::document::{Block, Table};
use crate::report::views::answer::conditions;
use crate::report::views::short_key;
use crate::study::tune::{Drivers, Question, Tuning};

/// The setting to use, and the conditions under which it was found.
pub fn advice(question: &Question, Rule { algorithm, quota }: Rule, reading: &Reading) -> String {
    let setup = &question.setup;
    let mut advice = if question.given.seeks_burst() {
        format!(
            "{algorithm} with a burst of {} at {}",
            count(quota.burst),
            quota.rate()
        )
    } else {
        format!("{algorithm} at {quota}")
    };
    if let Some(name) = setup.policy.name_of_lead() {
        advice += &format!(" for the rule {}", quoted(name));
    }
    advice += &conditions(setup.scope().mixes_clients(), setup.fleet.as_ref(), reading);
    match &question.excluded[..] {
        [] => {}
        few @ ([_] | [_, _] | [_, _, _]) => {
            advice += &format!(
                ", leaving out {}",
                listed(few.iter().map(|key| short_key(key)))
            )
        }
        many => advice += &format!(", leaving out {}", plural(many.len() as u64, "client")),
    }
    advice
}

fn names(drivers: &Drivers) -> String {
    listed(drivers.keys.iter().map(|key| short_key(key)))
}

pub fn lead_with_drivers(
    report: &mut Report,
    question: &Question,
    tuning: &Tuning,
    drivers: &Drivers,
    recommended: Rule,
) {
    let (drive, them) = if drivers.keys.len() == 1 {
        ("drives", "it")
    } else {
        ("drive", "them")
    };
    let clients = plural(drivers.keys.len() as u64, "client");
    let exclusion = |key| format!("--exclude {}", shell_word(printable(key)));
    let mut flags: Vec<String> = drivers.keys.iter().map(exclusion).collect();
    if question.setup.policy.mixes_clients() {
        flags.push(Point::Filtered.flag().with_flags());
    }
    let story = format!(
        "{} sent {} of the requests. With {them}, {} needs a {} of {}; everyone else needs only \
         {}. To leave {them} out of every figure, give {}.",
        names(drivers),
        percent(drivers.requests, tuning.requests),
        recommended.algorithm,
        question.given.sought_name(),
        sought(question, &recommended.quota),
        sought(question, &drivers.rule.quota),
        flags.join(" ")
    );
    let name = question.given.sought_name();
    let headers = [
        "algorithm".into(),
        format!("{name}\nwith {them}"),
        format!("{name}\nwithout {them}"),
        "others' share\nrejected".into(),
    ];
    let mut table = Table::new(1, headers);
    for edge in &drivers.edges {
        let answer = tuning
            .answers
            .iter()
            .find(|answer| answer.series.rule().algorithm == edge.shape.algorithm);
        let [with, without] = [
            answer.map(|answer| answer.series.quota()),
            edge.rule().map(|rule| rule.quota),
        ]
        .map(|quota| quota.map_or("none".into(), |quota| sought(question, &quota)));
        let share = edge.found.map_or("-".into(), |(_, harm)| {
            percent(harm.rejected, drivers.other_requests)
        });
        table.push([edge.shape.algorithm.to_string(), with, without, share]);
    }
    report.intro.extend([
        Block::Heading(format!("{clients} {drive} the answer")),
        Block::Paragraph(story),
        Block::Table(table),
    ]);
    report
        .tables
        .push(Block::Heading(format!("With {them} in the traffic")));
}

/// The command that exports the rule for the same key and filter.
fn export_command(
    question: &Question,
    Rule { algorithm, quota }: Rule,
    traffic: &[String],
) -> String {
    let platform = question.platform.name;
    let mut command = format!(
        "ratesim export --for {platform} --algorithm {algorithm} --limit {}",
        quota.rate()
    );
    if algorithm.has_burst() {
        command += &format!(" --burst {}", quota.burst);
    }
    if algorithm == Algorithm::SubWindow {
        command += &format!(" --sub-windows {}", quota.sub_windows);
    }
    if question.setup.scope().mixes_clients() {
        command += &format!(" --scope {}", question.setup.scope());
    }
    let written = question.setup.policy.lead();
    command.extend(
        written
            .reserve
            .iter()
            .map(|sum| format!(" --reserve {}", shell_word(sum.to_string()))),
    );
    command.extend(
        written
            .count_if
            .iter()
            .map(|condition| format!(" --count-if {}", shell_word(&condition.text))),
    );
    if let Some(fleet) = &question.setup.fleet {
        command += &format!(
            " --gateways {} --store {} --routing {}",
            fleet.gateway_count(),
            fleet.store,
            fleet.routing
        );
    }
    for argument in traffic {
        command += &format!(" {}", shell_word(argument));
    }
    command
}

/// The lines to put into the tuned rule.
fn as_settings(policy: &Policy, Rule { algorithm, quota }: Rule) -> String {
    let name = &policy.lead().name;
    if policy.routing().is_some() {
        let a_minute = quota.rate().count_in(MINUTE);
        let burst = (quota.burst > 1).then(|| format!(", and at most burst={}", quota.burst - 1));
        return format!(
            "# For the zone {}: rate={a_minute}r/m{}",
            quoted(name),
            burst.unwrap_or_default()
        );
    }
    let mut lines = format!(
        "# In the rule {}:\nlimit = \"{}\"\nalgorithm = \"{algorithm}\"",
        quoted(name),
        quota.rate()
    );
    if algorithm.has_burst() {
        lines += &format!("\nburst = {}", quota.burst);
    }
    lines
}

pub fn conclusion(
    question: &Question,
    tuning: &Tuning,
    reading: &Reading,
    export: Result<Vec<String>>,
) -> Vec<Block> {
    let reasons = Block::Bullets(tuning.recommendation.reasons.clone());
    let Some(rule) = tuning.recommendation.rule else {
        let heading = "No setting meets all that was asked";
        return vec![Block::Heading(heading.into()), reasons];
    };
    let mut heading = format!("Recommendation: {}", advice(question, rule, reading));
    if let Some(drivers) = &tuning.drivers {
        heading += &format!(", or {} without {}", drivers.rule.quota, names(drivers));
    }
    let policy = &question.setup.policy;
    let next_step = match export {
        _ if !policy.is_unnamed() => Block::Code(as_settings(policy, rule)),
        Ok(traffic) => Block::Code(export_command(question, rule, &traffic)),
        Err(obstacle) => Block::Paragraph(format!(
            "`ratesim export` cannot write this as it is: {obstacle}."
        )),
    };
    vec![Block::Heading(heading), reasons, next_step]
}
