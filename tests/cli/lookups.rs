//! `--lookup` tables, in every form that a trace's table may have.

use crate::support::Sandbox;

fn with(table: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let trace = "time,ip\n0,198.51.100.7\n1,::ffff:198.51.100.7\n2,198.51.100.8\n3,203.0.113.1\n";
    sandbox.write("t.csv", trace).write("plans", table);
    sandbox
}

const PAID: &str = "t.csv --lookup plans --where plan=paid --limit 9/1m";

#[test]
fn a_table_may_be_saved_in_any_way_that_a_trace_may() {
    for table in [
        "Customers, March\n\nip,plan\n198.51.100.7,paid\n",
        "Plan;Since;IP;\npaid;2026-01-02;::FFFF:198.51.100.7;\n",
        "ip,plan\n198.51.100.7,paid\nip,plan\n198.51.100.8,free\n",
        "[\n{\"plan\": \"paid\", \"ip\": \"198.51.100.7\"}\n]",
        "ip,plan\n198.51.100.8,free\n198.51.100.0/24,paid\n0.0.0.0/0,free\n",
        "ip,plan\n198.51.0.0/16,free\n198.51.100.0/29,paid\n",
    ] {
        assert_eq!(
            with(table).in_memory(PAID)["trace"]["requests"],
            2,
            "{table}"
        );
    }
}

#[test]
fn a_range_that_could_match_nothing_is_refused() {
    for range in [
        "198.51.100.0/33",
        "198.51.100.*",
        "198.51.100.1-198.51.100.9",
        "\"10.0.0.1,10.0.0.2\"",
    ] {
        with(&format!("ip,plan\n{range},paid\n"))
            .run(&format!("run {PAID}"))
            .failed(2, "plans:2");
    }
}

#[test]
fn the_share_that_is_listed_is_of_all_requests() {
    let ended = with("ip,plan\n198.51.100.7,paid\n")
        .run("inspect t.csv --lookup plans --where plan=paid --no-files");
    assert!(ended.done().stderr.contains("of 50"));
}

#[test]
fn an_export_cuts_narrower_rows_out_of_a_range() {
    let sandbox = with("ip,plan\n198.51.100.0/24,paid\n198.51.100.128/25,free\n");
    sandbox.write(
        "p.toml",
        "[[rule]]\nname = 'a'\nwhere = 'plan=paid'\nlimit = '1/1s'",
    );
    let text = sandbox
        .run("export t.csv --lookup plans --policy p.toml --for nginx --no-files")
        .done()
        .stdout;
    assert!(
        text.contains("198.51.100.0/25 1;") && !text.contains("/24"),
        "{text}"
    );
}
