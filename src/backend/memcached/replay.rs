//! Repeats on Memcached, one at a time, the calls that were answered in memory.

use foldhash::HashMap;

use super::Deployment;
use super::client::{Client, lost};
use super::item::{self, BATCH, Keyspace, Method};
use super::link::Size;
use crate::backend::store::{Call, Calls, Replayed, ShardLoad};
use crate::model::text::{bytes, quoted};
use crate::model::{Progress, Result, failed};
use crate::policy::{Account, Accounts, Ruling, Tables, admit_or_settle};
use crate::system::interrupt;

struct Replay<'a> {
    calls: Calls<'a>,
    keyspace: &'a Keyspace,
    method: Method,
    progress: &'a dyn Progress,
}

pub fn replay(deployment: &Deployment, calls: Calls, progress: &dyn Progress) -> Result<Replayed> {
    let keyspace = Keyspace::new(calls.ttl())?;
    let method = method_for(calls);
    let replay = Replay {
        calls,
        keyspace: &keyspace,
        method,
        progress,
    };
    let keys = replay.check_sizes(deployment.largest_item)?;
    let mut client = Client::open(deployment, &keyspace, method)?;
    let outcome = replay.on(&mut client);
    let written = client.into_written();
    let (rulings, memory_bytes) = keyspace.clear_after(outcome, deployment, written)?;
    let load = ShardLoad {
        keys,
        calls: (calls.list.iter().zip(&rulings))
            .filter(|(call, ruling)| call.settlement.is_some() || ruling.tightest.is_some())
            .count() as u64,
        memory_bytes,
    };
    Ok(Replayed {
        rulings,
        shards: vec![load],
    })
}

fn method_for(calls: Calls) -> Method {
    let set = calls.selector.set;
    let has_unit_cost = |call| calls.claims(call).iter().all(|claim| claim.cost <= 1);
    let is_on_one_clock = calls.list.is_sorted_by_key(|call| call.stamp);
    if set.policy.is_plain() && is_on_one_clock && calls.list.iter().all(has_unit_cost) {
        Method::for_unit_costs(set.lead().algorithm)
    } else {
        Method::CompareAndSwap
    }
}

impl Replay<'_> {
    /// Fails if an account would outgrow an item, and otherwise counts the keys. A log travels
    /// whole at every call, so the server itself would say so only after gigabytes.
    fn check_sizes(&self, largest_item: usize) -> Result<u64> {
        /// One call adds at most a log's entry, and a few digits to the other numbers.
        const MOST_GROWTH: usize = 64;
        let Self { calls, .. } = self;
        let mut accounts = Tables::<Account>::for_rules(calls.selector.set.terms.len());
        let mut sure_room = HashMap::default();
        for call in calls.list {
            interrupt::check()?;
            let claims = calls.claims(call);
            let verdict = admit_or_settle(&claims, &mut accounts, call.stamp, call.settlement);
            for claim in &claims {
                let room = sure_room.entry((claim.rule, claim.key)).or_insert(0);
                if verdict.is_err() && !claim.terms.counts_refused {
                    continue;
                }
                if *room >= MOST_GROWTH {
                    *room -= MOST_GROWTH;
                    continue;
                }
                let key = calls.key_name(claim);
                let name = self.keyspace.name(self.method, claim, key, call.stamp);
                let size = item::size(&name, &item::encode(accounts.get(claim)));
                *room = largest_item.checked_sub(size).ok_or_else(|| {
                    failed!(
                        "the {} of key {} outgrows Memcached's largest item, {}. Lower the limit, \
                         choose another algorithm, or name a server that was started with a \
                         larger -I",
                        claim.terms.algorithm,
                        quoted(key),
                        bytes(largest_item as u64)
                    )
                })?;
            }
        }
        let keys = sure_room
            .into_keys()
            .map(|(rule, key)| (calls.selector.key_column(rule), key));
        Ok(keys.collect::<foldhash::HashSet<_>>().len() as u64)
    }

    fn on(&self, client: &mut Client) -> Result<(Vec<Ruling>, Option<u64>)> {
        let Calls {
            list, measure_at, ..
        } = self.calls;
        let (before, after) =
            list.split_at(list.iter().take_while(|call| call.at <= measure_at).count());
        let mut rulings = Vec::with_capacity(list.len());
        self.decide(client, before, &mut rulings)?;
        let memory_bytes = self.measure(client, before)?;
        self.decide(client, after, &mut rulings)?;
        Ok((rulings, memory_bytes))
    }

    fn decide(&self, client: &mut Client, list: &[Call], rulings: &mut Vec<Ruling>) -> Result<()> {
        for batch in list.chunks(BATCH) {
            interrupt::check()?;
            for call in batch {
                let claims = self.calls.claims(call);
                rulings.push(client.decide(
                    &claims,
                    call.settlement,
                    |claim| self.calls.key_name(claim),
                    || call.stamp,
                )?);
            }
            self.progress.advance(batch.len() as u64);
        }
        Ok(())
    }

    /// Asks the server how many bytes its live items take. Returns `None` if the server will not
    /// say.
    fn measure(&self, client: &mut Client, so_far: &[Call]) -> Result<Option<u64>> {
        let live = self.calls.live_accounts(so_far.iter());
        let names = live.iter().map(|account| {
            let key = self.calls.key_name(&account.claim);
            self.keyspace
                .name(self.method, &account.claim, key, account.call.stamp)
        });
        let mut total = 0;
        for batch in names.collect::<Vec<_>>().chunks(BATCH) {
            interrupt::check()?;
            for (name, size) in batch.iter().zip(client.link.sizes(batch)?) {
                match size {
                    Size::Bytes(bytes) => total += bytes,
                    Size::Absent => return Err(lost(name)),
                    Size::Untold => return Ok(None),
                }
            }
        }
        Ok(Some(total))
    }
}
