//! Between two policies on one trace: who is newly throttled, and who is newly free.

use serde_json::json;

use super::{json_key, short_key};
use crate::audit::ThrottledList;
use crate::model::text::{count, shortened};
use crate::report::Report;
use crate::report::document::{Block, Table};
use crate::report::sheet::Sheet;
use crate::run::{Change, Series};

fn first_few(keys: &ThrottledList) -> String {
    let names: Vec<String> = keys
        .top()
        .iter()
        .take(2)
        .map(|key| shortened(&short_key(&key.key), 24))
        .collect();
    match keys.count() {
        0 => "none".into(),
        all @ 1..=2 => format!("{all}: {}", names.join(", ")),
        all => format!("{}: {}, …", count(all), names.join(", ")),
    }
}

pub fn add_changes<'a>(report: &mut Report<'a>, all: &'a [Series], changes: &'a [Change]) {
    if changes.is_empty() {
        return;
    }
    let mut table = Table::new(3, ["algorithm", "newly throttled", "newly free"]);
    let mut objects = Vec::new();
    for Change {
        from,
        to,
        newly_throttled: throttled,
        newly_free: freed,
    } in changes
    {
        let from = &all[*from];
        let to = &all[*to];
        table.group(&format!("from {} to {}", from.policy(), to.policy()));
        table.push([to.full_label(), first_few(throttled), first_few(freed)]);
        let names = |keys: &ThrottledList| {
            keys.top()
                .iter()
                .map(|key| json_key(&key.key))
                .collect::<Vec<_>>()
        };
        objects.push(json!({
            "algorithm": to.algorithm,
            "variant": to.variant.name,
            "from": from.policy(),
            "to": to.policy(),
            "newly_throttled": throttled.count(),
            "newly_free": freed.count(),
            "newly_throttled_keys": names(throttled),
            "newly_free_keys": names(freed),
        }));
    }
    report.details.extend([
        Block::Heading("Keys that are newly throttled or newly free".into()),
        Block::Table(table),
        Block::AboutFile("All of them are in changes.csv.".into()),
    ]);
    report.set("changes", objects);
    report.sheets.push(Sheet::new("changes.csv", move |rows| {
        rows.header(&[
            "algorithm",
            "variant",
            "from",
            "to",
            "change",
            "key",
            "offered",
            "rejected",
        ])?;
        for Change {
            from,
            to,
            newly_throttled: throttled,
            newly_free: freed,
        } in changes
        {
            let from = &all[*from];
            let to = &all[*to];
            for (change, keys) in [("newly throttled", throttled), ("newly free", freed)] {
                for key in keys.iter() {
                    let key = key?;
                    rows.text(to.algorithm.name())
                        .text(to.variant.name.as_deref().unwrap_or_default());
                    rows.optional(Some(from.policy()))
                        .optional(Some(to.policy()))
                        .text(change);
                    rows.text(&key.key)
                        .number(key.offered)
                        .number(key.rejected)
                        .end()?;
                }
            }
        }
        Ok(())
    }));
}
