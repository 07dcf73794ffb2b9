//! The files around an nginx configuration: those that it includes, and the logs that it writes.

use serde_json::{Value, json};

use crate::support::{Sandbox, column};

const ZONE: &str = "limit_req_zone $binary_remote_addr zone=ip:1m rate=1r/m;\n";

fn with(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "time,ip\n0.5,192.0.2.1\n0.5,192.0.2.1\n");
    for (name, text) in files {
        std::fs::create_dir_all(sandbox.path(name).parent().unwrap()).unwrap();
        sandbox.write(name, text);
    }
    sandbox
}

fn rejected(summary: &Value) -> Vec<u64> {
    column(&summary["results"], "rejected")
}

#[test]
fn a_copy_is_read_from_the_copy_alone() {
    let main = "http { include /etc/nginx/mime.types; include /etc/nginx/sites-enabled/*; }";
    let site =
        "include zones; server { include /etc/nginx/snippets/limit; include fastcgi_params; }";
    let sandbox = with(&[
        ("copy/nginx.conf", main),
        ("copy/zones", ZONE),
        ("copy/sites-available/site.conf", site),
        ("copy/snippets/limit", "limit_req zone=ip;"),
        ("elsewhere/site.conf", site),
    ]);
    std::fs::create_dir(sandbox.path("copy/sites-enabled")).unwrap();
    let link = sandbox.path("copy/sites-enabled/site");
    std::os::unix::fs::symlink("/etc/nginx/sites-available/site.conf", link).unwrap();
    for policy in [
        "copy/nginx.conf",
        "copy/sites-available/site.conf",
        "elsewhere/site.conf --nginx-root copy",
    ] {
        let summary = sandbox.in_memory(&format!("t.csv --policy {policy}"));
        assert_eq!(rejected(&summary), [1], "{policy}");
    }
    sandbox
        .run("run t.csv --policy elsewhere/site.conf")
        .failed(2, "--nginx-root");

    // This file exists, but outside the copy.
    let outside = sandbox.path("elsewhere/site.conf");
    let main = format!("http {{ {ZONE} include {}; }}", outside.display());
    sandbox
        .write("copy/nginx.conf", main)
        .run("run t.csv --policy copy/nginx.conf")
        .failed(2, "Copy that file too");
}

#[test]
fn files_that_each_include_the_next_twice_are_refused() {
    let sandbox = with(&[("30.conf", "")]);
    for number in 0..30 {
        let include = format!("include {}.conf;", number + 1);
        sandbox.write(&format!("{number}.conf"), include.repeat(2));
    }
    sandbox
        .run("run t.csv --policy 0.conf")
        .failed(2, "include");
}

#[test]
fn a_log_is_read_by_the_first_of_the_configurations_formats_that_fits() {
    let config = "log_format other '$msec [$remote_addr]';\nlog_format own '$msec $remote_addr ' \
                  'key=$http_x_token';\nlimit_req_zone $http_x_token zone=z:1m rate=1r/m; \
                  limit_req zone=z;";
    let log = "1772632800.001 192.0.2.1 key=a\n1772632800.002 192.0.2.2 key=a\n1772632800.003 \
               192.0.2.2 key=b\n1772632800.004 192.0.2.2 key=-\n";
    let summary = with(&[("n.conf", config), ("a.log", log)]).in_memory("a.log --policy n.conf");
    assert_eq!(
        (rejected(&summary), &summary["doubts"]),
        (vec![1], &json!([]))
    );
}

#[test]
fn a_logged_uri_is_not_rewritten_again() {
    let config = format!(
        "{ZONE}log_format own '$msec $remote_addr $uri'; server {{ rewrite ^/(.*) /v1/$1; location \
         = /v1/login {{ limit_req zone=ip; proxy_pass http://app; }} }}"
    );
    let log = "1772632800.001 192.0.2.1 /v1/login\n".repeat(2);
    let sandbox = with(&[("n.conf", &config), ("a.log", &log)]);
    assert_eq!(rejected(&sandbox.in_memory("a.log --policy n.conf")), [1]);
}

#[test]
fn a_query_beside_a_logged_uri_is_read_and_a_missing_one_is_a_doubt() {
    for (format, target, range) in [
        ("$uri$is_args$args", "/a?id=", json!(null)),
        ("$uri $args", "/a id=", json!(null)),
        ("$uri $other", "/a id=", json!([0, 2])),
    ] {
        let config = format!(
            "log_format own '$msec $remote_addr {format}'; limit_req_zone $arg_id zone=z:1m \
             rate=1r/m; server {{ location = /a {{ limit_req zone=z; proxy_pass http://app; }} }}"
        );
        let lines = [1, 2, 2].map(|id| format!("1772632800.001 192.0.2.{id} {target}{id}\n"));
        let sandbox = with(&[("n.conf", &config), ("a.log", &lines.concat())]);
        let summary = sandbox.in_memory("a.log --policy n.conf");
        assert_eq!(rejected(&summary), [1], "{format}");
        assert_eq!(summary["results"][0]["rejected_range"], range, "{format}");
    }
}

#[test]
fn real_ip_is_followed_whichever_address_the_log_has() {
    let limit = format!("{ZONE}limit_req zone=ip;");
    let real_ip = "set_real_ip_from 10.0.0.0/8; real_ip_header X-Forwarded-For;";
    let log_with = |addresses: [&str; 3]| {
        let line = |(address, host)| {
            format!(
                "{address} - - [04/Mar/2026:14:00:00 +0000] \"GET / HTTP/1.1\" 200 1 \"-\" \"-\" \
                 \"203.0.113.1, 192.0.2.{host}\"\n"
            )
        };
        String::from_iter(addresses.into_iter().zip([1, 2, 2]).map(line))
    };
    let sandbox = with(&[
        ("plain.conf", &limit),
        ("real.conf", &format!("{limit}{real_ip}")),
        ("proxy.log", &log_with(["10.0.0.1"; 3])),
        (
            "client.log",
            &log_with(["192.0.2.1", "192.0.2.2", "192.0.2.2"]),
        ),
    ]);
    for (arguments, expected) in [
        ("proxy.log --policy plain.conf --policy real.conf", [2, 1]),
        ("client.log --policy real.conf --policy plain.conf", [1, 2]),
    ] {
        assert_eq!(
            rejected(&sandbox.in_memory(arguments)),
            expected,
            "{arguments}"
        );
    }
    let forwarded = sandbox.in_memory("proxy.log --policy plain.conf --forwarded last");
    assert_eq!(rejected(&forwarded), [1]);
}

#[test]
fn inspect_says_whom_the_error_log_shows_as_limited() {
    let line = |action: &str, zone: &str, host: u8| {
        format!(
            "2026/03/04 14:00:00 [error] 7#7: *1 {action} by zone \"{zone}\", client: \
             192.0.2.{host}, server: a, request: \"GET / HTTP/1.1\", host: \"a\"\n"
        )
    };
    let log = [
        line("limiting requests, excess: 5.100", "login", 1).repeat(3),
        line("limiting connections", "busy", 2),
        line("limiting requests, dry run, excess: 0.900", "new", 2),
        line("delaying request, excess: 0.900,", "login", 3),
        "2026/03/04 14:00:01 [notice] 7#7: signal process started\n".into(),
    ];
    let sandbox = with(&[("error.log", &log.concat())]);
    let limited = &sandbox.json("inspect error.log --out o")["limited"];
    assert_eq!(limited["refused"], 4);
    assert_eq!(
        limited["clients"][0],
        json!({ "key": "192.0.2.1", "zone": "login", "action": "refused", "requests": 3 })
    );
    assert_eq!(sandbox.rows("o/limited.csv").len(), 4);
}
