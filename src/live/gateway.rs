//! The parts that all experiments share: a gateway's connections, its thread and its timing.

use std::sync::Barrier;
use std::time::{Duration, Instant};

use crate::backend::redis::{Deployment, Link, Script, decision_from};
use crate::model::{Decision, Micros, Result, interrupt};
use crate::rules::Rule;

/// How long an experiment's keys last if the process is killed before it can remove them. An
/// experiment is far shorter, so no decision depends on this.
pub const TTL: Micros = crate::model::time::MINUTE.times(30);

/// A gateway has one connection to each shard.
pub struct Gateway {
    pub links: Vec<Link>,
    script: Script,
}

impl Gateway {
    pub fn open(deployment: &Deployment, rule: Rule) -> Result<Self> {
        let mut links: Vec<Link> = (0..deployment.shards())
            .map(|shard| deployment.connect(shard))
            .collect::<Result<_>>()?;
        let scripts: Result<Vec<Script>> = links
            .iter_mut()
            .map(|link| Script::load(link, rule, Some(TTL / crate::model::time::MILLISECOND)))
            .collect();
        Ok(Self {
            script: scripts?.swap_remove(0),
            links,
        })
    }

    pub fn decide(&mut self, shard: usize, key: &str) -> Result<Decision> {
        decide(&mut self.links[shard], &self.script, key)
    }
}

/// Asks Redis to decide one request of cost 1, at the time on the server's clock.
pub fn decide(link: &mut Link, script: &Script, key: &str) -> Result<Decision> {
    let mut call = Vec::new();
    script.encode(&mut call, key, 1, None);
    link.send(&call)?;
    let mut reply = link.receive()?;
    // Only NOSCRIPT is retried, since after that error the call is sure not to have run.
    if reply
        .as_ref()
        .is_err_and(|refusal| refusal.code == "NOSCRIPT")
    {
        script.reload(link)?;
        link.send(&call)?;
        reply = link.receive()?;
    }
    decision_from(&reply.map_err(|refusal| link.explain(&refusal))?)
}

/// Runs `work` for each gateway on a thread of its own, all starting together.
pub fn all_at_once<G: Send, T: Send>(
    gateways: Vec<G>,
    work: impl Fn(usize, G) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let start = &Barrier::new(gateways.len());
    let work = &work;
    std::thread::scope(|scope| {
        let spawn = |(index, gateway)| {
            scope.spawn(move || {
                start.wait();
                work(index, gateway)
            })
        };
        let threads: Vec<_> = gateways.into_iter().enumerate().map(spawn).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().expect("no gateway's thread panics"))
            .collect()
    })
}

/// Sleeps in short steps, so that Ctrl-C is noticed quickly.
pub fn sleep_until(when: Instant) -> Result<()> {
    loop {
        interrupt::check()?;
        match when.checked_duration_since(Instant::now()) {
            Some(left) => std::thread::sleep(left.min(Duration::from_millis(50))),
            None => return Ok(()),
        }
    }
}
