//! Rules that settle after the response: the corners, the flags and the sums.

use serde_json::{Value, json};

use crate::support::{Sandbox, column, mismatches};

const ALL: &str = "--algorithm fixed-window,sliding-log,sliding-counter,token-bucket,leaky-bucket,gcra,sub-window,anchored-window";

/// Each row is a time, a reservation, a final cost and a duration, all of one client.
fn with_rows(rows: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let rows = String::from_iter(rows.split(' ').map(|row| format!("a,{row}\n")));
    sandbox.write("t.csv", format!("key,time,guess,cost,duration\n{rows}"));
    sandbox
}

/// One column of the decisions, which Redis must have repeated.
fn decided(sandbox: &Sandbox, flags: &str, field: &str) -> String {
    let result = sandbox.json(&format!(
        "run t.csv --reserve guess {flags} --backend redis --decisions d.csv --no-files"
    ));
    assert_eq!(mismatches(&result["results"]), [0], "{flags}");
    let rows = sandbox
        .rows("d.csv")
        .into_iter()
        .filter(|row| row["backend"] == "memory");
    Vec::from_iter(rows.map(|row| row[field].clone())).join(" ")
}

#[test]
fn a_refund_goes_to_its_own_part_and_moves_no_anchor() {
    let sandbox = with_rows("1,8,2,3 3,2,2,0 5,1,1,0 10.5,1,1,0");
    let flags = "--limit 10/10s --algorithm sub-window --sub-windows 5";
    assert_eq!(decided(&sandbox, flags, "remaining"), "2 0 5 6");
    // The window that opened at 1 s is empty at 2 s, and still ends at 11 s.
    let sandbox = with_rows("1,4,0,1 9,10,10,0 10,1,1,0");
    let flags = "--limit 10/10s --algorithm anchored-window";
    assert_eq!(decided(&sandbox, flags, "retry_after_us"), "0 0 1000000");
    // A reservation of nothing opens no window.
    let sandbox = with_rows("1,0,0,1 9,10,10,0 10,1,1,0");
    assert_eq!(decided(&sandbox, flags, "retry_after_us"), "0 0 9000000");
}

#[test]
fn a_debt_stops_growing_at_3653_days() {
    let sandbox = with_rows("0,0,1000000000000,1 0,0,1000000000000,1 1,1,1,0");
    for algorithm in ["token-bucket", "gcra", "leaky-bucket"] {
        let flags = format!("--limit 1/1d --algorithm {algorithm}");
        assert_eq!(
            decided(&sandbox, &flags, "retry_after_us"),
            format!("0 0 {}", 3654 * 86_400_000_000u64)
        );
    }
}

#[test]
fn a_log_stays_exact_far_past_its_limit() {
    let sandbox = with_rows(&format!(
        "{}2,1,1,0 11,1,1,0",
        "0,0,1000000000000,1 ".repeat(12)
    ));
    let waits = decided(
        &sandbox,
        "--limit 5/10s --algorithm sliding-log",
        "retry_after_us",
    );
    assert!(waits.ends_with(" 0 9000000 0"), "{waits}");
}

#[test]
fn a_late_refund_that_passes_the_burst_is_reported() {
    let sandbox = with_rows("0,10,0,20 20,10,10,0 19.999999,10,10,0");
    let said = sandbox
        .run("run t.csv --limit 10/10s --reserve guess --algorithm token-bucket --no-files")
        .done();
    assert!(
        said.stdout.contains("served up to 9 more than its burst"),
        "{}",
        said.stdout
    );
}

#[test]
fn reservations_are_compared_side_by_side_with_what_each_held() {
    let sandbox = with_rows("0,60,10,5 1,60,95,5 2,60,10,5 8,60,10,5");
    let result = sandbox
        .in_memory("t.csv --limit 100/1m --reserve 0 --reserve guess --algorithm sliding-log");
    let names = [
        "peak_window",
        "served_cost",
        "refused_cost",
        "reserved",
        "unused",
        "charged_late",
        "refused_with_room",
    ];
    let figures = |index: usize| {
        names.map(|name| result["results"][index]["rules"][0][name].as_u64().unwrap())
    };
    assert_eq!(figures(0), [115, 115, 10, 0, 0, 115, 0]);
    assert_eq!(figures(1), [20, 20, 105, 120, 100, 0, 1]);
    assert_eq!(result["results"][1]["policy"], "100/60s, reserve guess");
    let command = "run t.csv --limit 1/1s --limit 2/1s --reserve 0 --reserve 1 --reserve 2";
    sandbox
        .run(command)
        .failed(2, "2 limits but 3 reservations");
    sandbox
        .run("run t.csv --limit 1/1s+5/1m --reserve 0")
        .failed(2, "in a [[rule]] table");
}

#[test]
fn a_fleet_of_one_settles_as_memory_does_in_every_way_of_sharing() {
    let rows = (0..200).map(|at| format!("{at},{},{},{}", at % 7, at * 5 % 11, at % 4));
    let sandbox = with_rows(&Vec::from_iter(rows).join(" "));
    let flags = format!("t.csv --limit 20/10s --reserve guess {ALL}");
    let accepted = |more: &str| {
        column(
            &sandbox.in_memory(&format!("{flags} {more}"))["results"],
            "accepted",
        )
    };
    let alone = accepted("");
    for store in [
        "local",
        "split",
        "shared",
        "synced",
        "racy --latency 0s",
        "cas --latency 0s",
    ] {
        assert_eq!(
            accepted(&format!("--gateways 1 --store {store}")),
            alone,
            "{store}"
        );
    }
    assert_eq!(accepted("--workers 1000"), alone);
    for backend in ["redis", "memcached"] {
        let result = sandbox.json(&format!(
            "run {flags} --gateways 3 --latency 700ms --backend {backend} --no-files"
        ));
        assert_eq!(mismatches(&result["results"]), [0; 8]);
    }
}

#[test]
fn a_request_that_the_upstream_drops_costs_nothing() {
    let sandbox = with_rows("0,4,4,10 1,6,6,1 2,6,6,1");
    let result = sandbox.in_memory(
        "t.csv --limit 10/1m --reserve guess --algorithm sliding-log --workers 1 --queue 0",
    );
    let result = &result["results"][0];
    assert_eq!(
        (&result["accepted"], &result["rules"][0]["peak_window"]),
        (&json!(3), &json!(4))
    );
}

#[test]
fn a_condition_on_the_response_decides_only_what_counts() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.csv",
        "time,key,status\n1,a,401\n2,a,200\n3,a,401\n4,a,200\n",
    );
    sandbox.write(
        "plans.csv",
        "time,key,status\n1,a,trial\n2,a,trial\n3,a,trial\n4,a,paid\n",
    );
    let run = |trace: &str, top: &str, setting: &str| {
        sandbox.write(
            "p.toml",
            format!("{top}\n[[rule]]\nname = 'a'\nlimit = '2/1m'\nalgorithm = 'gcra'\n{setting}"),
        );
        let result = sandbox.in_memory(&format!("{trace} --policy p.toml"));
        let is_said = result["findings"]
            .to_string()
            .contains("read as `count_if`");
        (
            column(&result["results"][0]["rules"], "applied")[0],
            column(&result["results"], "rejected")[0],
            is_said,
        )
    };
    assert_eq!(run("t.csv", "", "count_if = 'status=401'"), (4, 1, false));
    for condition in ["status=401", "status~^4", "status !in 200,302"] {
        assert_eq!(
            run("t.csv", "", &format!("where = '{condition}'")),
            (4, 1, true)
        );
    }
    assert_eq!(run("t.csv", "exempt = 'status=200'", ""), (4, 1, true));
    assert_eq!(
        run("plans.csv", "", "where = 'status=trial'"),
        (3, 1, false)
    );
}

#[test]
fn a_reservation_with_no_durations_is_a_doubt_until_they_are_given() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "time,key,cost\n0.5,a,60\n1,a,60\n2,a,60\n");
    let run = |more: &str| {
        sandbox.in_memory(&format!(
            "t.csv --limit 100/1m --reserve 0 --algorithm sliding-log {more}"
        ))
    };
    let open = run("");
    assert_eq!(open["doubts"][0]["settle_with"], "--duration FIELD");
    assert_eq!(open["results"][0]["rejected_range"], json!([0, 1]));
    for (flags, rejected) in [
        ("--duration '0.4 + 0.025*cost'", 0),
        ("--duration '0.01*cost'", 1),
        ("--assume request_time=0", 1),
    ] {
        let settled = run(flags);
        assert_eq!(
            (&settled["doubts"], &settled["results"][0]["rejected"]),
            (&json!([]), &json!(rejected)),
            "{flags}"
        );
    }
}

#[test]
fn sums_take_weights_and_never_go_below_0_or_above_10_to_the_12() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.csv",
        "time,key,input,output,cache-hit\n1,a,10,2,5\n2,a,1,0,9\n3,a,1000000000000,1,0\n",
    );
    for (sum, costs) in [
        ("input + 5*output - cache-hit", "15 0 1000000000000"),
        ("output*3+1k", "1006 1000 1003"),
        ("4+5", "7 9 1"),
    ] {
        sandbox.in_memory(&format!(
            "t.csv --limit 9/1s --algorithm gcra --cost '{sum}' --decisions d.csv"
        ));
        assert_eq!(
            Vec::from_iter(sandbox.rows("d.csv").iter().map(|row| &row["cost"][..])).join(" "),
            costs
        );
    }
}

#[test]
fn a_bad_sum_is_refused_with_its_place_and_the_fix() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "time,key,input,output\n1,a,10,2\n");
    for (sum, fix) in [
        ("input +", "a term is missing"),
        ("input - ", "a term is missing"),
        ("input-output", "a space on each side"),
        ("input -5", "a space on each side"),
        ("-output + input", "a stray minus"),
        ("input*output", "a number times a field"),
        ("0.1*input", "multiply the whole sum"),
        ("2*(input+output)", "no brackets"),
        ("input/2", "no division"),
        ("5output", "write 5*field"),
        ("input+outpt", "output"),
    ] {
        sandbox.write(
            "p.toml",
            format!("[[rule]]\nname = 'a'\nlimit = '9/1s'\nreserve = '{sum}'"),
        );
        sandbox
            .run("run t.csv --policy p.toml")
            .failed(2, fix)
            .failed(2, "p.toml:4");
        for flag in ["--cost", "--reserve"] {
            sandbox
                .run(&format!("run t.csv --limit 9/1s '{flag}={sum}'"))
                .failed(2, fix)
                .failed(2, flag);
        }
    }
    sandbox.write(
        "p.toml",
        "[[rule]]\nname = 'a'\nconcurrent = 2\nreserve = 1",
    );
    sandbox
        .run("run t.csv --policy p.toml")
        .failed(2, "cannot go with `concurrent`");
}

#[test]
fn a_class_is_weighed_in_the_cost_that_is_settled() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.csv",
        "time,key,team,tokens,duration\n1,a,red,90,0\n2,b,blue,30,0\n3,a,red,7,0\n",
    );
    sandbox.write("p.toml", "[[rule]]\nname = 'a'\nlimit = '100/1m'\nscope = 'global'\nalgorithm = 'sliding-log'\ncost = 'tokens'\nreserve = 0");
    let by: &Value = &sandbox.in_memory("t.csv --policy p.toml --by team")["results"][0]["by"];
    assert_eq!(
        (column(by, "accepted_cost"), column(by, "rejected_cost")),
        (vec![90, 30], vec![7, 0])
    );
}

#[test]
fn the_library_settles_a_request_by_its_fields() {
    let rules = "[[rule]]\nname = 'a'\nlimit = '100/1m'\ncost = 'used'\nreserve = 'guess'"
        .parse()
        .unwrap();
    let mut limiter = ratesim::RulesLimiter::new(ratesim::Algorithm::SlidingLog, &rules);
    let fields = [("guess", "60"), ("used", "10"), ("duration", "2")];
    let remaining = [0, 1_999_999, 2_000_000]
        .map(|time| limiter.decide(time, "a", 1, &fields).unwrap().remaining);
    assert_eq!(remaining, [Some(40), Some(40), Some(30)]);
}
