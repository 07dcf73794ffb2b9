//! Made-up configurations and requests, decided by real nginx and by ratesim.
//!
//! `RATESIM_NGINX_SEEDS=100..5000` tries other seeds, and `--nocapture` shows the counts.

mod case;
mod maker;
mod parts;
mod patch;
mod trial;

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use crate::support::nginx::Nginx;
use crate::support::{Sandbox, seeds};
use case::Case;
use trial::{App, Outcome, trial};

/// The story of the smallest case that differs in the same way.
fn smallest_story(case: Case, app: &App, backend: &str, kind: &str) -> Option<String> {
    let story = |case: &Case| match trial(case, app, backend) {
        Outcome::Differs(difference) if difference.kind == kind => Some(difference.story),
        _ => None,
    };
    story(&case.shrunk(|smaller| story(smaller).is_some()))
}

#[test]
#[ignore = "needs nginx: tests/run.sh --all"]
fn nginx_routes_and_limits_as_ratesim_reads_it() {
    let app = App::start();
    let (mut valid, mut sent, mut agreed, mut refusals) = (0, 0, 0, 0);
    let mut differing = Vec::new();
    let seeds = seeds("RATESIM_NGINX_SEEDS", 0..48);
    for seed in seeds.clone() {
        let case = maker::case_of(seed);
        let backend = if seed % 16 == 0 { "redis" } else { "memory" };
        match trial(&case, &app, backend) {
            Outcome::Invalid => {}
            Outcome::Agreed(counts) => {
                valid += 1;
                sent += case.requests.len();
                agreed += counts.requests;
                refusals += counts.refusals;
            }
            Outcome::Differs(difference) => {
                let story = smallest_story(case, &app, backend, difference.kind);
                let story = story.unwrap_or(difference.story);
                println!("Seed {seed}, {}: {story}\n", difference.kind);
                differing.push(seed);
            }
        }
    }
    println!(
        "{valid} configurations agree. Of {sent} requests, {agreed} were in no doubt, and nginx \
         refused {refusals} of those."
    );
    assert_eq!(differing, [0; 0], "these seeds differ");
    // A model that doubted everything would agree too.
    assert!(valid > seeds.count() * 3 / 4 && agreed > sent / 2 && refusals > agreed / 10);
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

#[test]
#[ignore = "needs nginx: tests/run.sh --all"]
fn a_zone_that_is_too_small_forgets_the_keys_that_nginx_forgets() {
    // A zone of this size holds 191 short keys.
    let http = "limit_req_zone $arg_id zone=small:32k rate=1r/m; limit_req_status 429;";
    for (keys, refusals) in [(191, 191), (192, 0)] {
        let sandbox = Sandbox::new();
        let _nginx = Nginx::start(&sandbox, http, "limit_req zone=small;");
        for id in (0..keys).chain(0..keys) {
            let mut stream = UnixStream::connect(sandbox.path("socket")).unwrap();
            write!(stream, "GET /page?id={id} HTTP/1.0\r\n\r\n").unwrap();
            stream.read_to_end(&mut Vec::new()).unwrap();
        }
        assert_eq!(
            sandbox.read("access.log").matches(" 429 ").count(),
            refusals
        );
        let summary = sandbox.in_memory("access.log --policy nginx.conf");
        assert_eq!(summary["results"][0]["rejected"], refusals);
    }
}
