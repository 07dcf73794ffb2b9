//! A patch must fit any configuration, and change nothing in it but the limits.

use super::maker::case_of;
use super::trial::{App, serve};
use crate::support::{Sandbox, seeds};

/// Its expressions have groups of their own, which must not reach the user's locations.
const POLICY: &str = "
[[rule]]
name = 'tight'
where = ['path~^/(a|b)/', 'method!=POST']
scope = 'global'
limit = '3/1m'
";
const EXPORT: &str = "export --for nginx --policy p.toml --into http.conf --no-files";

/// The status and any redirect's path, which do not depend on the port or the time.
fn gist(answer: &str) -> (Option<&str>, Option<&str>) {
    let redirect = answer.lines().find(|line| line.starts_with("Location:"));
    (
        answer.lines().next(),
        redirect.and_then(|line| line.splitn(4, '/').nth(3)),
    )
}

#[test]
#[ignore = "needs nginx: tests/run.sh --all"]
fn a_patch_changes_only_the_limits() {
    let app = App::start();
    let (mut patched_cases, mut refusals) = (0, 0);
    let seeds = seeds("RATESIM_NGINX_SEEDS", 0..16);
    for seed in seeds.clone() {
        let case = case_of(seed);
        let [free, patched] = [(); 2].map(|()| Sandbox::new());
        let remove_limits = || drop(free.shell("sed -i.old '/^ *limit_req /d' *.conf").done());
        let Some(before) = serve(&free, &case, &app, &case.requests, &remove_limits) else {
            continue;
        };
        let export = free
            .write("p.toml", POLICY)
            .run(&format!("{EXPORT} made.log"));
        if ["no server in which", "merge_slashes off"]
            .iter()
            .any(|words| export.stderr.contains(words))
        {
            continue;
        }
        assert_eq!(export.code, Some(0), "seed {seed}: {}", export.stderr);
        patched.write("p.toml", POLICY);
        let patch = || {
            drop(
                patched
                    .shell(&format!("ratesim {EXPORT} | git apply"))
                    .done(),
            )
        };
        let after = serve(&patched, &case, &app, &case.requests, &patch);
        let after = after.unwrap_or_else(|| panic!("seed {seed}: {}", patched.read("log")));
        for ((before, after), truth) in before
            .iter()
            .zip(&after)
            .zip(patched.read("truth.log").lines())
        {
            let is_refused = truth.ends_with("REJECTED");
            assert!(
                is_refused || gist(before) == gist(after),
                "seed {seed}: {before}{after}{}",
                patched.read("http.conf")
            );
            refusals += usize::from(is_refused);
        }
        patched_cases += 1;
    }
    println!("{patched_cases} configurations were patched, and refused {refusals} requests.");
    // nginx takes not every configuration that is made, and many have `merge_slashes off`.
    assert!(patched_cases > seeds.count() / 2 && refusals > patched_cases);
}
