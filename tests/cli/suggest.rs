//! `suggest`, and the routes and suspects that `inspect` shows.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Sandbox, in_project};

const ABUSERS: [&str; 4] = ["card-tester", "guesser", "leaked-key", "searcher"];

/// Writes two days of the made-up shop into each folder, with its place in the list as the seed.
fn shop(folders: &[&str], more: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let program = in_project("tests/files/shop.py");
    for (seed, folder) in folders.iter().enumerate() {
        sandbox
            .shell(&format!(
                "python3 {} {folder} {seed} 2 {more}",
                program.display()
            ))
            .done();
    }
    sandbox
}

/// The share of each kind's requests that a policy refuses.
fn shares(sandbox: &Sandbox, folder: &str, policy: &Value) -> BTreeMap<String, f64> {
    sandbox.write("p.toml", policy["text"].as_str().unwrap());
    let result = sandbox.in_memory(&format!(
        "{folder}/access.log --policy p.toml --lookup {folder}/kinds.csv --by kind"
    ));
    let share = |kind: &Value| {
        let [rejected, requests] =
            ["rejected", "requests"].map(|name| kind[name].as_f64().unwrap());
        (
            kind["value"].as_str().unwrap().to_owned(),
            rejected / requests,
        )
    };
    result["results"][0]["by"]
        .as_array()
        .unwrap()
        .iter()
        .map(share)
        .collect()
}

fn texts<'a>(objects: &'a Value, field: &str) -> Vec<&'a str> {
    let mut texts = Vec::from_iter(
        objects
            .as_array()
            .unwrap()
            .iter()
            .map(|object| object[field].as_str().unwrap()),
    );
    texts.sort_unstable();
    texts
}

#[test]
fn a_policy_from_the_log_alone_holds_when_the_abusers_have_moved() {
    let sandbox = shop(&["old", "new"], "");
    let suggested = sandbox.json("suggest old/access.log --no-files");
    assert_eq!(
        texts(&suggested["suspects"], "kind"),
        ["failing", "failing", "far-above", "shared-key"]
    );
    for heavy in ["100.100.7.0/24", "198.51.100.20", "price-feed"] {
        assert!(
            texts(&suggested["heavy"], "key").contains(&heavy),
            "{heavy}"
        );
    }
    for (kind, share) in shares(&sandbox, "new", &suggested) {
        assert!(
            if ABUSERS.contains(&&*kind) {
                share > 0.8
            } else {
                share < 0.001
            },
            "{kind}: {share}"
        );
    }
    // What it reports of itself is what `run` finds.
    let parts = ["earlier", "later"].map(|part| &suggested["results"][0][part]);
    let counts = parts.iter().flat_map(|part| {
        part["suspects"]
            .as_array()
            .unwrap()
            .iter()
            .chain([&part["spared"]])
    });
    let rejected: u64 = counts
        .map(|counted| counted["rejected"].as_u64().unwrap())
        .sum();
    assert_eq!(
        sandbox.in_memory("old/access.log --policy p.toml")["results"][0]["rejected"],
        rejected
    );
}

#[test]
fn the_user_overrules_it_and_labels_enter_no_rule() {
    let sandbox = shop(&["old"], "");
    let flags = "--lookup old/kinds.csv --spare kind=searcher --stop kind=monitor";
    let suggested = sandbox.json(&format!("suggest old/access.log {flags} --no-files"));
    let shares = shares(&sandbox, "old", &suggested);
    assert!(
        shares["searcher"] == 0.0 && shares["guesser"] > 0.8,
        "{shares:?}"
    );
    assert!(texts(&suggested["suspects"], "name").contains(&"192.0.2.99"));
    assert!(texts(&suggested["heavy"], "reason").contains(&"is spared, as you asked"));
    assert!(!suggested["text"].as_str().unwrap().contains("kind"));
}

#[test]
fn a_calm_log_gets_a_plain_ceiling() {
    let sandbox = shop(&["calm"], "--calm");
    let said = sandbox.run("suggest calm/access.log --no-files").done();
    assert!(
        said.stderr
            .contains("No client stands out, so this is a plain ceiling. It refuses nobody."),
        "{}",
        said.stderr
    );
    assert_eq!(said.stdout.matches("[[rule]]").count(), 1);
    let later = &sandbox.json("tune calm/access.log --max-rejected 1% --algorithm gcra --no-files")
        ["later_part"];
    let [rejected, requests] = ["rejected", "requests"].map(|name| later[name].as_u64().unwrap());
    let from = later["from_us"].as_u64().unwrap() / 1_000_000;
    let run = |more: &str| {
        sandbox.in_memory(&format!(
            "calm/access.log --limit {}/1m --algorithm gcra {more}",
            later["limit"]
        ))
    };
    let [whole, earlier] = ["", &format!("--until {from}")]
        .map(|more| run(more)["results"][0]["rejected"].as_u64().unwrap());
    assert!(
        rejected == whole - earlier && rejected > 0 && requests > 10_000,
        "{later}"
    );
}

#[test]
fn for_nginx_it_keeps_to_what_can_be_exported_and_shows_today_beside_it() {
    let sandbox = shop(&["old"], "");
    sandbox.write("today.toml", "[[rule]]\nname = 'a'\nlimit = '5/1m'");
    let suggested =
        sandbox.json("suggest old/access.log --for nginx --policy today.toml --no-files");
    assert_eq!(
        texts(&suggested["results"], "policy"),
        ["suggested", "today", "with Redis"]
    );
    assert!(suggested["results"][1]["later"]["spared"]["rejected"].as_u64() > Some(1000));
    let shares = shares(&sandbox, "old", &suggested);
    // nginx does not know the user, so it cannot hold back the key that has leaked.
    assert_eq!(
        ABUSERS.map(|kind| shares[kind] > 0.7),
        [true, true, false, true],
        "{shares:?}"
    );
    let leak = suggested["suspects"]
        .as_array()
        .unwrap()
        .iter()
        .position(|suspect| suspect["kind"] == "shared-key");
    let refused = |policy: usize| {
        suggested["results"][policy]["later"]["suspects"][leak.unwrap()]["rejected"].as_u64()
    };
    assert!(refused(0) == Some(0) && refused(2) > Some(4000));
    sandbox
        .run("export old/access.log --for nginx --policy p.toml --no-files")
        .done();
}

#[test]
fn a_limit_that_the_later_part_outgrows_is_raised_and_that_is_said() {
    let sandbox = Sandbox::new();
    let burst = |minute: u64| {
        format!("{}.5,k{}\n", 60 * minute, minute % 7).repeat(if minute < 250 { 6 } else { 50 })
    };
    sandbox.write(
        "t.csv",
        format!("time,key\n{}", String::from_iter((0..300).map(burst))),
    );
    let said = sandbox.run("suggest t.csv --no-files").done();
    assert!(
        said.stdout.contains("limit = \"50/60s\""),
        "{}",
        said.stdout
    );
    assert!(
        said.stderr.contains("missed the target, and was raised"),
        "{}",
        said.stderr
    );
}

#[test]
fn a_short_log_is_said_to_be_one_and_a_pipe_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "time,key\n1,a\n");
    let said = sandbox.run("suggest t.csv").done();
    assert!(
        said.stderr.contains("too short to hold a part back"),
        "{}",
        said.stderr
    );
    sandbox
        .shell("cat t.csv | ratesim suggest -")
        .failed(2, "save it as a file");
}

#[test]
fn routes_stay_few_when_every_path_is_different() {
    let sandbox = Sandbox::new();
    let word = |number: u32| {
        String::from_iter(
            format!("{number:06}")
                .bytes()
                .map(|digit| char::from(digit + 49)),
        )
    };
    let row = |number: u32| match number {
        30_000.. => format!("{number},a,/late\n"),
        _ => format!("{number},a,/wiki/{}/{}\n", word(number), word(number + 1)),
    };
    sandbox.write(
        "t.csv",
        format!("time,key,path\n{}", String::from_iter((0..30_100).map(row))),
    );
    let routes = &sandbox.json("inspect t.csv --max-memory 16MiB --no-files")["routes"];
    assert_eq!(texts(routes, "route"), ["/late", "/wiki/*/*"]);
}

#[test]
fn inspect_shows_what_one_client_sent() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.csv",
        "time,ip,path,status\n1,::1,/a/1,200\n2,::1,/a/22,404\n3,::1,/b,200\n4,10.0.0.1,/b,200\n",
    );
    let client = &sandbox.json("inspect t.csv --client 0::1 --no-files")["client"];
    assert_eq!(
        client["routes"][0],
        serde_json::json!({ "route": "/a/*", "requests": 2, "statuses": { "200": 1, "404": 1 } })
    );
    assert_eq!(
        sandbox.json("inspect t.csv --client 10.0.0.0/24 --no-files")["client"]["requests"],
        1
    );
    sandbox
        .run("inspect t.csv --client ::2")
        .failed(2, "no request has that key");
}
