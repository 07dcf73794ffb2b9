//! Measures what keys cost a server, by filling one with them.

use redis::cmd;

use super::{Deployment, Link, Script};
use crate::model::time::{DAY, MILLISECOND};
use crate::model::{Micros, Result, failed};
use crate::policy::{Claim, RuleSet};
use crate::system::interrupt;

const CALLS_AT_ONCE: usize = 256;
/// The digits of a time take room, so the keys are given one of today's.
const TODAY: Micros = Micros(1_780_000_000_123_456);

#[derive(Clone, Copy)]
pub struct Filling {
    pub keys: u64,
    pub name_length: usize,
    /// Each key's requests are spread evenly over one window.
    pub requests_each: u64,
}

/// How much `used_memory` grows, which includes the server's own tables. The server is emptied
/// first, so it must be a private one.
pub fn growth(deployment: &Deployment, set: &RuleSet, filling: Filling) -> Result<u64> {
    assert!(
        !deployment.private.is_empty(),
        "only a private server is emptied"
    );
    let mut link = deployment.connect(0)?;
    let script = Script::load(&mut link, set.clone(), Some(DAY / MILLISECOND))?;
    link.query::<()>(&cmd("FLUSHALL"))?;
    // The server sets aside memory for each command at its first use, which is no cost of the keys.
    fill(deployment, &script, set, Filling { keys: 1, ..filling })?;
    link.query::<()>(&cmd("FLUSHALL"))?;
    used_memory(&mut link)?;
    let before = used_memory(&mut link)?;
    fill(deployment, &script, set, filling)?;
    Ok(used_memory(&mut link)?.saturating_sub(before))
}

/// It has a connection of its own, whose buffers are freed when it ends.
fn fill(deployment: &Deployment, script: &Script, set: &RuleSet, filling: Filling) -> Result<()> {
    let mut link = deployment.connect(0)?;
    let terms = &set.terms[0];
    let gap = terms.quota.window / filling.requests_each;
    let calls =
        (0..filling.keys).flat_map(|key| (0..filling.requests_each).map(move |sent| (key, sent)));
    for batch in Vec::from_iter(calls).chunks(CALLS_AT_ONCE) {
        interrupt::check()?;
        let mut encoded = Vec::new();
        for &(key, sent) in batch {
            let name = format!("{key:k>width$}", width = filling.name_length);
            let now = Some(TODAY + gap * sent);
            script.encode(&mut encoded, &[name], &[Claim::alone(terms, 1)], None, now);
        }
        link.send(&encoded)?;
        for _ in batch {
            link.receive()?.map_err(|refusal| link.explain(&refusal))?;
        }
    }
    link.query(&cmd("QUIT"))
}

fn used_memory(link: &mut Link) -> Result<u64> {
    let info: redis::InfoDict = link.query(cmd("INFO").arg("memory"))?;
    info.get("used_memory")
        .ok_or_else(|| failed!("the server does not report its used_memory"))
}
