//! Measures what a trace's live keys take on a private Redis.
//!
//! It goes by `used_memory`. `MEMORY USAGE` leaves out the server's own tables of keys and of
//! expiries, which are a third of the whole for small keys.

use std::collections::{BTreeMap, VecDeque};

use redis::cmd;

use super::caller::suffixes;
use crate::algorithm::Limiter;
use crate::audit::{Detail, Grid};
use crate::backend::Store;
use crate::backend::redis::{Deployment, Link};
use crate::gateway::writing::{Memory, Order};
use crate::model::time::{DAY, MILLISECOND, SECOND};
use crate::model::{MAX_AMOUNT, Micros, Result, Silent, failed};
use crate::policy::{
    Account, Accounts, Change, Claim, RuleId, RuleSet, Selector, Tables, Unsettled, admit,
    settle_rows,
};
use crate::replay;
use crate::system::interrupt;
use crate::trace::{KeyTable, Workload};

/// Above this many calls for one rule, only some of its keys are written.
const MOST_CALLS: usize = 20_000;
const CALLS_AT_ONCE: usize = 500;
/// A cost that never fits starts a ban.
const STARTS_A_BAN: u64 = MAX_AMOUNT;

/// One rule's state for one key.
#[derive(Default)]
struct Live {
    /// The times and costs of calls that build such a state.
    calls: VecDeque<(Micros, u64)>,
    expires_at: Micros,
    banned_until: Micros,
}

type Named<'a> = ((RuleId, &'a [u8]), Live);

pub fn measure(order: &Order, workload: &Workload) -> Result<Memory> {
    let set = order.set;
    let detail = Detail::Full(Grid::covering(&workload.facts, set.lead().quota.window));
    let replayed = replay::measure(workload, &[set], detail, &Silent)?;
    let now = replayed[0].memory.unwrap_or_default().at;
    let selector = Selector::new(set, &workload.legend);
    let live = live_states(&selector, workload, now)?;
    let deployment = Deployment::private(None)?;
    let mut link = deployment.connect(0)?;
    let sha = link.query(cmd("SCRIPT").arg("LOAD").arg(set.script()))?;
    let mut scale = Scale {
        link,
        sha,
        name: order.name,
        set,
    };

    // Each batch stands for this many times itself. The small rules are weighed together.
    let mut batches: Vec<(Vec<&Named>, usize)> = vec![(Vec::new(), 1)];
    for of_a_rule in live.chunk_by(|one, other| one.0.0 == other.0.0) {
        let calls: usize = of_a_rule.iter().map(|(_, live)| live.calls.len()).sum();
        match calls.div_ceil(MOST_CALLS).min(of_a_rule.len()) {
            0 | 1 => batches[0].0.extend(of_a_rule),
            stride => batches.push((of_a_rule.iter().step_by(stride).collect(), stride)),
        }
    }
    let mut total = |copies: usize| -> Result<u64> {
        let weights = batches
            .iter()
            .map(|(batch, stride)| Ok(scale.weigh(batch, copies)? * *stride as u64));
        weights.sum()
    };
    // The server sets memory aside the first time that it runs each command.
    total(1)?;
    Ok(Memory {
        bytes: total(1)?,
        bytes_for_ten_times: total(10)?,
        bytes_when_empty: scale.used_memory()?,
        server: deployment.describe(),
        live_keys: live
            .iter()
            .map(|(_, live)| u64::from(live.expires_at > now) + u64::from(live.banned_until > now))
            .sum(),
        is_sampled: batches.len() > 1,
    })
}

/// Accounts that note how each could be built again on a server.
struct Watched<'a> {
    accounts: Tables<Account>,
    selector: &'a Selector<'a>,
    clients: &'a KeyTable,
    live: BTreeMap<(RuleId, &'a [u8]), Live>,
}

impl Accounts for Watched<'_> {
    fn get(&mut self, claim: &Claim) -> &Account {
        self.accounts.get(claim)
    }

    fn change(&mut self, claim: &Claim, change: Change, now: Micros) -> Micros {
        let wait = self.accounts.change(claim, change, now);
        let (account, terms) = (self.accounts.get(claim), claim.terms);
        let name = self.selector.key_name(claim, self.clients);
        let live = self.live.entry((claim.rule, name)).or_default();
        live.banned_until = account.banned_until;
        // Only a log grows with its charges. Any other state has its full size after one charge.
        let is_a_log = terms.info().entry_bytes > 0;
        match change {
            Change::Charge(cost) => {
                let kept_for = if is_a_log {
                    terms.quota.window
                } else {
                    Micros::ZERO
                };
                while live
                    .calls
                    .pop_front_if(|(time, _)| *time + kept_for <= now)
                    .is_some()
                {}
                live.calls.push_back((now, cost));
                let matters_for = account.state.wait_for(&terms.quota, now, terms.capacity());
                live.expires_at = now + matters_for.unwrap_or_default() + SECOND;
            }
            Change::GiveBack {
                amount,
                reserved_at,
            } if is_a_log => {
                let whole = live
                    .calls
                    .iter()
                    .rposition(|&call| call == (reserved_at, amount));
                if let Some(place) = whole {
                    live.calls.remove(place);
                }
            }
            _ => {}
        }
        wait
    }
}

/// The states that have not expired at the fullest instant, in the order of their rules.
fn live_states<'a>(
    selector: &'a Selector,
    workload: &'a Workload,
    fullest_at: Micros,
) -> Result<Vec<Named<'a>>> {
    let columns = workload.in_memory()?.0;
    let mut accounts = Watched {
        accounts: Tables::for_rules(selector.set.terms.len()),
        selector,
        clients: &columns.names,
        live: BTreeMap::new(),
    };
    let (mut claims, mut unsettled) = (Vec::new(), Unsettled::default());
    let so_far = columns.times.iter().take_while(|&&time| time <= fullest_at);
    for (row, &now) in so_far.enumerate() {
        settle_rows(&mut unsettled, selector, columns, &mut accounts, now);
        selector.select_row(&mut claims, columns, row);
        unsettled.add(row, &claims, now, admit(&claims, &mut accounts, now));
    }
    settle_rows(&mut unsettled, selector, columns, &mut accounts, fullest_at);
    let mut all = accounts.live;
    let now = fullest_at;
    for live in all.values_mut() {
        live.calls.retain(|_| live.expires_at > now);
        if live.banned_until > now {
            live.calls.push_back((now, STARTS_A_BAN));
        }
    }
    Ok(all
        .into_iter()
        .filter(|(_, live)| !live.calls.is_empty())
        .collect())
}

struct Scale<'a> {
    link: Link,
    sha: String,
    name: &'a str,
    set: &'a RuleSet,
}

impl Scale<'_> {
    fn used_memory(&mut self) -> Result<u64> {
        let info: String = self.link.query(cmd("INFO").arg("memory"))?;
        let figure = |name: &str| {
            info.lines()
                .find_map(|line| line.strip_prefix(name)?.trim().parse::<u64>().ok())
        };
        figure("used_memory:").ok_or_else(|| failed!("Redis does not report used_memory"))
    }

    /// Writes the states, and returns how much memory removing them gives back.
    fn weigh(&mut self, states: &[&Named], copies: usize) -> Result<u64> {
        let mut calls = Vec::new();
        for (((rule, key), live), copy) in states
            .iter()
            .flat_map(|state| (0..copies).map(move |copy| (*state, copy)))
        {
            // The copies differ in one character, so their names are as long as the real ones.
            let prefix = format!("{copy}{}:{{", &self.name[1..]);
            let name =
                |suffix: &String| [prefix.as_bytes(), key, b"}:", suffix.as_bytes()].concat();
            let keys: Vec<Vec<u8>> = suffixes(self.set, *rule).iter().map(name).collect();
            for &(time, cost) in &live.calls {
                let mut call = cmd("EVALSHA");
                let (name, ttl) = (self.set.name_of(*rule), DAY / MILLISECOND);
                call.arg(&self.sha);
                // Only a settlement charges whatever room there is.
                if self.set.terms[usize::from(*rule)].settles && cost != STARTS_A_BAN {
                    call.arg(1)
                        .arg(&keys[0])
                        .arg("settle")
                        .arg(time.0)
                        .arg(ttl)
                        .arg(time.0)
                        .arg(name)
                        .arg(0);
                } else {
                    call.arg(keys.len())
                        .arg(&keys)
                        .arg(time.0)
                        .arg(ttl)
                        .arg(name);
                }
                calls.push(call.arg(cost).get_packed_command());
                if calls.len() == CALLS_AT_ONCE {
                    self.send(&mut calls)?;
                }
            }
        }
        self.send(&mut calls)?;
        let full = self.used_memory()?;
        self.link.query::<()>(&cmd("FLUSHALL"))?;
        Ok(full.saturating_sub(self.used_memory()?))
    }

    fn send(&mut self, calls: &mut Vec<Vec<u8>>) -> Result<()> {
        interrupt::check()?;
        self.link.send(&calls.concat())?;
        for _ in calls.drain(..) {
            self.link
                .receive()?
                .map_err(|refusal| self.link.explain(&refusal))?;
        }
        Ok(())
    }
}
