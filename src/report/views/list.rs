//! `ratesim list`.

use serde::Serialize;

use crate::report::Report;
use crate::report::document::{Block, Table};
use crate::scenario::Scenario;

#[derive(Serialize)]
struct ListResult<'a> {
    scenarios: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Entry<'a> {
    name: &'a str,
    title: &'a str,
    /// Only a lesson has a question.
    question: Option<&'a str>,
}

pub fn list<'a>(scenarios: &[Scenario]) -> Report<'a> {
    let entries = scenarios.iter().map(|scenario| Entry {
        name: &scenario.name,
        title: &scenario.title,
        question: scenario.lesson.as_ref().map(|lesson| &*lesson.question),
    });
    let scenarios: Vec<Entry> = entries.collect();
    let mut report = Report {
        title: "Built-in scenarios".into(),
        ..Report::default()
    };
    let mut table = Table::new(3, ["", "", ""]);
    let mut lessons = "Lessons, in teaching order";
    for (number, entry) in (1..).zip(&scenarios) {
        let (group, text) = match entry.question {
            Some(question) => (lessons, question),
            None => {
                lessons = "More lessons: policies, stores and the servers behind them";
                ("Traffic to start from", entry.title)
            }
        };
        table.group(group);
        table.push([format!("{number:2}"), entry.name.into(), text.into()]);
    }
    report.tables.push(Block::Table(table));
    report.conclusion.push(Block::Paragraph(
        "Run one with `ratesim run NAME`, or copy it with `ratesim init --from NAME`.".into(),
    ));
    report.set_result(&ListResult { scenarios });
    report
}
