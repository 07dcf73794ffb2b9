//! Made-up policies, exported and started on real servers, which must do what `export` predicts.
//!
//! `RATESIM_EXPORT_SEEDS=100..500` tries other seeds, and `--nocapture` shows the counts.

mod maker;

use std::path::Path;

use crate::support::gateway::{APPLICATION, Gateway, send};
use crate::support::nginx::Nginx;
use crate::support::{Sandbox, free_port, seeds};
use maker::{Case, HEADERS, case_of};

/// The user's own routes. They rewrite a path, and use a location's groups after the limiter.
const SITE: &str = r"
server {
    listen 127.0.0.1:PORT;
    rewrite ^/old/(.*)$ /login;
    location ~ ^/user/(\w+)/(\w+)$ { proxy_pass APP/$2/$1; }
    location /api/ { OWN_LIMIT proxy_pass APP; }
    location / { proxy_pass APP; }
}
";

fn trace(case: &Case, statuses: &[u16]) -> Vec<u8> {
    let mut rows = csv::Writer::from_writer(Vec::new());
    let columns = ["time_ms", "status", "ip", "method", "url", "path", "arg_ID"].into_iter();
    rows.write_record(columns.chain(HEADERS.iter().map(|(_, column, _)| *column)))
        .unwrap();
    for ((number, request), status) in (1..).zip(&case.requests).zip(statuses) {
        let [time, status] = [number, *status].map(|figure| figure.to_string());
        let argument = request
            .target
            .split(['?', '&'])
            .find_map(|pair| pair.strip_prefix("ID="))
            .unwrap_or_default();
        let cells = [
            &time,
            &status,
            "127.0.0.1",
            request.method,
            request.target,
            request.target,
            argument,
        ];
        rows.write_record(cells.iter().chain(&request.values))
            .unwrap();
    }
    rows.into_inner().unwrap()
}

fn statuses(case: &Case, url: &str) -> Vec<u16> {
    let status = |request: &maker::Request| {
        let (status, answer) = send(
            url,
            &format!("{} {}", request.method, request.target),
            &request.headers(),
        );
        assert!(matches!(status, 200 | 429), "{request:?}: {answer}");
        status
    };
    case.requests.iter().map(status).collect()
}

/// Runs the user's site with the export included, or else patched.
fn on_nginx(sandbox: &Sandbox, case: &Case, flags: &str, is_patched: bool) -> Vec<u16> {
    let folder = Sandbox::new();
    let application = Nginx::start(&folder, "", APPLICATION);
    let port = free_port();
    let site = SITE
        .replace("PORT", &port.to_string())
        .replace("APP", &application.url(""));
    if is_patched {
        let zone = "limit_req_zone $binary_remote_addr zone=old:1m rate=1r/m;";
        sandbox.write(
            "site.conf",
            zone.to_owned() + &site.replace("OWN_LIMIT", "limit_req zone=old;"),
        );
        sandbox
            .shell(&format!(
                "ratesim export --for nginx {flags} --into site.conf | git apply"
            ))
            .done();
    } else {
        let export = sandbox.run(&format!("export --for nginx {flags}")).done();
        sandbox.write("site.conf", export.stdout + &site.replace("OWN_LIMIT", ""));
    }
    let _nginx = Nginx::with_http(sandbox, "access_log off; include site.conf;").unwrap();
    let url = format!("http://127.0.0.1:{port}");
    let statuses = statuses(case, &url);
    // A client that is new to every limit but a global one shows what became of the groups.
    let headers = ["Host: new".into(), "X-Forwarded-For: 100.64.0.1".into()];
    let (status, answer) = send(&url, "GET /user/ann/posts", &headers);
    assert!(
        status == 429 || answer.contains("/posts/ann from"),
        "{answer}"
    );
    statuses
}

/// Returns how many requests the server refused, or `None` if the export was refused by name.
fn try_seed(platform: &str, is_patched: bool, seed: u64) -> Result<Option<usize>, String> {
    let case = case_of(seed);
    let sandbox = Sandbox::new();
    sandbox
        .write("p.toml", &case.policy)
        .write("t.csv", trace(&case, &vec![200; case.requests.len()]));
    let flags = format!(
        "t.csv --key ip --policy p.toml --trusted-proxies {}",
        case.proxies
    );
    let export = sandbox.run(&format!(
        "export --for {platform} {flags} --no-files --json"
    ));
    if export.code != Some(0) {
        export.failed(2, "cannot express p.toml");
        return Ok(None);
    }
    let statuses = match platform {
        "nginx" => on_nginx(&sandbox, &case, &format!("{flags} --no-files"), is_patched),
        _ => statuses(&case, &Gateway::start(&sandbox, platform, &flags).url),
    };
    sandbox.write("t.csv", trace(&case, &statuses));
    let verdict = sandbox.verdict(&format!("{flags} --for {platform} --out out --lag 0"));
    let refused = statuses.iter().filter(|&&status| status == 429).count();
    if verdict["differing"] == 0 && export.json()["predicted"]["rejected"] == refused {
        return Ok(Some(refused));
    }
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{platform}-{seed}"));
    sandbox
        .shell(&format!(
            "mkdir -p {0} && cp -r p.toml t.csv out {0}",
            kept.display()
        ))
        .done();
    Err(format!("{}: {flags}", kept.display()))
}

fn agrees_or_is_refused(platform: &str, is_patched: bool) {
    let seeds = seeds("RATESIM_EXPORT_SEEDS", 0..24);
    let outcomes = Vec::from_iter(seeds.map(|seed| try_seed(platform, is_patched, seed)));
    let differences = Vec::from_iter(outcomes.iter().filter_map(|outcome| outcome.as_ref().err()));
    let agreed = Vec::from_iter(outcomes.iter().flatten().flatten());
    let (tried, refusals) = (outcomes.len(), agreed.iter().copied().sum::<usize>());
    println!(
        "{platform}: {} of {tried} policies were exported and agreed, with {refusals} refusals.",
        agreed.len()
    );
    assert!(differences.is_empty(), "{differences:#?}");
    assert!(agreed.len() > tried / 4 && refusals > 10 * agreed.len());
}

#[test]
#[ignore = "needs nginx: tests/run.sh --all"]
fn nginx_does_what_its_export_predicts() {
    agrees_or_is_refused("nginx", false);
}

#[test]
#[ignore = "needs nginx: tests/run.sh --all"]
fn nginx_does_what_its_patch_predicts() {
    agrees_or_is_refused("nginx", true);
}

#[test]
#[ignore = "needs HAProxy: tests/run.sh --all"]
fn haproxy_does_what_its_export_predicts() {
    agrees_or_is_refused("haproxy", false);
}

#[test]
#[ignore = "needs Traefik: tests/run.sh --all"]
fn traefik_does_what_its_export_predicts() {
    agrees_or_is_refused("traefik", false);
}
