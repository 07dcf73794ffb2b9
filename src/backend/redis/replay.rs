//! Sends the calls that memory answered to Redis, each shard on its own thread.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::{HashMap, HashSet};
use redis::{Value, cmd};

use super::key_names::KeyNames;
use super::{Deployment, Keyspace, Link, Script};
use crate::backend::store::{Call, Calls, Replayed, ShardLoad};
use crate::model::text::quoted;
use crate::model::{Error, Progress, Result, failed};
use crate::policy::{Account, Claim, Ruling, Tables, admit, report};
use crate::system::interrupt;

const PIPELINE_DEPTH: usize = 256;
const MOST_RELOADS_IN_A_ROW: usize = 5;

struct Replay<'a> {
    deployment: &'a Deployment,
    calls: Calls<'a>,
    keyspace: &'a Keyspace,
    progress: &'a dyn Progress,
    /// Set when any shard has failed, so that the others stop too.
    abandoned: AtomicBool,
}

pub fn replay(deployment: &Deployment, calls: Calls, progress: &dyn Progress) -> Result<Replayed> {
    let keyspace = Keyspace::new(calls.ttl())?;
    // On a cluster the rules share a key, so any claim of a call tells its shard.
    let shard_of = |claim: &Claim| deployment.topology.shard_of(calls.key_name(claim));
    let mut accounts = HashMap::default();
    let mut rows_of_shard = vec![Vec::new(); deployment.shards()];
    for (row, call) in (0u32..).zip(calls.list) {
        let mut shard = None;
        for claim in calls.claims(call) {
            shard = Some(
                accounts
                    .entry((claim.rule, claim.key))
                    .or_insert_with(|| (shard_of(&claim), claim))
                    .0,
            );
        }
        // A request that no rule applies to makes no call.
        shard
            .into_iter()
            .for_each(|shard| rows_of_shard[shard].push(row));
    }
    let abandoned = AtomicBool::new(false);
    let replay = &Replay {
        deployment,
        calls,
        keyspace: &keyspace,
        progress,
        abandoned,
    };
    let answers: Result<Vec<_>> = std::thread::scope(|scope| {
        let spawn = |(shard, rows): (usize, &Vec<u32>)| {
            let rows = rows.clone();
            scope.spawn(move || {
                replay
                    .on_shard(shard, &rows)
                    .inspect_err(|_| replay.abandoned.store(true, Relaxed))
            })
        };
        let threads: Vec<_> = rows_of_shard.iter().enumerate().map(spawn).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().expect("no shard's thread panics"))
            .collect()
    });
    let names_of = |(shard, claim): &(usize, Claim)| {
        let shard = *shard;
        KeyNames::of(claim, &calls, &keyspace)
            .all()
            .map(move |name| (shard, name))
    };
    let names: Vec<(usize, String)> = accounts.values().flat_map(names_of).collect();
    let answers = keyspace.clear_names_after(answers, deployment, names.into_iter())?;

    let mut rulings = vec![Ruling::UNLIMITED; calls.list.len()];
    let mut shards = Vec::new();
    for ((answers, load), rows) in answers.into_iter().zip(rows_of_shard) {
        rows.into_iter()
            .zip(answers)
            .for_each(|(row, answer)| rulings[row as usize] = answer);
        shards.push(load);
    }
    let keys: HashSet<_> = accounts
        .values()
        .map(|(shard, claim)| (*shard, calls.selector.key_column(claim.rule), claim.key))
        .collect();
    keys.into_iter()
        .for_each(|(shard, ..)| shards[shard].keys += 1);
    Ok(Replayed { rulings, shards })
}

impl Replay<'_> {
    fn call(&self, row: u32) -> &Call {
        &self.calls.list[row as usize]
    }

    fn on_shard(&self, shard: usize, rows: &[u32]) -> Result<(Vec<Ruling>, ShardLoad)> {
        let mut link = self.deployment.connect(shard)?;
        let script = Script::load(
            &mut link,
            self.calls.selector.set.clone(),
            Some(self.keyspace.ttl_ms()),
        )?;
        let (before, after) = rows.split_at(
            rows.iter()
                .take_while(|&&row| self.call(row).at <= self.calls.measure_at)
                .count(),
        );
        let mut answers = Vec::with_capacity(rows.len());
        self.decide(&mut link, &script, before, &mut answers)?;
        let memory_bytes = if self.abandoned.load(Relaxed) {
            None
        } else {
            self.measure(&mut link, before)?
        };
        self.decide(&mut link, &script, after, &mut answers)?;
        Ok((
            answers,
            ShardLoad {
                keys: 0,
                calls: rows.len() as u64,
                memory_bytes,
            },
        ))
    }

    fn encode(&self, script: &Script, rows: &[u32]) -> Vec<u8> {
        let mut commands = Vec::new();
        for call in rows.iter().map(|&row| self.call(row)) {
            let claims = self.calls.claims(call);
            let names = |claim| {
                let mut names = KeyNames::of(claim, &self.calls, self.keyspace);
                // A ban does not stop a settlement.
                names.ban = names.ban.filter(|_| call.settlement.is_none());
                names.all()
            };
            let keys: Vec<String> = claims.iter().flat_map(names).collect();
            script.encode(
                &mut commands,
                &keys,
                &claims,
                call.settlement,
                Some(call.stamp),
            );
        }
        commands
    }

    fn decide(
        &self,
        link: &mut Link,
        script: &Script,
        rows: &[u32],
        answers: &mut Vec<Ruling>,
    ) -> Result<()> {
        let mut in_flight = 0;
        let outcome = self.pipeline(link, script, rows, answers, &mut in_flight);
        // Wait for the calls in flight. After an early stop, such a call could otherwise recreate a
        // key that the cleanup had just removed.
        outcome.and((0..in_flight).try_for_each(|_| link.receive().map(drop)))
    }

    /// Sends the calls for `rows` in overlapping batches. `in_flight` is kept at the number of
    /// replies still due, or 0 if the connection has failed.
    fn pipeline(
        &self,
        link: &mut Link,
        script: &Script,
        mut rows: &[u32],
        answers: &mut Vec<Ruling>,
        in_flight: &mut usize,
    ) -> Result<()> {
        let mut reloads = 0;
        while !rows.is_empty() && !self.abandoned.load(Relaxed) {
            interrupt::check()?;
            let batch = &rows[..rows.len().min(PIPELINE_DEPTH)];
            if let unsent @ [_, ..] = &batch[std::mem::take(in_flight)..] {
                link.send(&self.encode(script, unsent))?;
            }
            // Half the replies are left for later, so that the server has work while the first half
            // is read.
            let mut replies = Vec::new();
            while replies.len() < batch.len()
                && (replies.len() != PIPELINE_DEPTH / 2 || replies.iter().any(Result::is_err))
            {
                replies.push(link.receive()?);
            }
            *in_flight = batch.len() - replies.len();
            let ran = replies.iter().take_while(|reply| reply.is_ok()).count();
            for (&row, reply) in batch.iter().zip(replies.iter().flatten()).take(ran) {
                answers.push(self.checked(self.call(row), script.decode(reply)?)?);
            }
            self.progress.advance(ran as u64);
            rows = &rows[ran..];
            reloads = if ran == 0 { reloads + 1 } else { 0 };
            if let Some(Err(refusal)) = replies.get(ran) {
                // Only calls that certainly did not run are sent again, and only if no later call
                // ran.
                let none_ran = replies[ran..]
                    .iter()
                    .all(|reply| reply.as_ref().is_err_and(|why| why.code == "NOSCRIPT"));
                if !none_ran || reloads > MOST_RELOADS_IN_A_ROW {
                    return Err(link.explain(refusal));
                }
                script.send_text(link)?;
            }
        }
        Ok(())
    }

    /// Fails if the server has lost the keys. The sign is a wrong answer that would be right for
    /// keys never seen.
    fn checked(&self, call: &Call, answer: Ruling) -> Result<Ruling> {
        if answer == call.ruling {
            return Ok(answer);
        }
        let claims = self.calls.claims(call);
        let mut fresh = Tables::<Account>::Map(Default::default());
        let verdict = admit(&claims, &mut fresh, call.stamp);
        if answer == report(&claims, &mut fresh, call.stamp, verdict) {
            Err(self.lost(&claims[0]))
        } else {
            Ok(answer)
        }
    }

    fn lost(&self, claim: &Claim) -> Error {
        let key = quoted(self.calls.key_name(claim));
        failed!(
            "Redis lost the state of key {key} part-way: it was evicted or deleted. Check \
             maxmemory and maxmemory-policy"
        )
    }

    /// Works out which Redis keys still matter when memory is measured.
    fn live_keys(&self, rows_so_far: &[u32]) -> Vec<(Claim<'_>, String)> {
        let so_far = rows_so_far.iter().map(|&row| self.call(row));
        let mut live = Vec::new();
        for account in self.calls.live_accounts(so_far) {
            let KeyNames { state, ban } = KeyNames::of(&account.claim, &self.calls, self.keyspace);
            let names = [
                account.has_state.then_some(state),
                ban.filter(|_| account.has_ban),
            ];
            live.extend(
                names
                    .into_iter()
                    .flatten()
                    .map(|name| (account.claim, name)),
            );
        }
        live
    }

    /// Asks the server how many bytes its live keys take. Returns `None` if the server will not
    /// say.
    fn measure(&self, link: &mut Link, rows_so_far: &[u32]) -> Result<Option<u64>> {
        let live = self.live_keys(rows_so_far);
        let mut total = Some(0);
        for batch in live.chunks(PIPELINE_DEPTH) {
            interrupt::check()?;
            let usage = |(_, name): &(Claim, String)| {
                cmd("MEMORY")
                    .arg("USAGE")
                    .arg(name)
                    .arg("SAMPLES")
                    .arg(0)
                    .get_packed_command()
            };
            link.send(&batch.iter().flat_map(usage).collect::<Vec<u8>>())?;
            for (claim, _) in batch {
                match link.receive()? {
                    Ok(Value::Int(bytes)) => total = total.map(|total| total + bytes as u64),
                    Ok(_) => return Err(self.lost(claim)),
                    Err(refusal) if matches!(&*refusal.code, "NOPERM" | "ERR") => total = None,
                    Err(refusal) => return Err(link.explain(&refusal)),
                }
            }
        }
        Ok(total)
    }
}
