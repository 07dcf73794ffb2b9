//! `export --into` and `tune --patch`: diffs for the user's own nginx files.

use crate::support::gateway::{APPLICATION, send};
use crate::support::nginx::Nginx;
use crate::support::{Sandbox, free_port};

const POLICY: &str = "exempt = ['path~^/static/']
[[rule]]
name = 'login'
where = 'path=/login'
limit = '3/1m'
";
const ZONE: &str = "limit_req_zone $binary_remote_addr zone=old:1m rate=5r/s;";
const EXPORT: &str = "export --for nginx --policy p.toml --into site.conf --no-files";

fn with_site(site: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("p.toml", POLICY).write("site.conf", site);
    sandbox
}

/// Applies the patch that the command prints, and returns what it said beside it.
fn apply(sandbox: &Sandbox, arguments: &str) -> String {
    let before = sandbox.read("site.conf");
    let printed = sandbox.run(arguments).done();
    assert_eq!(sandbox.read("site.conf"), before, "ratesim changes no file");
    sandbox.write("the.patch", printed.stdout);
    sandbox.shell("git apply the.patch").done();
    printed.stderr
}

fn two_sites(in_http: &str, in_each: &str) -> String {
    let server = |name| format!("server {{\n  server_name {name};\n  {in_each}\n}}\n");
    format!("{ZONE}\n{in_http}\n{}{}", server("shop"), server("blog"))
}

#[test]
#[ignore = "needs nginx: tests/run.sh --all"]
fn a_patched_site_keeps_its_routes_and_headers_and_limits_every_spelling() {
    let (folder, port) = (Sandbox::new(), free_port());
    let application = Nginx::start(&folder, "", APPLICATION);
    let upstream = application.url("");
    let sandbox = with_site(&format!(
        r"{ZONE}
limit_req_status 418;
add_header X-Site mine always;
server {{
    listen 127.0.0.1:{port};
    location = /login {{ limit_req zone=old; add_header X-Own login always; proxy_pass {upstream}; }}
    location ~ ^/user/(\w+)$ {{ limit_req zone=old; proxy_pass {upstream}/people/$1; }}
    location / {{ proxy_pass {upstream}; }}
}}"
    ));
    apply(&sandbox, EXPORT);
    let _nginx = Nginx::with_http(&sandbox, "access_log off; include site.conf;").unwrap();
    let get = |target: &str| {
        let url = format!("http://127.0.0.1:{port}");
        send(&url, &format!("GET {target}"), &["Host: a".into()])
    };
    let spellings = ["/login", "/log%69n", "//login", "/static/../login"];
    assert_eq!(spellings.map(|target| get(target).0), [200, 200, 200, 418]);
    let refusal = get("/login").1;
    assert!(
        refusal.contains("Retry-After: 20") && refusal.contains("X-Own"),
        "{refusal}"
    );
    for _ in 0..3 {
        let answer = get("/user/ann").1;
        assert!(
            answer.contains("/people/ann from") && answer.contains("X-Site"),
            "{answer}"
        );
    }
}

#[test]
fn a_patch_keeps_comments_tabs_and_line_ends_and_lists_what_it_removes() {
    let site = format!(
        "# Ours.\n{ZONE}\nlimit_conn_zone $binary_remote_addr zone=open:1m;\nserver {{\n\tlisten 80; # \
         Plain.\n\tlimit_req_status 503;\n\tlocation / {{\n\t\tlimit_conn open 4;\n\t\tlimit_req \
         zone=old\n\t\t\tburst=5; # Why.\n\t}}\n}}"
    );
    for newline in ["\n", "\r\n"] {
        let sandbox = with_site(&site.replace('\n', newline));
        let said = apply(&sandbox, EXPORT);
        assert!(
            said.contains("site.conf:9: limit_req zone=old burst=5;"),
            "{said}"
        );
        let patched = sandbox.read("site.conf");
        assert_eq!(
            patched.matches('\n').count(),
            patched.matches(newline).count()
        );
        let patched = patched.replace(newline, "\n");
        for kept in [
            "# Ours.\n",
            "80; # Plain.\n",
            "\t\t# Why.\n",
            "\t\tlimit_conn open 4;\n",
        ] {
            assert!(patched.contains(kept), "{kept}: {patched}");
        }
        assert!(
            patched.contains("\n\tlimit_req zone=ratesim_login burst=2 nodelay;\n"),
            "{patched}"
        );
        assert_eq!(
            patched.matches("limit_req_status ").count(),
            2,
            "the map's and the user's own"
        );
        assert!(!patched.contains("zone=old"));
    }
}

#[test]
fn limit_conn_goes_only_for_a_concurrent_rule() {
    let zone = "limit_conn_zone $binary_remote_addr zone=open:1m;";
    let sandbox = with_site(&two_sites(zone, "limit_conn open 4;"));
    sandbox.write(
        "p.toml",
        format!("{POLICY}[[rule]]\nname = 'busy'\nconcurrent = 2"),
    );
    assert!(apply(&sandbox, EXPORT).contains("limit_conn open 4;"));
    let patched = sandbox.read("site.conf");
    assert!(
        !patched.contains("open") && patched.matches("limit_conn ratesim_busy 2;").count() == 2
    );
}

#[test]
fn only_the_servers_that_the_log_covers_are_patched() {
    for (in_http, in_each) in [("", "limit_req zone=old;"), ("limit_req zone=old;", "")] {
        let sandbox = with_site(&two_sites(in_http, in_each));
        sandbox.write("t.csv", "time,ip,host,path\n1,192.0.2.1,shop,/login\n");
        apply(&sandbox, &format!("{EXPORT} t.csv"));
        let rows = "1,192.0.2.1,blog,/login\n".repeat(5) + &"1,192.0.2.1,shop,/login\n".repeat(5);
        sandbox.write("t.csv", format!("time,ip,host,path\n{rows}"));
        let run = sandbox.in_memory("t.csv --policy site.conf --assume times=exact");
        assert_eq!(
            run["results"][0]["rejected"],
            4 + 2,
            "{}",
            sandbox.read("site.conf")
        );
    }
}

#[test]
fn a_second_patch_replaces_the_first() {
    let site = two_sites("", "location / { limit_req zone=old; }");
    let export = &format!("{EXPORT} --trusted-proxies 10.0.0.1");
    let [once, twice] = [(); 2].map(|()| with_site(&site));
    twice.write("p.toml", POLICY.replace("login", "search"));
    apply(&twice, export);
    twice.write("p.toml", POLICY);
    let [once, twice] = [once, twice].map(|sandbox| {
        apply(&sandbox, export);
        let mut lines = Vec::from_iter(sandbox.read("site.conf").lines().map(String::from));
        lines.sort();
        lines
    });
    assert_eq!(once, twice);
}

#[test]
fn included_files_are_patched_where_they_really_are() {
    let sandbox = with_site(&format!("{ZONE}\ninclude enabled/*;\n"));
    sandbox
        .shell("mkdir enabled 'all sites' && ln -s '../all sites/shop' enabled")
        .done();
    sandbox.write(
        "all sites/shop",
        "server { location /a { include limit; } location /b { include limit; } }",
    );
    sandbox.write("limit", "limit_req zone=old;\nexpires 1h;\n");
    apply(&sandbox, EXPORT);
    assert_eq!(sandbox.read("limit"), "expires 1h;\n");
    assert!(sandbox.path("enabled/shop").is_symlink());
    assert!(
        sandbox
            .read("enabled/shop")
            .contains("limit_req zone=ratesim_login")
    );
}

#[test]
fn a_patch_that_would_not_do_what_is_predicted_is_refused() {
    let own_proxy = "set_real_ip_from 10.0.0.0/8; real_ip_header X-Forwarded-For;";
    for (site, flags, words) in [
        (
            two_sites("merge_slashes off;", ""),
            "",
            "//login is not /login",
        ),
        (
            two_sites("map $uri $ratesim_login_key { }", ""),
            "",
            "--name",
        ),
        (
            "server { return 301 https://$host; }".into(),
            "",
            "no server in which",
        ),
        (
            two_sites("", "include limit;"),
            "t.csv --trusted-proxies none",
            "includes this line too",
        ),
        (two_sites(own_proxy, ""), "t.csv", "read back it differs"),
        (
            two_sites(own_proxy, ""),
            "t.csv --trusted-proxies 10.0.0.1",
            "in their own way",
        ),
    ] {
        let sandbox = with_site(&site);
        let rows = "1,10.0.0.2,192.0.2.1,shop,/login\n2,10.0.0.2,192.0.2.2,shop,/login\n";
        sandbox.write("t.csv", format!("time,ip,forwarded-for,host,path\n{rows}"));
        sandbox.write("limit", "limit_req zone=old;");
        sandbox.write("p.toml", format!("{POLICY}key = 'ip'"));
        sandbox.run(&format!("{EXPORT} {flags}")).failed(2, words);
    }
}

#[test]
fn tune_patches_only_the_numbers_that_it_found() {
    let site = format!("{ZONE} # Ours.\nserver {{\n  limit_req  zone=old  burst=1  nodelay;\n}}\n");
    let rows = (0..100).map(|row| format!("{},192.0.2.1,/\n", row / 4 * 401));
    let trace = format!("time_ms,ip,path\n{}", String::from_iter(rows));
    let tune = "tune t.csv --policy site.conf --rule old --max-rejected 0 --no-files --patch";
    for (flags, rate, burst) in [("--limit 20/1s", "20r/s", 3), ("--burst 8", "10r/s", 7)] {
        let sandbox = with_site(&site);
        sandbox.write("t.csv", &trace);
        apply(&sandbox, &format!("{tune} {flags}"));
        let expected = site
            .replace("5r/s", rate)
            .replace("burst=1", &format!("burst={burst}"));
        assert_eq!(sandbox.read("site.conf"), expected);
        assert_eq!(
            sandbox.in_memory("t.csv --policy site.conf")["results"][0]["rejected"],
            0
        );
    }
}
