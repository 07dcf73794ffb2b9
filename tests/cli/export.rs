//! What `export` predicts is about the configuration that it prints. `nginx.rs` tries that on a
//! real server.

use crate::support::server::Server;
use crate::support::{Sandbox, column};

#[test]
fn a_key_or_filter_that_nginx_cannot_have_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.link("a.log", "tests/files/formats/combined.log");
    sandbox.write("t.csv", "time,user_id\n1,acme\n");
    for (arguments, words) in [
        (
            "a.log --where status=200",
            "cannot choose requests by \"status\"",
        ),
        ("--where plan=pro", "does not know the field"),
        ("a.log --where 'path~\\p{Greek}|/'", "would not read"),
        (r"a.log --where 'agent!=\x22'", "log escapes"),
        ("a.log --key extra1", "--zone-key"),
        ("t.csv", "the field \"user_id\""),
        ("t.csv --zone-key '$binary_remote_addr'", "would not hold"),
        ("a.log --zone-key '$http_x_api_key'", "would not hold"),
        (
            "a.log --zone-key '$binary_remote_addr$uri'",
            "would not hold",
        ),
        ("a.log --prefix 20", "whole bytes"),
        ("a.log --forwarded first --prefix 24", "--trusted-proxies"),
        ("files/formats/alb.log --key url", "--zone-key"),
        ("a.log --gateways 3 --store shared", "count alone"),
        ("--name 'a;b'", "letters, digits and underscores"),
    ] {
        sandbox
            .run(&format!("export --for nginx --limit 1/1s {arguments}"))
            .failed(2, words);
    }
    let named =
        sandbox.json("export --for nginx --limit 1/1s t.csv --zone-key '$http_x_user' --no-files");
    assert!(
        named["text"]
            .as_str()
            .unwrap()
            .contains("limit_req_zone $http_x_user ")
    );
}

#[test]
fn a_plain_traces_keys_are_not_taken_for_addresses_in_silence() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "time,key\n1,acme\n");
    let warnings = |input| {
        sandbox.json(&format!(
            "export --for nginx --limit 1/1s {input} --no-files"
        ))["warnings"]
            .to_string()
    };
    assert!(
        warnings("t.csv").contains("is one address")
            && !warnings("files/formats/plain.csv").contains("address")
    );
}

#[test]
fn the_prediction_for_several_servers_is_that_of_the_rate_printed() {
    let sandbox = Sandbox::new();
    for (store, rate, on_each) in [
        ("", "rate=12r/m", "--limit 12/1m"),
        ("--store split", "rate=3r/m", "--limit 3/1m"),
    ] {
        let exported = sandbox.json(&format!(
            "export replay --for nginx --zone-key $http_x_user --limit 12/1m --gateways 4 {store} --no-files"
        ));
        let run = sandbox.in_memory(&format!(
            "replay {on_each} --algorithm token-bucket --gateways 4 --store local"
        ));
        assert!(exported["text"].as_str().unwrap().contains(rate));
        assert_eq!(
            exported["predicted"]["rejected"],
            column(&run["results"], "rejected")[0]
        );
    }
}

#[test]
fn tune_suggests_an_export_of_the_same_key_and_filter() {
    let sandbox = Sandbox::new();
    let traffic = "files/formats/combined.log --key agent --where 'path~^/api'";
    let tuned = sandbox
        .run(&format!(
            "tune {traffic} --max-rejected 0 --for nginx --no-files"
        ))
        .done()
        .stdout;
    let text = sandbox.shell(tuned.lines().last().unwrap()).done().stdout;
    assert!(
        text.contains("$http_user_agent")
            && text.contains("\"~^/api\"")
            && text.contains("refuses 0 of 4"),
        "{text}"
    );
}

#[test]
fn two_redis_exports_keep_their_counts_apart() {
    let server = Server::start("");
    let sandbox = Sandbox::new();
    let calls = ["20/1h", "1000/1ms"].map(|limit| {
        let text = sandbox
            .run(&format!("export --for redis --limit {limit}"))
            .done()
            .stdout;
        let arguments = text
            .lines()
            .find_map(|line| line.strip_prefix("--   EVAL text "))
            .unwrap();
        format!("EVAL {} {arguments}", shlex::try_quote(&text).unwrap())
    });
    let passes = |_: &u32| calls.each_ref().map(|call| server.ask::<Vec<u64>>(call)[0]) == [1, 1];
    assert_eq!((0..50).filter(passes).count(), 20);
}

#[test]
fn a_redis_export_tells_its_caller_the_key_the_filter_and_the_cost() {
    let flags = "files/tokens.csv --cost input+output --where 'input!=0' --limit 5000/1m --name quota --no-files";
    let text = Sandbox::new()
        .run(&format!("export --for redis {flags}"))
        .done()
        .stdout;
    for words in [
        "only for a request where input!=0",
        "CLIENT is what the log has as",
        "COST is \"input\" + \"output\"",
        "limit:quota:",
    ] {
        assert!(text.contains(words), "{words}: {text}");
    }
}

#[test]
fn a_logged_uri_is_exported_as_the_tidied_path_that_it_is() {
    let sandbox = Sandbox::new();
    sandbox.write("a.log", "1772625600.000 192.0.2.1 /a\n");
    let flags = "--log-format '$msec $remote_addr $uri' --where path=/a --no-files";
    assert!(
        sandbox
            .run(&format!("export a.log --for nginx --limit 1/1s {flags}"))
            .done()
            .stdout
            .contains("map $request_uri $ratesim_")
    );
}
