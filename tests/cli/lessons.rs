use crate::support::{Sandbox, in_project, names_in};

#[test]
fn every_scenario_file_is_built_in() {
    let listed = Sandbox::new().json("list");
    let files = listed["scenarios"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| format!("{}.toml", entry["name"].as_str().unwrap()));
    let mut files: Vec<String> = files.chain(["replay.csv".into()]).collect();
    files.sort();
    assert_eq!(files, names_in(in_project("scenarios")));
}

#[test]
fn every_lesson_meets_its_expectations_and_its_next_steps_run() {
    let listed = Sandbox::new().json("list");
    let lessons: Vec<_> = listed["scenarios"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|entry| entry["question"].is_string())
        .collect();
    assert_eq!(lessons.len(), 30);
    for name in lessons
        .iter()
        .map(|lesson| lesson["name"].as_str().unwrap())
    {
        let sandbox = Sandbox::new();
        let ended = sandbox.run(&format!("run {name}")).done();
        assert!(
            ended.stdout.lines().all(|line| line.chars().count() <= 100),
            "{name}"
        );
        assert!(!ended.stderr.contains("no chart named"), "{name}");
        let summary: serde_json::Value = sandbox
            .read(&format!("ratesim-out/{name}/summary.json"))
            .parse()
            .unwrap();
        assert!(
            summary["expectations"]["checked"].as_u64() > Some(0),
            "{name}"
        );
        // Only a million calls are too many to repeat on Redis unasked.
        assert_eq!(summary["server"].is_string(), name != "hot-key", "{name}");
        let next = summary["lesson"]["next"].as_str().unwrap();
        assert!(next.contains("\nratesim "), "{name}");
        for arguments in next
            .lines()
            .filter_map(|line| line.strip_prefix("ratesim "))
        {
            sandbox.run(arguments).done();
        }
    }
}

#[test]
fn a_sorted_set_jumps_in_size_past_128_entries() {
    let swept = Sandbox::new().json(
        "sweep memory --vary limit=128,129 --algorithm sliding-log --backend redis --no-files",
    );
    let sizes = crate::support::column(&swept["results"], "memory_bytes");
    assert!(sizes[3] > 2 * sizes[1], "{sizes:?}");
}
