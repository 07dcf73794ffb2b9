//! Exit 2, a message with the place and the fix, and nothing written.

use crate::support::{Sandbox, names_in};

#[test]
fn a_bad_or_ambiguous_file_is_refused_with_its_fix() {
    let sandbox = Sandbox::new();
    let gzip = std::fs::read(sandbox.path("files/formats/combined.log.gz")).unwrap();
    for (bytes, place, fix) in [
        (&b""[..], "t.csv", "the trace is empty"),
        (b"time,key\n", "t.csv", "the trace is empty"),
        (
            b"time,key\n1,a\nnoon,a\n",
            "t.csv:3: \"noon\"",
            "--skip-bad-rows",
        ),
        (
            b"time,key\n1,a\n-1,a\n",
            "t.csv:3",
            "not between 1970 and 2200",
        ),
        (
            b"time,key,cost\n1,a,1.5\n",
            "t.csv:2: \"1.5\"",
            "whole number",
        ),
        (b"time,key\n1,a,b\n", "t.csv:2", "Quote any cell"),
        (b"time,key\n1,\"a\n2,b\n", "t.csv:2", "never closed"),
        (
            b"time,key\n1.77E+12,a\n",
            "t.csv:2",
            "spreadsheet's rounding",
        ),
        (
            b"time,key\n03/04/2026 10:00:00,a\n",
            "ambiguous",
            "--time-format",
        ),
        (b"1,a\n2,b\n", "no header", "--no-header"),
        (
            b"time,user_id,client_ip\n1,a,b\n",
            "\"user_id\" and \"client_ip\"",
            "--key",
        ),
        (
            b"time,colour\n1,red\n",
            "The columns are: time, colour",
            "--no-key",
        ),
        (b"when,key\n1,a\n", "The columns are: when, key", "--time"),
        (
            b"[{\"time\":1,\"key\":\"a\"},\n\n{\"time\":2}]",
            "t.csv, entry 2",
            "is missing",
        ),
        (
            b"[{\"time\":1,\"key\":\"a\"}, 5]",
            "t.csv: entry 2",
            "not a JSON object",
        ),
        (
            b"[{\"time\":1,\"key\":\"a\"}, {",
            "t.csv",
            "cut off after entry 1",
        ),
        (b"{\"log\":{\"entries\":[{}", "t.csv", "HAR file is cut off"),
        (b"{\"time\":1,\"key\":nonsense}\n", "t.csv", "JSON object"),
        (&gzip[..gzip.len() - 4], "t.csv", "cut off or damaged"),
    ] {
        let ended = sandbox
            .write("t.csv", bytes)
            .run("run t.csv --limit 5/1s --decisions d.csv")
            .failed(2, place);
        assert!(ended.stderr.contains(fix), "{}", ended.stderr);
        assert_eq!(names_in(sandbox.path("")), ["files", "t.csv"]);
    }
}

#[test]
fn bad_flags_are_refused_with_their_fix() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "time,key\n1,a\n");
    for (arguments, words) in [
        ("run t.csv", "give one such as --limit"),
        ("run absent.csv --limit 1/1s", "cannot read absent.csv"),
        ("run bondary", "ratesim list"),
        ("run boundary --limit 0/1s", "from 1 to 10^12"),
        ("run boundary --limit 1000000000001/1s", "from 1 to 10^12"),
        ("run boundary --limit 5/60", "is not a duration"),
        ("run boundary --limit 999999999/60s", "the most is 100M"),
        ("run boundary --limit 1/366d --burst 99", "3,653 days"),
        ("run boundary --algorithm bucket", "token-bucket"),
        ("run boundary --key user", "reads none"),
        ("run boundary --out t.csv/out", "cannot write to the folder"),
        (
            "run t.csv --limit 1/1s --key user",
            "The columns are: time, key",
        ),
        (
            "run t.csv --limit 1/1s --cost 1",
            "is the time, so it cannot be the cost",
        ),
        (
            "run t.csv --limit 1/1s --cost key+time",
            "is the key, so it cannot be the cost",
        ),
        ("run t.csv --limit 1/1s --where key=b", "left out all"),
        ("run t.csv --limit 1/1s --where time>=1", "For a range"),
        ("run t.csv --limit 1/1s --decisions t.csv", "also an input"),
        ("run boundary --gateways 0", "from 1 to 10,000"),
        (
            "run boundary --store local --backend redis",
            "cannot repeat the local store",
        ),
        (
            "run hot-key --max-memory 10MB",
            "a fleet needs the whole trace in memory",
        ),
        ("tune t.csv", "give a target"),
        ("tune t.csv --max-rejected 1", "such as 1%"),
        ("tune t.csv --max-rejected 1% --exclude b", "no such key"),
        (
            "tune t.csv --max-rejected 1% --for nginx --algorithm sliding-log",
            "only the buckets",
        ),
        ("sweep poisson", "nothing to sweep"),
        ("sweep poisson --vary limit=0..5", "limit = 0"),
        (
            "sweep poisson --vary limit=1..1000:1 --seeds 100",
            "the most is 20,000",
        ),
        (
            "sweep t.csv --limit 1/1s --vary load=1,2",
            "only synthetic traffic",
        ),
        (
            "export --for nginx --limit 5/1s --algorithm sliding-log",
            "is a sliding-log",
        ),
        ("export --for nginx --limit 5/1s --out charts", "<INPUT>"),
        ("export --for nginx --limit 5/1h", "from 1/1m"),
        (
            "export --for nginx --limit 5/1s --zone-key '$a; b'",
            "must be nginx variables",
        ),
        ("explain boundary --key nobody", "no request has the key"),
        ("live --backend memory", "needs a real store"),
    ] {
        sandbox.run(arguments).failed(2, words);
        assert_eq!(
            names_in(sandbox.path("")),
            ["files", "t.csv"],
            "{arguments}"
        );
    }
}
