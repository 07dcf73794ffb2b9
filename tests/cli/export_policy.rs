//! `export --policy`, confirmed by the real servers.

use serde_json::Value;

use crate::support::gateway::Gateway;
use crate::support::server::Server;
use crate::support::{Sandbox, column, in_project, traffic};

/// Tiers by a lookup table, routes, exemptions, and text that each server would like to take for
/// its own syntax. No two rules overlap, so Traefik can have it too.
const TIERS: &str = r#"
exempt = ["path=/health", "ip in 10.0.0.0/8,2001:db8::/32", "http_x_trusted~^yes"]
[[rule]]
name = "odd \"name\"; {{ $x }} # '"
group = "all"
where = ["path=/a;b'$x%7B%7B", "method in POST,PUT", "http_x_note!=it's \"$x\" {{ `y` # é"]
scope = "global"
limit = "3/1m"
burst = 2
[[rule]]
name = "pro"
group = "all"
where = ["plan=pro"]
key = "api_key"
limit = "3/1m"
burst = 5
[[rule]]
name = "free"
group = "all"
key = "api_key"
limit = "3/1m"
"#;
const OVERLAPPING: &str = r#"
[[rule]]
name = "each path"
key = ["api_key", "path"]
limit = "6/1m"
burst = 4
[[rule]]
name = "network"
key = "ip"
prefix = "24,64"
limit = "12/1m"
burst = 22
"#;
const REPLAY: &str = "t.csv --policy p.toml --lookup plans.csv --key api_key";

/// Each kind of request comes eight times. The first comes well before the others, since Traefik
/// can make two buckets for a new key whose requests come together.
fn with(policy: &str) -> Sandbox {
    let kinds = [
        "k1,GET,/page,,",
        "k2,GET,/page,,",
        "k3,GET,/page?x,no,",
        "k2,GET,/health,,",
        "k4,GET,/page,yes,",
        "k5,POST,/a;b'$x%7B%7B,,",
        "k6,PUT,/a;b'$x%7B%7B,,\"it's \"\"$x\"\" {{ `y` # é\"",
    ];
    let rows = (0..8).flat_map(|round| {
        kinds.map(|kind| format!("{},127.0.0.1,{kind}\n", 1000 * round.min(1) + 20 * round))
    });
    let sandbox = Sandbox::new();
    sandbox
        .write("p.toml", policy)
        .write("plans.csv", "api_key,plan\nk1,pro\nk3,free\n")
        .write(
            "t.csv",
            format!(
                "time_ms,ip,api_key,method,uri,http_x_trusted,http_x_note\n{}",
                rows.collect::<String>()
            ),
        );
    sandbox
}

/// Replays the trace against the real server, which must refuse just as many as `export` predicts.
fn confirm(platform: &str, policy: &str, flags: &str) -> u64 {
    let sandbox = with(policy);
    let flags = format!("{REPLAY} {flags}");
    let predicted = sandbox.json(&format!("export --for {platform} {flags} --no-files"))
        ["predicted"]["rejected"]
        .clone();
    let gateway = Gateway::start(&sandbox, platform, &flags);
    let report = sandbox.verdict(&format!(
        "{flags} --for {platform} --url {} --client-header X-Api-Key --allow-untested",
        gateway.url
    ));
    assert!(
        report["matches"] == true && report["headers"][0]["header"] == "Retry-After",
        "{platform}: {report:#}"
    );
    assert_eq!(report["refused"], predicted, "{platform}");
    predicted.as_u64().unwrap()
}

#[test]
#[ignore = "needs nginx, HAProxy and Traefik: tests/run.sh --all"]
fn every_gateway_confirms_tiers_routes_and_exemptions() {
    for platform in ["nginx", "haproxy", "traefik"] {
        // The pro key has room for 5 of its 8, three free keys for 3 each, and the odd route for 2.
        assert_eq!(
            confirm(platform, TIERS, "--algorithm token-bucket"),
            3 + 3 * 5 + 6
        );
    }
}

#[test]
#[ignore = "needs nginx and HAProxy: tests/run.sh --all"]
fn nginx_and_haproxy_charge_all_rules_or_none() {
    for platform in ["nginx", "haproxy"] {
        assert_eq!(confirm(platform, OVERLAPPING, ""), 56 - 22);
    }
}

#[test]
#[ignore = "needs nginx and HAProxy: tests/run.sh --all"]
fn no_spelling_of_a_path_escapes_an_exported_rule() {
    let policy = "exempt = ['path~^/static/']\n[[rule]]\nname = 'a'\nwhere = 'path=/login'\n\
                  limit = '3/1m'\nburst = 1\nalgorithm = 'gcra'";
    let limited = "/login /log%69n //login /static/../login /a/./b//../%2e%2e/login";
    let free = "/static/login /login/. /a/b/../login";
    let targets = limited.split(' ').chain(free.split(' '));
    let rows: String = (0..)
        .zip(targets)
        .map(|(row, url)| format!("{row}00,127.0.0.1,{url}\n"))
        .collect();
    for platform in ["nginx", "haproxy"] {
        let sandbox = with(policy);
        sandbox.write("t.csv", format!("time_ms,ip,url\n{rows}"));
        let gateway = Gateway::start(&sandbox, platform, "t.csv --policy p.toml");
        let report = sandbox.verdict(&format!(
            "t.csv --policy p.toml --for {platform} --allow-untested --url {}",
            gateway.url
        ));
        assert!(
            report["matches"] == true && report["refused"] == 4,
            "{platform}: {report:#}"
        );
    }
}

#[test]
#[ignore = "needs nginx and HAProxy: tests/run.sh --all"]
fn long_lists_load_and_a_list_of_addresses_is_no_address() {
    let paths: String = (0..70).map(|page| format!("'path=/{page}',")).collect();
    let networks: Vec<String> = (0..400)
        .map(|net| format!("10.{}.{}.0/24", net / 200, net % 200))
        .collect();
    let policy = format!(
        "exempt = [{paths} 'http_x_peer in {}']\n[[rule]]\nname = 'a'\nlimit = '3/1m'\nalgorithm \
         = 'gcra'",
        networks.join(",")
    );
    let rows = ["/69,", "/page,10.1.1.1", "/page,\"10.1.1.1, 192.0.2.1\""];
    let rows = rows.map(|row| format!("0,127.0.0.1,{row}\n").repeat(5));
    for platform in ["nginx", "haproxy"] {
        let sandbox = with(&policy);
        sandbox.write(
            "t.csv",
            format!("time_ms,ip,path,http_x_peer\n{}", rows.concat()),
        );
        let gateway = Gateway::start(&sandbox, platform, "--policy p.toml");
        let report = sandbox.verdict(&format!(
            "t.csv --policy p.toml --for {platform} --url {} --allow-untested",
            gateway.url
        ));
        assert!(
            report["matches"] == true && report["refused"] == 2,
            "{platform}: {report:#}"
        );
    }
}

#[test]
fn a_prediction_takes_the_host_and_the_url_as_a_gateway_has_them() {
    let rows = "0,::1,api,/a\n0,::1,API.,/a\n0,::1,api:8443,https://api:8443/a\n";
    for (platform, condition) in [("nginx", "host=api"), ("haproxy", "url~^/a")] {
        let sandbox = with(&format!(
            "[[rule]]\nname = 'a'\nlimit = '1/1s'\nwhere = '{condition}'"
        ));
        sandbox.write("t.csv", format!("time_ms,ip,host,url\n{rows}"));
        let exported = sandbox.json(&format!(
            "export t.csv --policy p.toml --for {platform} --no-files"
        ));
        assert_eq!(exported["predicted"]["rejected"], 2, "{condition}");
    }
}

#[test]
#[ignore = "needs HAProxy: tests/run.sh --all"]
fn haproxy_confirms_its_rate_bans_counted_refusals_and_costs() {
    for rule in [
        "limit = '3/1h'",
        "limit = '3/1h'\nban = '2h'",
        "limit = '3/1h'\nalgorithm = 'sliding-counter'\ncount_refused = true",
        "limit = '7/12d'\nalgorithm = 'fixed-window'\ncost = 2",
        "limit = '7/1h'\ncost = 2\nban = '1m'",
    ] {
        assert_eq!(
            confirm("haproxy", &format!("[[rule]]\nname = 'a'\n{rule}"), ""),
            56 - 6 * 3,
            "{rule}"
        );
    }
}

/// The limits are quick, so that windows end, tokens come back, bans run out and keys are
/// forgotten.
#[test]
#[ignore = "needs nginx, HAProxy and Traefik: tests/run.sh --all"]
fn every_gateway_keeps_to_its_model_as_time_passes() {
    for (platform, rule) in [
        ("nginx", "algorithm = 'leaky-bucket'\nat_once = 3"),
        ("haproxy", "algorithm = 'sliding-counter'"),
        ("haproxy", "algorithm = 'fixed-window'"),
        ("haproxy", "algorithm = 'token-bucket'\nban = '700ms'"),
        ("haproxy", "algorithm = 'gcra'"),
        ("traefik", "burst = 20"),
    ] {
        let sandbox = with(&format!(
            "exempt = ['path=/health']\n[[rule]]\nname = 'a'\nkey = 'api_key'\nlimit = \
             '7/1s'\n{rule}"
        ));
        let gateway = Gateway::start(&sandbox, platform, "--policy p.toml");
        let report = sandbox.verdict(&format!(
            "--policy p.toml --for {platform} --url {}/page --client-header X-Api-Key \
             --max-requests 100 --allow-untested",
            gateway.url
        ));
        assert!(
            report["matches"] == true && report["refused"] != 0,
            "{platform}, {rule}: {report:#}"
        );
    }
}

/// No decision here changes within half a second either way.
#[test]
#[ignore = "needs HAProxy and Traefik: tests/run.sh --all"]
fn real_servers_depart_from_the_policy_just_as_their_models_do() {
    let rested: Vec<u64> = [0]
        .into_iter()
        .chain([500; 7])
        .chain([3100])
        .chain([3600; 7])
        .collect();
    for (platform, rule, times) in [
        (
            "haproxy",
            "limit = '1/2s'\nalgorithm = 'sliding-counter'",
            vec![0, 3000, 5000],
        ),
        ("traefik", "limit = '1/1s'\nburst = 8", rested),
    ] {
        let sandbox = with(&format!(
            "exempt = ['path=/health']\n[[rule]]\nname = 'a'\n{rule}"
        ));
        let rows = times.iter().map(|time| format!("{time},127.0.0.1,/\n"));
        sandbox.write(
            "t.csv",
            format!("time_ms,ip,path\n{}", rows.collect::<String>()),
        );
        let exported = sandbox.json(&format!(
            "export t.csv --policy p.toml --for {platform} --no-files"
        ));
        let gateway = Gateway::start(&sandbox, platform, "--policy p.toml");
        let report = sandbox.verdict(&format!(
            "t.csv --policy p.toml --for {platform} --url {} --allow-untested",
            gateway.url
        ));
        assert!(
            report["matches"] == true && report["refused"] == exported["predicted"]["rejected"],
            "{report:#}"
        );
        assert_ne!(report["refused"], exported["as_written"]["rejected"]);
    }
}

#[test]
#[ignore = "needs nginx and HAProxy: tests/run.sh --all"]
fn a_dry_run_refuses_nothing() {
    for platform in ["nginx", "haproxy"] {
        let sandbox = with(TIERS);
        let gateway = Gateway::start(&sandbox, platform, &format!("{REPLAY} --dry-run"));
        let report = sandbox.verdict(&format!(
            "{REPLAY} --url {} --client-header X-Api-Key --allow-untested",
            gateway.url
        ));
        assert_eq!(report["refused"], 0);
    }
}

#[test]
fn nginx_read_back_decides_as_the_export_predicts() {
    let sandbox = with(&format!(
        "{TIERS}{}",
        OVERLAPPING
            .replace("6/1m", "10/1s")
            .replace("12/1m", "7/10s")
    ));
    let long = sandbox
        .read("t.csv")
        .lines()
        .skip(1)
        .cycle()
        .zip(0..3000)
        .map(|(row, index)| {
            let address = [
                "192.0.2.1",
                "192.0.2.2",
                "10.1.1.1",
                "2001:db9::1",
                "2001:db9::2",
            ][index % 5];
            format!(
                "{},{address},{}\n",
                index * 37,
                row.splitn(3, ',').last().unwrap()
            )
        })
        .collect::<String>();
    sandbox.write(
        "t.csv",
        format!("time_ms,ip,api_key,method,uri,http_x_trusted,http_x_note\n{long}"),
    );
    for algorithm in ["token-bucket", "leaky-bucket"] {
        let exported = sandbox.json(&format!(
            "export --for nginx {REPLAY} --algorithm {algorithm} --no-files"
        ));
        sandbox.write("out.conf", exported["text"].as_str().unwrap());
        let read_back = sandbox.in_memory("t.csv --key api_key --policy out.conf");
        assert!(
            !read_back["warnings"].to_string().contains("out.conf"),
            "{}",
            read_back["warnings"]
        );
        for figure in ["accepted", "rejected", "keys_throttled", "max_delay_us"] {
            assert_eq!(
                read_back["results"][0][figure], exported["predicted"][figure],
                "{algorithm}: {figure}"
            );
        }
        assert!(exported["predicted"]["rejected"].as_u64() > Some(1000));
    }
}

#[test]
fn a_prediction_is_that_of_the_servers_own_counting() {
    let sandbox = Sandbox::new();
    for (platform, policy, times, counted, written) in [
        // A lone request never fades from HAProxy's rate, so 1 a second passes one every 2 s.
        ("haproxy", "1/1s", &[0, 1500, 2500, 4000][..], 2, 0),
        // Traefik holds a request whose token is half a second away, and forgets a key after two.
        ("traefik", "1/1s --burst 1", &[0, 600], 0, 1),
        (
            "traefik",
            "1/1s --burst 4",
            &[0, 0, 0, 0, 2000, 2000, 2000, 2000],
            0,
            2,
        ),
        // A refusal keeps it from forgetting.
        (
            "traefik",
            "1/1s --burst 3",
            &[999, 999, 999, 1000, 2000, 2000, 2000],
            3,
            3,
        ),
    ] {
        let rows = times.iter().map(|time| format!("{time},192.0.2.1\n"));
        sandbox.write("t.csv", format!("time_ms,ip\n{}", rows.collect::<String>()));
        let exported = sandbox.json(&format!(
            "export t.csv --for {platform} --limit {policy} --no-files"
        ));
        let rejected = |of: &str| exported[of]["rejected"].as_u64().unwrap();
        assert_eq!(
            (rejected("predicted"), rejected("as_written")),
            (counted, written),
            "{platform} {policy}"
        );
    }
}

#[test]
fn tables_are_sized_by_the_traces_clients() {
    let sandbox = Sandbox::new();
    let rows =
        (0..30_000).map(|client| format!("{client},10.0.{}.{}\n", client / 256, client % 256));
    sandbox.write("t.csv", format!("time_ms,ip\n{}", rows.collect::<String>()));
    for (platform, words) in [("nginx", ":8m rate=1r/s;"), ("haproxy", "size 120000 ")] {
        let text = sandbox
            .run(&format!(
                "export t.csv --for {platform} --limit 1/1s+9/1m --no-files"
            ))
            .done()
            .stdout;
        assert!(text.contains(words), "{text}");
    }
}

#[test]
fn what_a_server_cannot_express_is_refused_with_the_nearest_thing() {
    let four = "\n[[rule]]\nname = 'b'\nlimit = '2/1s'\n[[rule]]\nname = 'c'\nlimit = \
                '3/1s'\n[[rule]]\nname = 'd'\nlimit = '4/1s'";
    for (flags, rule, words) in [
        (
            "nginx",
            "ban = '1m'",
            "the rule \"a\" has a ban. The closest choice is",
        ),
        (
            "nginx",
            "algorithm = 'sliding-log'",
            "is a sliding-log. The closest choice is algorithm = \"token-bucket\"",
        ),
        ("nginx", "cost = 'tokens'", "has costs"),
        (
            "nginx",
            "where = ['status=200']",
            "settles after the response (counts if status=200)",
        ),
        ("nginx", "key = 'user_id'", "--field user_id=HEADER"),
        (
            "haproxy",
            "algorithm = 'sliding-log'",
            "The closest choice is algorithm = \"sliding-counter\"",
        ),
        ("haproxy", "algorithm = 'leaky-bucket'", "has a queue"),
        (
            "haproxy",
            four,
            "the rule \"d\" may apply together with \"a\", \"b\" and \"c\"",
        ),
        (
            "traefik",
            four,
            "the rules \"a\" and \"b\" may apply to one request",
        ),
        (
            "traefik",
            "key = ['ip', 'path']",
            "the rule \"a\": Traefik cannot make this key",
        ),
        ("traefik", "where = ['cookie_id=1']", "Traefik cannot test"),
        (
            "traefik --trusted-proxies 10.0.0.0/8",
            "where = ['ip=::1']",
            "see only the proxy's address",
        ),
        (
            "nginx --field status=X-Status",
            "where = ['status=401']",
            "charges only on arrival",
        ),
        ("redis", "key = 'status'", "known only from the response"),
        ("haproxy", "key = 'forwarded-for'", "--trusted-proxies"),
        (
            "nginx",
            "where = ['host=API.example.com']",
            "in lower case and with no port",
        ),
        (
            "haproxy",
            "where = ['host in a,b:8443']",
            "in lower case and with no port",
        ),
        (
            "traefik",
            "where = ['host~^b:8443$']",
            "in lower case and with no port",
        ),
        (
            "nginx",
            &format!("where = ['path={}']", "a".repeat(5000)),
            "no word of over 4 kB",
        ),
        ("traefik --dry-run", "", "Traefik has no dry run"),
        ("traefik --upstream 'a b:1'", "", "write a host and a port"),
    ] {
        let sandbox = with(&format!("[[rule]]\nname = 'a'\nlimit = '1/1s'\n{rule}"));
        sandbox
            .run(&format!("export --policy p.toml --for {flags}"))
            .failed(2, words);
    }
}

#[test]
#[ignore = "needs Python's redis package: tests/run.sh --all"]
fn the_caller_decides_as_the_policy_does_on_real_redis() {
    let ban = "[[rule]]\nname = 'ban'\nlimit = '12/1m'\ncost = 'time_ms'\nburst = 200\nban = '1m'";
    let sandbox = with(&format!("{TIERS}{OVERLAPPING}{ban}"));
    let server = Server::start("");
    let flags = format!("{REPLAY} --algorithm gcra");
    let script = sandbox
        .run(&format!(
            "export --for redis {flags} --caller caller.py --no-files"
        ))
        .done()
        .stdout;
    sandbox.write("limit.lua", script).write(
        "use.py",
        format!(
            "import csv, redis, caller\nlimiter = caller.Limiter(redis.Redis(port={}, \
             host='127.0.0.1'), open('limit.lua', encoding='utf-8').read())\nfor row in \
             csv.DictReader(open('t.csv', encoding='utf-8')):\n    \
             row.update(path=row['uri'], plan='pro' * (row['api_key'] == 'k1'))\n    \
             print(limiter.decide(row['api_key'], row, now_us=row['time_ms'] + '000')[0])\n",
            server.port
        ),
    );
    let answers = sandbox
        .shell(&format!(
            "{} use.py",
            in_project("target/python/bin/python").display()
        ))
        .done()
        .stdout;
    sandbox.in_memory(&format!("{flags} --decisions d.csv"));
    let expected = sandbox
        .rows("d.csv")
        .into_iter()
        .map(|row| if row["accepted"] == "true" { "1" } else { "0" });
    assert!(
        answers.lines().eq(expected) && answers.contains('0'),
        "{answers}"
    );
}

#[test]
fn redis_memory_is_measured_for_the_live_keys_and_ten_times_as_many() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", traffic("5/1h", 3000, 1000));
    let exported = sandbox.json("export s.toml --for redis --limit 5/1h+50/1d --no-files");
    let run = sandbox
        .json("run s.toml --limit 5/1h+50/1d --algorithm token-bucket --backend redis --no-files");
    let figure = |name: &str| exported["memory"][name].as_u64().unwrap();
    assert_eq!(Value::from(figure("live_keys") / 2), run["trace"]["keys"]);
    // MEMORY USAGE leaves out the tables that hold the keys.
    let by_memory_usage = column(&run["results"], "memory_bytes")[1];
    assert!(
        (by_memory_usage / 2..2 * by_memory_usage).contains(&figure("bytes")),
        "{exported:#}"
    );
    assert!((8 * figure("bytes")..12 * figure("bytes")).contains(&figure("bytes_for_ten_times")));
}
