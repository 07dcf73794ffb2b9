//! Redis as it is run in production: a cluster, the user's own server, and the printed script.

use crate::support::mismatches;
use crate::support::server::Server;
use crate::support::{Ended, Sandbox, column, in_project, names_in, wait_until};

pub const ALGORITHMS: &str = "fixed-window,sliding-log,sliding-counter,token-bucket,leaky-bucket,gcra,sub-window,anchored-window";

fn assert_agrees(ended: Ended) -> serde_json::Value {
    let summary = ended.json();
    let mismatches = mismatches(&summary["results"]);
    assert!(!mismatches.is_empty() && mismatches.iter().all(|&count| count == 0));
    summary
}

#[test]
fn a_private_cluster_agrees_for_any_key_and_reports_each_shard() {
    let sandbox = Sandbox::new();
    let odd: [&[u8]; 7] = [
        b"{a}",
        b"{a}:1",
        b"a",
        b"}{",
        b"%7Ba%7D",
        b"\xff\xfe",
        b"a b:c",
    ];
    let keys = odd
        .map(Vec::from)
        .into_iter()
        .chain((0..23).map(|number| format!("{{tag}}{number}").into_bytes()));
    let rows = keys.flat_map(|key| [b"1,", &key[..], b"\n"].concat().repeat(4));
    sandbox.write("t.csv", [b"time,key\n".to_vec(), rows.collect()].concat());
    let flags =
        format!("--limit 3/10s --algorithm {ALGORITHMS} --backend redis-cluster --json --no-files");
    let summary = assert_agrees(sandbox.run(&format!("run t.csv {flags}")));
    assert_eq!(column(&summary["results"], "accepted"), [90; 16]);
    let shards = &summary["results"][1]["shards"];
    assert_eq!(column(shards, "calls").iter().sum::<u64>(), 120);
    assert!(
        column(shards, "keys").iter().all(|&keys| keys > 4)
            && column(shards, "memory_bytes").len() == 3
    );
    assert!(names_in(&sandbox.temporary).is_empty());
}

#[test]
fn the_users_cluster_is_found_from_one_node_and_left_empty() {
    let nodes = Server::cluster_of_two();
    let arguments = format!(
        "run replay --json --no-files --backend redis-cluster --redis-url {}",
        nodes[1].url("")
    );
    assert!(
        assert_agrees(Sandbox::new().run(&arguments))["server"]
            .as_str()
            .unwrap()
            .contains("cluster of 2")
    );
    assert!(nodes.iter().all(|node| node.keys().is_empty()));
}

#[test]
fn a_narrow_acl_user_is_enough_and_the_password_is_never_shown() {
    let rights = "~ratesim:* +@read +@write +@scripting +time -@dangerous -memory";
    let server = Server::start(&format!("user app on >hunter2 {rights}"));
    let sandbox = Sandbox::new();
    server.ask::<()>("SET theirs 1");
    let ended = sandbox.run(&format!(
        "run replay --json --out out --redis-url {}",
        server.url("app:hunter2@")
    ));
    let written = ["report.html", "summary.json", "summary.csv"]
        .map(|name| sandbox.read(&format!("out/{name}")));
    assert!(!format!("{ended:?}{written:?}").contains("hunter2"));
    let summary = assert_agrees(ended);
    assert!(
        summary["results"][1]["memory_bytes"].is_null()
            && summary["warnings"].to_string().contains("MEMORY")
    );
    assert!(
        summary["server"]
            .as_str()
            .unwrap()
            .contains("INFO is denied")
    );
    assert_eq!(server.keys(), ["theirs"]);
    assert!(
        !sandbox
            .run("run replay --redis-url redis://:hunter2@[")
            .failed(2, "not valid")
            .stderr
            .contains("hunter2")
    );
}

/// The manual's command that makes a user, as one line.
fn manuals_acl_command() -> String {
    let page = std::fs::read_to_string(in_project("docs/redis.md")).unwrap();
    let command = page
        .split("```")
        .find(|block| block.trim().starts_with("ACL SETUSER"))
        .unwrap();
    command.replace('\n', " ")
}

#[test]
fn the_manuals_user_can_replay_in_any_database_and_cannot_flush_scripts() {
    let server = Server::start("");
    let sandbox = Sandbox::new();
    server.ask::<()>(&manuals_acl_command());
    let url = server.url("ratesim:PASSWORD@") + "/3";
    let run = format!("run replay --algorithm {ALGORITHMS} --json --no-files --redis-url {url}");
    assert!(assert_agrees(sandbox.run(&run))["results"][1]["memory_bytes"].is_u64());
    sandbox
        .run(&format!(
            "live race --algorithm gcra --no-files --redis-url {url}"
        ))
        .done();

    let mut connection = redis::Client::open(url).unwrap().get_connection().unwrap();
    let flushed = redis::cmd("SCRIPT")
        .arg("FLUSH")
        .query::<()>(&mut connection);
    assert_eq!(flushed.unwrap_err().code(), Some("NOPERM"));
}

#[test]
fn a_missing_right_is_named_as_the_cause_on_a_cluster_too() {
    let nodes = Server::cluster_of_two();
    let sandbox = Sandbox::new();
    let run = format!(
        "run replay --json --no-files --redis-url {}",
        nodes[0].url("ratesim:PASSWORD@")
    );
    for (right, words) in [
        ("+cluster|slots", "does not allow this user CLUSTER SLOTS"),
        ("+evalsha", "does not allow this user"),
        ("+hset", "does not allow this user"),
    ] {
        for node in &nodes {
            node.ask::<()>(
                &manuals_acl_command()
                    .replace(right, "")
                    .replace(" on ", " reset on "),
            );
        }
        sandbox.run(&run).failed(1, words);
    }
    nodes
        .iter()
        .for_each(|node| node.ask::<()>(&manuals_acl_command()));
    assert_agrees(sandbox.run(&run));
}

#[test]
fn tls_works_with_a_trusted_certificate_and_only_then() {
    let sandbox = Sandbox::new();
    let [ours, other] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    sandbox
        .write("ours.pem", ours.cert.pem())
        .write("other.pem", other.cert.pem());
    sandbox.write("key.pem", ours.signing_key.serialize_pem());
    let certificate = sandbox.path("ours.pem");
    let key = sandbox.path("key.pem");
    let server = Server::start(&format!(
        "port 0\ntls-port PORT\ntls-auth-clients no\ntls-cert-file {certificate:?}\ntls-key-file {key:?}"
    ));
    let arguments = format!(
        "run boundary --json --no-files --redis-url rediss://127.0.0.1:{}",
        server.port
    );
    let trusting = |file| {
        Ended::of(
            sandbox
                .command(&arguments)
                .env("SSL_CERT_FILE", file)
                .spawn()
                .unwrap(),
        )
    };
    assert_agrees(trusting("ours.pem"));
    trusting("other.pem").failed(1, "SSL_CERT_FILE");
}

#[test]
fn two_runs_share_a_server_over_its_socket_and_use_no_sweeping_command() {
    let server = Server::start("");
    let sandbox = Sandbox::new();
    let start = |flags: &str| {
        let mut command = sandbox.command(&format!("run poisson --json --no-files {flags}"));
        command
            .env("RATESIM_REDIS_URL", server.socket_url())
            .spawn()
            .unwrap()
    };
    assert_agrees(Ended::of(start("--algorithm gcra")));
    assert!(
        !server
            .ask::<String>("INFO commandstats")
            .contains("evalsha"),
        "auto used the named server"
    );
    for run in [start("--backend redis"), start("--backend redis")] {
        assert_agrees(Ended::of(run));
    }
    let used: String = server.ask("INFO commandstats");
    let was_used = |name: &str| used.contains(&format!("cmdstat_{name}"));
    assert!(
        was_used("evalsha")
            && !["flush", "keys", "scan", "config|set"]
                .into_iter()
                .any(was_used),
        "{used}"
    );
    assert!(server.keys().is_empty());
}

#[test]
fn a_shared_fleets_calls_match_on_redis_with_skew_and_retries() {
    let sandbox = Sandbox::new();
    let fleet = "[fleet]\ngateways = 3\nlatency = '2ms'\nskew = ['0s', '1500ms', '-700ms']\nretry.strategy = 'full-jitter'";
    sandbox.write(
        "s.toml",
        crate::support::traffic("20/1s", 2000, 10) + "start = '1m'\n" + fleet,
    );
    let summary = assert_agrees(sandbox.run(&format!(
        "run s.toml --algorithm {ALGORITHMS} --backend redis --json --no-files"
    )));
    assert!(
        column(&summary["results"], "attempts")
            .iter()
            .all(|&attempts| attempts > 4000)
    );
}

#[test]
fn the_printed_script_limits_and_expires_on_the_real_clock() {
    let server = Server::start("");
    let sandbox = Sandbox::new();
    for algorithm in ALGORITHMS.split(',') {
        let script = sandbox.run(&format!("script {algorithm}")).done().stdout;
        assert!(
            sandbox
                .run(&format!(
                    "export --for redis --limit 3/1s --algorithm {algorithm}"
                ))
                .stdout
                .ends_with(&script)
        );
        let sha: String = server.ask(&format!(
            "SCRIPT LOAD {}",
            shlex::try_quote(&script).unwrap()
        ));
        let call = |key: &str, window: u64| {
            server.ask::<Vec<u64>>(&format!("EVALSHA {sha} 1 {key}:{algorithm} 3 {window}"))
        };
        // A window of a year, so that it does not matter how long the calls take.
        assert_eq!(
            [0; 5].map(|_| call("long", 31_536_000_000_000)[0]),
            [1, 1, 1, 0, 0],
            "{algorithm}"
        );
        assert!(server.ask::<i64>(&format!("PTTL long:{algorithm}")) > 0);
        assert_eq!(call("short", 50_000)[..3], [1, 0, 2], "{algorithm}");
        let error = server
            .try_ask::<()>(&format!("EVALSHA {sha} 1 bad 0 1000000"))
            .unwrap_err();
        assert!(
            error.to_string().contains("ARGV[1] must be a whole number"),
            "{error}"
        );
    }
    wait_until("the short keys expire", || server.keys().len() == 8);
    assert!(server.keys().iter().all(|key| key.starts_with("long:")));
}

#[test]
fn no_script_passes_a_number_to_redis() {
    // Only some versions misprint a number, so the script's calls are checked on their way to the
    // server.
    const CHECK: &str = "local server = redis
        local redis = { call = function(...)
          for _, word in ipairs({ ... }) do assert(type(word) == 'string', 'a number was passed') end
          return server.call(...)
        end }
    ";
    let server = Server::start("");
    let sandbox = Sandbox::new();
    for algorithm in ALGORITHMS.split(',') {
        let script = CHECK.to_owned() + &sandbox.run(&format!("script {algorithm}")).done().stdout;
        let script = shlex::try_quote(&script).unwrap();
        // The times and the TTL are round, and the last cost makes a log search its entries.
        let accepted = [1, 1, 1, 1, 1, 3].map(|cost| {
            let call = format!(
                "EVAL {script} 1 {algorithm} 4 100000000 4 {cost} 1800000000000000 100000000"
            );
            server.ask::<Vec<u64>>(&call)[0]
        });
        assert_eq!(accepted, [1, 1, 1, 1, 0, 0], "{algorithm}");
        assert!(
            server.ask::<i64>(&format!("PTTL {algorithm}")) > 99_000_000,
            "{algorithm}"
        );
    }
}

#[test]
fn the_manuals_call_works_whether_or_not_the_server_has_the_script() {
    let server = Server::start("");
    let sandbox = Sandbox::new();
    let page = std::fs::read_to_string(in_project("docs/redis.md")).unwrap();
    let call = page
        .split("```")
        .find_map(|block| block.strip_prefix("sh\nscript="))
        .unwrap();
    let call =
        format!("script={call}").replace("redis-cli", &format!("redis-cli -p {}", server.port));
    for flushes in [false, false, true] {
        if flushes {
            server.ask::<()>("SCRIPT FLUSH");
        }
        assert!(sandbox.shell(&call).done().stdout.starts_with("1 0 9"));
    }
    assert!(
        server
            .ask::<String>("INFO commandstats")
            .contains("cmdstat_eval:calls=2,")
    );
}
