//! The adapters, on the libraries' pinned versions. The manual's table is what is expected.

use crate::support::{Sandbox, in_project};

#[test]
#[ignore = "needs Node.js and the libraries: tests/run.sh --all"]
fn each_library_does_what_the_manual_says() {
    let manual = std::fs::read_to_string(in_project("docs/verify.md")).unwrap();
    let pins = ["requirements.txt", "package.json"]
        .map(|name| std::fs::read_to_string(in_project("examples/adapters").join(name)).unwrap())
        .concat();
    let rows = Vec::from_iter(manual.lines().filter(|line| line.contains("| `with_")));
    assert_eq!(rows.len(), 8);
    for row in rows {
        let cells = Vec::from_iter(row.split('|').map(|cell| cell.trim().replace('`', "")));
        let [_, library, adapter, algorithm, differences, ..] = &cells[..] else {
            panic!("{row}");
        };
        assert!(
            pins.contains(library.rsplit(' ').next().unwrap()),
            "{library}"
        );
        let runner = if adapter.contains(".py") {
            in_project("target/python/bin/python")
        } else {
            "node".into()
        };
        let adapter = in_project("examples/adapters").join(adapter);
        let command = format!("{} {}", runner.display(), adapter.display());
        let report = Sandbox::new().verdict(&format!(
            "--limit 5/10s --clock ms --no-files --command '{command}'"
        ));
        let findings = report["findings"].as_array().unwrap().iter();
        let beyond_rounding = findings.filter(|finding| finding["kind"] != "rounding");
        let names =
            Vec::from_iter(beyond_rounding.map(|finding| finding["name"].as_str().unwrap()));
        assert_eq!(report["closest"], **algorithm, "{row}");
        assert_eq!(names.join(", "), *differences, "{row}");
        assert_eq!(report["matches"], names.is_empty(), "{row}");
    }
}
