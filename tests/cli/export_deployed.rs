//! Exports among their neighbours: a balancer in front, other routers beside, an application behind.

use crate::support::Sandbox;
use crate::support::gateway::{Gateway, send};

fn statuses<const N: usize>(gateway: &Gateway, requests: [(&str, &str); N]) -> [u16; N] {
    requests.map(|(target, forwarded)| {
        let headers = ["Host: a".into(), format!("X-Forwarded-For: {forwarded}")];
        send(&gateway.url, &format!("GET {target}"), &headers).0
    })
}

#[test]
#[ignore = "needs nginx, HAProxy and Traefik: tests/run.sh --all"]
fn a_client_is_found_behind_trusted_proxies_and_cannot_choose_its_address() {
    let lists = ["192.0.2.1", "192.0.2.2", "203.0.113.9, 192.0.2.1"].map(|list| ("/page", list));
    for platform in ["nginx", "haproxy", "traefik"] {
        for (proxies, expected) in [
            ("127.0.0.1", [200, 200, 429]),
            ("10.0.0.0/8", [200, 429, 429]),
        ] {
            let flags = format!(
                "--limit 3/1m --burst 1 --algorithm token-bucket --trusted-proxies {proxies}"
            );
            let gateway = Gateway::start(&Sandbox::new(), platform, &flags);
            assert_eq!(
                statuses(&gateway, lists),
                expected,
                "{platform} behind {proxies}"
            );
        }
    }
}

#[test]
fn a_log_that_shows_a_proxy_needs_the_flag() {
    let sandbox = Sandbox::new();
    let rows = (0..20).map(|client| format!("1,10.0.0.1,192.0.2.{client}\n"));
    sandbox.write(
        "t.csv",
        format!("time,ip,forwarded-for\n{}", String::from_iter(rows)),
    );
    for platform in ["nginx", "haproxy", "traefik"] {
        let export = format!("export t.csv --for {platform} --limit 3/1m --no-files");
        sandbox.run(&export).failed(2, "--trusted-proxies");
        for (proxies, refused) in [("10.0.0.0/8", 0), ("none", 17)] {
            let exported = sandbox.json(&format!("{export} --trusted-proxies {proxies}"));
            assert_eq!(exported["predicted"]["rejected"], refused, "{platform}");
        }
    }
}

#[test]
#[ignore = "needs Traefik: tests/run.sh --all"]
fn two_traefik_exports_both_apply_and_can_use_your_service() {
    let each = ["/a", "/b"]
        .map(|path| format!("--limit 3/1m --burst 1 --where path={path} --service site@file"));
    let gateway = Gateway::with_each(
        &Sandbox::new(),
        "traefik",
        &each.each_ref().map(String::as_str),
    );
    let requests = ["/a", "/b", "/c", "/a", "/b", "/c"].map(|path| (path, "::1"));
    assert_eq!(statuses(&gateway, requests), [200, 200, 200, 429, 429, 200]);
}

#[test]
#[ignore = "needs HAProxy: tests/run.sh --all"]
fn haproxy_tells_the_application_who_asked_and_keeps_its_threads() {
    let sandbox = Sandbox::new();
    let gateway = Gateway::start(&sandbox, "haproxy", "--limit 3/1m");
    let (_, answer) = send(&gateway.url, "GET /a", &["Host: a".into()]);
    assert!(answer.ends_with("/a from 127.0.0.1"), "{answer}");
    let text = sandbox
        .run("export --for haproxy --limit 3/1m")
        .done()
        .stdout;
    assert!(!text.contains("nbthread") && text.contains("--one-thread"));
}

#[test]
fn all_that_a_server_cannot_express_is_listed_at_once() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "p.toml",
        "[[rule]]\nname = 'a'\nlimit = '1/1s'\nban = '1m'\nwhere = ['status=401', 'plan=pro']\n\
         [[rule]]\nname = 'b'\nlimit = '1/1s'\nalgorithm = 'sliding-log'\nprefix = '20,64'",
    );
    let said = sandbox
        .run("export --for nginx --policy p.toml")
        .failed(2, "cannot express")
        .stderr;
    for words in [
        "has a ban",
        "settles after the response",
        "plan=HEADER",
        "sliding-log",
        "whole bytes",
    ] {
        assert!(said.contains(words), "{words}: {said}");
    }
    assert!(!said.contains("status=HEADER"));
}

const SITE: &str = r#"
geo $inside { default 0; 10.0.0.0/8 1; }
map $inside $visitor { 0 $binary_remote_addr; 1 ""; }
limit_req_zone $visitor zone=pages:1m rate=3r/m;
limit_req_zone $http_x_key zone=api:1m rate=3r/m;
server {
    server_name shop;
    limit_req zone=pages burst=2 nodelay;
    location = /health { return 200; }
    location /api/ { limit_req zone=api burst=1; limit_conn open 2; }
    location ~ \.css$ { limit_req zone=pages burst=2 nodelay; }
}
server { server_name blog; }
limit_conn_zone $binary_remote_addr zone=open:1m;
"#;

#[test]
#[ignore = "needs HAProxy and Traefik: tests/run.sh --all"]
fn an_nginx_configuration_is_exported_to_the_others_with_what_changes() {
    let sandbox = Sandbox::new();
    sandbox.write("site.conf", SITE);
    for platform in ["haproxy", "traefik"] {
        let changes =
            sandbox.json(&format!("export --for {platform} --policy site.conf"))["differences"]
                .to_string();
        for words in [
            "limit_conn is left out",
            "none waits its turn",
            "status 429",
        ] {
            assert!(changes.contains(words), "{words}: {changes}");
        }
        let gateway = Gateway::start(&sandbox, platform, "--policy site.conf");
        let served = |host: &str, target: &str| {
            let headers = [format!("Host: {host}"), "X-Key: k".into()];
            let is_served =
                |_: &u32| send(&gateway.url, &format!("GET {target}"), &headers).0 == 200;
            (0..5).filter(is_served).count()
        };
        let places = [
            ("blog", "/"),
            ("shop", "/health"),
            ("shop", "/api/a"),
            ("shop", "/api/a.css"),
        ];
        assert_eq!(
            places.map(|(host, target)| served(host, target)),
            [5, 5, 2, 3],
            "{platform}"
        );
    }
    sandbox
        .run("export --for nginx --policy site.conf")
        .failed(2, "--into");
}
