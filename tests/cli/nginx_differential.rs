//! Made-up configurations and requests, decided by real nginx and by ratesim.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use crate::support::nginx::Nginx;
use crate::support::{Sandbox, wait_until};

const KEYS: &[&str] = &[
    "$binary_remote_addr",
    "$http_x_key",
    "$server_name",
    "$host$uri",
    "$untrusted",
    "$writer",
    "$section",
    "${arg_id}",
    "$site",
    "$chosen",
];
const TABLES: &str = r#"
geo $trusted { default 0; 10.0.0.0/8 1; 10.9.0.0/16 0; 2001:db8::/32 1; }
map $trusted $untrusted { 0 $binary_remote_addr; }
map $request_method $writer { post $remote_addr; ~^PU "put"; default ""; }
map $uri $section { ~*^/(?<first>a|b)/ $first; "~^/c(.{1,2})$" c$1; /a top; }
map $host $site { hostnames; *.example.com sub; www.* www; .example.org org; }
"#;
const LOCATIONS: &[&str] = &[
    "/",
    "/a",
    "/a/",
    "= /a",
    "^~ /a/b",
    "/b/",
    "= /b/c",
    r"~ \.php$",
    r"~* \.PDF$",
    "~ ^/a/(?!b)",
    "~ ^/(b|c)",
    "^~ /c",
];
const NAMES: &[&str] = &[
    "example.com",
    "*.example.com",
    "www.*",
    ".example.org",
    r"~^api\d",
    "www.example.com",
];
const HOSTS: &[&str] = &[
    "example.com",
    "WWW.example.com:80",
    "a.b.example.com",
    "www.test",
    "example.org.",
    "api1.test",
    "other",
];
const TARGETS: &[&str] = &[
    "/",
    "/a",
    "/a/",
    "/a/b",
    "/a/b/x.php",
    "/a/x.php",
    "/a//b/../c.pdf",
    "/%61/b?id=1",
    "/a%2Fx",
    "/b",
    "/b/",
    "/b/c?x=1&ID=2",
    "/b/./c",
    "/c",
    "/cd",
    "/c/x.PDF",
    "/x.php?id=1",
    "/a/b/c/..",
    "/../a",
    "/old/x",
];
const PEERS: &[&str] = &[
    "192.0.2.1",
    "192.0.2.2",
    "10.1.1.1",
    "10.9.1.1",
    "2001:db8::1",
    "2001:db9::1",
];
const SCRIPTS: &[&str] = &[
    "return 204;",
    "if ($request_method = PUT) { return 405; }",
    "if ($arg_id) { set $chosen $arg_id; }",
    "if ($http_x_key !~* ^K1) { set $chosen other; }",
    "rewrite ^/old/(.*)$ /b/$1?id=9 last;",
    "rewrite ^/a/x /c break;",
    "proxy_pass http://unix:nowhere;",
];

struct Maker {
    random: Xoshiro256PlusPlus,
    zones: usize,
}

impl Maker {
    fn one_of(&mut self, choices: &[&'static str]) -> &'static str {
        choices.choose(&mut self.random).unwrap()
    }

    fn some_of<T: Clone>(&mut self, choices: &[T], most: usize) -> Vec<T> {
        let mut chosen = choices.to_vec();
        chosen.shuffle(&mut self.random);
        chosen.truncate(self.random.random_range(0..=most));
        chosen
    }

    fn limits(&mut self) -> Vec<String> {
        let mut lines = Vec::new();
        for zone in self.some_of(&Vec::from_iter(0..self.zones), 2) {
            let burst = self.one_of(&["", "burst=1 nodelay", "nodelay burst=3", "burst=6 delay=6"]);
            lines.push(format!("limit_req zone=z{zone} {burst};"));
        }
        let setting = [
            "limit_req_dry_run on;",
            "limit_req_dry_run off;",
            "limit_req_status 429;",
            "",
            "",
            "",
            "",
        ];
        lines.push(self.one_of(&setting).into());
        lines
    }

    fn location(&mut self, form: &str) -> String {
        let mut lines = self.limits();
        lines.extend(self.some_of(SCRIPTS, 1).into_iter().map(String::from));
        if let Some(prefix) = form
            .rsplit(' ')
            .next()
            .filter(|_| form.starts_with(['/', '^']))
        {
            let inner = [
                format!("{prefix}{}x", if prefix.ends_with('/') { "" } else { "/" }),
                r"~ \.p".into(),
            ];
            for form in self.some_of(&inner, 2) {
                lines.push(format!("location {form} {{ {} }}", self.limits().join(" ")));
            }
        }
        lines.shuffle(&mut self.random);
        format!("location {form} {{\n{}\n}}", lines.join("\n"))
    }

    fn server(&mut self) -> String {
        let mut lines = self.limits();
        lines.push("set $chosen $remote_addr;".into());
        lines.extend(
            self.some_of(&SCRIPTS[1..6], 1)
                .into_iter()
                .map(String::from),
        );
        for form in self.some_of(LOCATIONS, 7) {
            lines.push(self.location(form));
        }
        lines.join("\n")
    }
}

/// At one request a minute, nothing drains while the test runs, so time plays no part.
#[test]
#[ignore = "needs nginx: tests/run.sh --all"]
fn nginx_routes_and_limits_as_ratesim_reads_it() {
    let mut refusals = 0;
    for seed in 0..40 {
        let sandbox = Sandbox::new();
        let mut maker = Maker {
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
            zones: 4,
        };
        let mut http =
            format!("set_real_ip_from unix:; real_ip_header X-Peer; index none;{TABLES}");
        for zone in 0..maker.zones {
            http += &format!(
                "limit_req_zone {} zone=z{zone}:1m rate=1r/m;\n",
                maker.one_of(KEYS)
            );
        }
        http +=
            "limit_req_zone all zone=wide:1m rate=1r/m; limit_req zone=wide burst=40 nodelay;\n";
        http += "log_format made '$status $limit_req_status'; access_log made.log made;\n";
        for name in maker.some_of(NAMES, 4) {
            let socket = sandbox.path("socket");
            http += &format!(
                "server {{ listen unix:{}; server_name {name};\n{}\n}}\n",
                socket.display(),
                maker.server()
            );
        }
        let _nginx = Nginx::start(&sandbox, &http, &maker.server());

        let mut trace = "time,remote_addr,host,method,uri,http_x_key\n".to_owned();
        for _ in 0..150 {
            let [peer, host, method, target, key] = [
                PEERS,
                HOSTS,
                &["GET", "POST", "PUT"],
                TARGETS,
                &["", "k1", "K1", "k2"],
            ]
            .map(|choices| maker.one_of(choices));
            let mut stream = UnixStream::connect(sandbox.path("socket")).unwrap();
            write!(
                stream,
                "{method} {target} HTTP/1.0\r\nHost: {host}\r\nX-Peer: {peer}\r\nX-Key: \
                 {key}\r\n\r\n"
            )
            .unwrap();
            stream.read_to_end(&mut Vec::new()).unwrap();
            trace += &format!("0,{peer},{host},{method},{target},{key}\n");
        }
        wait_until("all is logged", || {
            sandbox.read("made.log").lines().count() == 150
        });
        let port = format!(
            "--assume server_port=unix:{}",
            sandbox.path("socket").display()
        );
        let backend = if seed % 8 == 0 { "redis" } else { "memory" };
        sandbox.write("t.csv", &trace).json(&format!(
            "run t.csv --key remote_addr --policy nginx.conf {port} --backend {backend} \
             --decisions d.csv --no-files"
        ));
        let logged = sandbox.read("made.log");
        for ((real, predicted), request) in logged
            .lines()
            .zip(sandbox.rows("d.csv"))
            .zip(trace.lines().skip(1))
        {
            let refusal = real.strip_suffix(" REJECTED");
            let expected =
                Some(predicted["http_status"].as_str()).filter(|&status| status != "200");
            let meets_a_zone = !predicted["tightest_rule"].is_empty();
            assert!(
                refusal == expected && meets_a_zone != real.ends_with('-'),
                "seed {seed}: {request} got {real}, not {predicted:?}\n{}",
                sandbox.read("nginx.conf")
            );
            refusals += usize::from(refusal.is_some());
        }
    }
    assert!(refusals > 500, "{refusals}");
}

#[test]
#[ignore = "needs nginx: tests/run.sh --all"]
fn nginx_drains_and_queues_as_ratesim_reads_it() {
    let sandbox = Sandbox::new();
    let http = "limit_req_zone $binary_remote_addr zone=fast:1m rate=20r/s;\nlimit_req_zone \
                $binary_remote_addr zone=slow:1m rate=700r/m;";
    let server = "limit_req zone=fast burst=9 delay=4; limit_req zone=slow burst=14 nodelay;";
    let nginx = Nginx::start(&sandbox, http, server);
    let report = sandbox.verdict(&format!(
        "--url {} --policy nginx.conf --max-duration 3s --allow-untested",
        nginx.url("/page")
    ));
    assert!(
        report["matches"] == true && report["refused"].as_u64() > Some(10),
        "{report:#}"
    );
}
