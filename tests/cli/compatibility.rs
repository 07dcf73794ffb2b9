//! What was stored with format 1 must still be read, and still give what it gave. Never regenerate
//! these files.

use serde_json::Value;

use crate::support::Sandbox;

/// Fields may be added, and sentences reworded.
fn assert_keeps(stored: &Value, now: &Value, place: &str) {
    match stored {
        Value::Object(fields) => {
            for (name, value) in fields.iter().filter(|(name, _)| *name != "warnings") {
                let found = now
                    .get(name)
                    .unwrap_or_else(|| panic!("{place}.{name} is gone"));
                assert_keeps(value, found, &format!("{place}.{name}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(Some(items.len()), now.as_array().map(Vec::len), "{place}");
            items
                .iter()
                .enumerate()
                .for_each(|(at, item)| assert_keeps(item, &now[at], &format!("{place}[{at}]")));
        }
        _ => assert_eq!(stored, now, "{place}"),
    }
}

#[test]
fn a_format_1_scenario_still_gives_its_summary() {
    let sandbox = Sandbox::new();
    let stored = sandbox.read("files/format-1/summary.json").parse().unwrap();
    assert_keeps(
        &stored,
        &sandbox.in_memory("files/format-1/scenario.toml"),
        "summary",
    );
}

#[test]
fn a_built_in_scenario_keeps_its_number() {
    let sandbox = Sandbox::new();
    for (number, name) in [
        (17, "placement"),
        (18, "poisson"),
        (19, "bursty"),
        (20, "replay"),
    ] {
        let traffic = |of: &str| sandbox.run(&format!("generate {of}")).done().stdout;
        assert!(traffic(&number.to_string()) == traffic(name), "{name}");
    }
}
