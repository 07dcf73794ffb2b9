//! `tests/timelines.txt`, on memory and on Redis.

use ratesim::Algorithm;

use crate::support::Sandbox;

fn seconds(micros: &str) -> String {
    let micros: u64 = micros.parse().unwrap();
    format!("{}.{:06}", micros / 1_000_000, micros % 1_000_000)
        .trim_end_matches('0')
        .trim_end_matches('.')
        .into()
}

#[test]
fn every_timeline_holds_on_both_backends() {
    let timelines: Vec<&str> = include_str!("../timelines.txt")
        .split("\n\n")
        .skip(1)
        .collect();
    assert_eq!(timelines.len(), 17);
    let algorithms = Algorithm::ALL
        .iter()
        .map(Algorithm::to_string)
        .collect::<Vec<_>>()
        .join(",");
    for timeline in timelines {
        let [title, flags, ref lines @ ..] = timeline.lines().collect::<Vec<_>>()[..] else {
            unreachable!()
        };
        let table: Vec<Vec<&str>> = lines
            .iter()
            .map(|line| line.split('|').map(str::trim).collect())
            .collect();
        let requests = table[1..table.len() - 1]
            .iter()
            .map(|row| row[0].replace(' ', ",") + "\n");
        let sandbox = Sandbox::new();
        sandbox.write(
            "t.csv",
            format!("time,key,cost\n{}", requests.collect::<String>()),
        );
        let summary = sandbox.json(&format!(
            "run t.csv {flags} --algorithm {algorithms} --backend redis --no-files --decisions d.csv"
        ));
        let results = summary["results"].as_array().unwrap();
        let decisions = sandbox.rows("d.csv");
        assert_eq!(
            results.len(),
            16,
            "each of eight algorithms runs on two backends"
        );
        for result in results {
            let algorithm = result["algorithm"].as_str().unwrap();
            let backend = result["backend"].as_str().unwrap();
            let own = decisions
                .iter()
                .filter(|row| row["algorithm"] == algorithm && row["backend"] == backend);
            let cells = own.map(|row| {
                let verdict = match (
                    &*row["accepted"],
                    &*row["delay_us"],
                    &*row["retry_after_us"],
                ) {
                    ("true", "0", "0") => "ok".into(),
                    ("true", delay, "0") => format!("ok+{}", seconds(delay)),
                    (_, _, "") => "never".into(),
                    (_, _, wait) => format!("retry:{}", seconds(wait)),
                };
                format!(
                    "{verdict} {} {}",
                    row["remaining"],
                    seconds(&row["reset_us"])
                )
            });
            let audit = format!(
                "{} {} {}",
                result["peak_window"], result["leaked"], result["wrongly_rejected"]
            );
            let column = table[0].iter().position(|name| *name == algorithm).unwrap();
            let expected: Vec<&str> = table[1..].iter().map(|row| row[column]).collect();
            assert_eq!(
                cells.chain([audit]).collect::<Vec<_>>(),
                expected,
                "{title}: {algorithm} on {backend}"
            );
        }
    }
}
