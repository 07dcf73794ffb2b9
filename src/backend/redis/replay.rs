//! Sends the calls that memory answered to Redis, each shard on its own thread.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use redis::{Value, cmd};

use super::{Deployment, Keyspace, Link, Script, decision_from};
use crate::algorithm::Limiter;
use crate::backend::store::{Answers, Call, Calls, ShardLoad};
use crate::model::text::quoted;
use crate::model::time::{HOUR, MILLISECOND};
use crate::model::{Decision, Error, Micros, Progress, Result, failed, interrupt};
use crate::rules::Rule;
use crate::trace::{KeyId, KeyTable};

const PIPELINE_DEPTH: usize = 256;
const MOST_RELOADS_IN_A_ROW: usize = 5;

struct Replay<'a> {
    deployment: &'a Deployment,
    rule: Rule,
    calls: &'a [Call],
    names: &'a KeyTable,
    keyspace: &'a Keyspace,
    measure_at: Micros,
    progress: &'a dyn Progress,
    /// Set when any shard has failed, so that the others stop too.
    abandoned: AtomicBool,
}

pub fn replay(deployment: &Deployment, calls: Calls, progress: &dyn Progress) -> Result<Answers> {
    let Calls {
        rule,
        list: calls,
        names,
        measure_at,
    } = calls;
    // Keys live far longer than the replay can take, so that no decision depends on expiry.
    let keyspace = Keyspace::new(HOUR + calls.len() as u64 * MILLISECOND)?;
    let keys = || (0..names.len() as KeyId).map(|key| names.name(key));
    let shard_of_key: Vec<usize> = keys()
        .map(|name| deployment.topology.shard_of(name))
        .collect();
    let mut rows_of_shard = vec![Vec::new(); deployment.shards()];
    (0u32..)
        .zip(calls)
        .for_each(|(row, call)| rows_of_shard[shard_of_key[call.key as usize]].push(row));

    let abandoned = AtomicBool::new(false);
    let replay = &Replay {
        deployment,
        rule,
        calls,
        names,
        keyspace: &keyspace,
        measure_at,
        progress,
        abandoned,
    };
    let answers: Result<Vec<_>> = std::thread::scope(|scope| {
        let spawn = |(shard, rows): (usize, Vec<u32>)| {
            scope.spawn(move || {
                replay
                    .on_shard(shard, &rows)
                    .inspect_err(|_| replay.abandoned.store(true, Relaxed))
            })
        };
        let threads: Vec<_> = rows_of_shard.into_iter().enumerate().map(spawn).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().expect("no shard's thread panics"))
            .collect()
    });
    let answers = keyspace.clear_after(answers, deployment, keys())?;

    let (decisions, mut shards): (Vec<_>, Vec<ShardLoad>) = answers.into_iter().unzip();
    shard_of_key
        .iter()
        .for_each(|&shard| shards[shard].keys += 1);
    let mut decisions: Vec<_> = decisions.into_iter().map(Vec::into_iter).collect();
    let decisions: Vec<Decision> = calls
        .iter()
        .filter_map(|call| decisions[shard_of_key[call.key as usize]].next())
        .collect();
    Ok(Answers { decisions, shards })
}

impl Replay<'_> {
    fn call(&self, row: u32) -> &Call {
        &self.calls[row as usize]
    }

    fn on_shard(&self, shard: usize, rows: &[u32]) -> Result<(Vec<Decision>, ShardLoad)> {
        let mut link = self.deployment.connect(shard)?;
        let script = Script::load(&mut link, self.rule, Some(self.keyspace.ttl_ms()))?;
        let (before, after) = rows.split_at(
            rows.iter()
                .take_while(|&&row| self.call(row).at <= self.measure_at)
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
            script.encode(
                &mut commands,
                &self.keyspace.name(self.names.name(call.key)),
                call.cost,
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
        answers: &mut Vec<Decision>,
    ) -> Result<()> {
        let mut in_flight = 0;
        let outcome = self.pipeline(link, script, rows, answers, &mut in_flight);
        // Wait for the calls in flight. After an early stop, one could otherwise recreate a key
        // that the cleanup had just removed.
        outcome.and((0..in_flight).try_for_each(|_| link.receive().map(drop)))
    }

    /// Sends the calls for `rows` in overlapping batches. `in_flight` is kept at the number of
    /// replies still due, or 0 if the connection has failed.
    fn pipeline(
        &self,
        link: &mut Link,
        script: &Script,
        mut rows: &[u32],
        answers: &mut Vec<Decision>,
        in_flight: &mut usize,
    ) -> Result<()> {
        let mut reloads = 0;
        while !rows.is_empty() && !self.abandoned.load(Relaxed) {
            interrupt::check()?;
            let batch = &rows[..rows.len().min(PIPELINE_DEPTH)];
            if let unsent @ [_, ..] = &batch[std::mem::take(in_flight)..] {
                link.send(&self.encode(script, unsent))?;
            }
            // Half the replies are left for later, so that the server has work while these are
            // read.
            let mut replies = Vec::new();
            while replies.len() < batch.len()
                && (replies.len() != PIPELINE_DEPTH / 2 || replies.iter().any(Result::is_err))
            {
                replies.push(link.receive()?);
            }
            *in_flight = batch.len() - replies.len();
            let ran = replies.iter().take_while(|reply| reply.is_ok()).count();
            for (&row, reply) in batch.iter().zip(replies.iter().flatten()).take(ran) {
                answers.push(self.checked(self.call(row), decision_from(reply)?)?);
            }
            self.progress.advance(ran as u64);
            rows = &rows[ran..];
            reloads = if ran == 0 { reloads + 1 } else { 0 };
            if let Some(Err(refusal)) = replies.get(ran) {
                // Only calls that certainly did not run are sent again, and only if none after them
                // ran.
                let none_ran = replies[ran..]
                    .iter()
                    .all(|reply| reply.as_ref().is_err_and(|why| why.code == "NOSCRIPT"));
                if !none_ran || reloads > MOST_RELOADS_IN_A_ROW {
                    return Err(link.explain(refusal));
                }
                script.reload(link)?;
            }
        }
        Ok(())
    }

    /// Fails if the server has lost the key. The sign is a wrong answer that would be right for a
    /// key never seen.
    fn checked(&self, call: &Call, answer: Decision) -> Result<Decision> {
        let as_new = || {
            self.rule
                .algorithm
                .new_state()
                .decide(&self.rule.policy, call.stamp, call.cost)
        };
        if answer != call.decision && answer == as_new() {
            Err(self.lost(call.key))
        } else {
            Ok(answer)
        }
    }

    fn lost(&self, key: KeyId) -> Error {
        let key = quoted(self.names.name(key));
        failed!(
            "Redis lost the state of key {key} part-way: it was evicted or deleted. Check \
             maxmemory and maxmemory-policy"
        )
    }

    /// Asks the server how many bytes its live keys take. Returns `None` if it will not say.
    fn measure(&self, link: &mut Link, rows_so_far: &[u32]) -> Result<Option<u64>> {
        let mut is_live = vec![false; self.names.len()];
        for call in rows_so_far.iter().map(|&row| self.call(row)) {
            is_live[call.key as usize] = call.at + Micros(call.decision.reset_us) > self.measure_at;
        }
        let live: Vec<KeyId> = (0..is_live.len() as KeyId)
            .filter(|&key| is_live[key as usize])
            .collect();
        let mut total = Some(0);
        for batch in live.chunks(PIPELINE_DEPTH) {
            interrupt::check()?;
            let name = |key| self.keyspace.name(self.names.name(key));
            let usage = |&key| {
                cmd("MEMORY")
                    .arg("USAGE")
                    .arg(name(key))
                    .arg("SAMPLES")
                    .arg(0)
                    .get_packed_command()
            };
            link.send(&batch.iter().flat_map(usage).collect::<Vec<u8>>())?;
            for &key in batch {
                match link.receive()? {
                    Ok(Value::Int(bytes)) => total = total.map(|total| total + bytes as u64),
                    Ok(_) => return Err(self.lost(key)),
                    Err(refusal) if matches!(&*refusal.code, "NOPERM" | "ERR") => total = None,
                    Err(refusal) => return Err(link.explain(&refusal)),
                }
            }
        }
        Ok(total)
    }
}
