//! `ratesim list`.

use serde_json::json;

use crate::report::Report;
use crate::report::document::{Block, Table};
use crate::scenario::Scenario;

pub fn list<'a>(scenarios: &[Scenario]) -> Report<'a> {
    let mut report = Report {
        title: "Built-in scenarios".into(),
        ..Report::default()
    };
    let mut table = Table::new(3, ["", "", ""]);
    let mut numbered: Vec<(u32, &Scenario)> = (1..).zip(scenarios).collect();
    numbered.sort_by_key(|(_, scenario)| scenario.lesson.is_none());
    for (number, scenario) in numbered {
        let (group, text) = match &scenario.lesson {
            Some(lesson) => ("Lessons, in teaching order", &lesson.question),
            None => ("Traffic to start from", &scenario.title),
        };
        table.group(group);
        table.push([format!("{number:2}"), scenario.name.clone(), text.clone()]);
    }
    report.tables.push(Block::Table(table));
    report.conclusion.push(Block::Paragraph(
        "Run one with `ratesim run NAME`, or copy it with `ratesim init --from NAME`.".into(),
    ));
    let entry = |scenario: &Scenario| json!({ "name": scenario.name, "title": scenario.title, "question": scenario.lesson.as_ref().map(|lesson| &lesson.question) });
    report.set("scenarios", scenarios.iter().map(entry).collect::<Vec<_>>());
    report
}
