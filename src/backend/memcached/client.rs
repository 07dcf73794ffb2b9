//! Makes decisions with the state in Memcached and the algorithm in this process, as a gateway
//! would.
//!
//! Redis runs the algorithm beside the data, in one step. Memcached can only add to a counter, or
//! refuse a write if the item has changed since it was read. So a client reads, decides and writes,
//! and starts again if another client wrote first.

use foldhash::HashSet;

use super::Deployment;
use super::item::{self, Keyspace, Method};
use super::link::{Item, Link};
use crate::algorithm::Limiter;
use crate::model::text::quoted;
use crate::model::{Error, Micros, Result, failed};
use crate::policy::{Account, Accounts, Change, Claim, RuleId, Ruling, Settlement, admit, report};
use crate::system::interrupt;

pub struct Client<'a> {
    pub(super) link: Link,
    keyspace: &'a Keyspace,
    method: Method,
    /// The items that this client has written. Memcached evicts in silence, so this is the only way
    /// to tell a lost item from a new key.
    written: HashSet<String>,
    /// How many times a decision started again because another client had written first.
    pub retries: u64,
}

/// The accounts that one decision has read, in the order of its claims.
struct Fetched(Vec<FetchedAccount>);

struct FetchedAccount {
    rule: RuleId,
    account: Account,
    version: Option<u64>,
    is_changed: bool,
}

impl Fetched {
    fn of(&mut self, claim: &Claim) -> &mut FetchedAccount {
        let found = self.0.iter_mut().find(|read| read.rule == claim.rule);
        found.expect("every claim's account has been read")
    }
}

impl Accounts for Fetched {
    fn get(&mut self, claim: &Claim) -> &Account {
        &self.of(claim).account
    }

    fn change(&mut self, claim: &Claim, change: Change, now: Micros) -> Micros {
        let fetched = self.of(claim);
        fetched.is_changed = true;
        fetched.account.apply(claim, change, now)
    }
}

pub(super) fn lost(name: &str) -> Error {
    failed!(
        "Memcached lost the item {} part-way: it was evicted, flushed or deleted. Raise the \
         server's -m, or replay fewer keys",
        quoted(name)
    )
}

fn overwritten(name: &str) -> Error {
    failed!(
        "Memcached's item {} was changed by something else part-way. Run again",
        quoted(name)
    )
}

impl<'a> Client<'a> {
    pub fn open(deployment: &Deployment, keyspace: &'a Keyspace, method: Method) -> Result<Self> {
        Ok(Self {
            link: deployment.connect()?,
            keyspace,
            method,
            written: HashSet::default(),
            retries: 0,
        })
    }

    pub fn round_trips(&self) -> u64 {
        self.link.round_trips
    }

    pub fn into_written(self) -> impl Iterator<Item = String> + use<> {
        self.written.into_iter()
    }

    /// Decides a request, or settles one. `key_of` spells a claim's key, and `clock` tells the time.
    pub fn decide<'k>(
        &mut self,
        claims: &[Claim],
        settlement: Option<Settlement>,
        key_of: impl Fn(&Claim) -> &'k [u8],
        clock: impl Fn() -> Micros,
    ) -> Result<Ruling> {
        let now = clock();
        let name = |claim| self.keyspace.name(self.method, claim, key_of(claim), now);
        let names: Vec<String> = claims.iter().map(name).collect();
        match (claims, self.method) {
            ([], _) => Ok(Ruling::UNLIMITED),
            ([claim], Method::Counter) => self.count(claim, &names[0], now),
            _ => loop {
                interrupt::check()?;
                if let Some(ruling) = self.compare_and_swap(claims, settlement, &names, &clock)? {
                    return Ok(ruling);
                }
                self.retries += 1;
            },
        }
    }

    fn count(&mut self, claim: &Claim, name: &str, now: Micros) -> Result<Ruling> {
        // `incr` does not create a counter, so a window's first request has to `add` it.
        let count_after = loop {
            if let Some(count) = self.link.increment(name, claim.cost)? {
                break count;
            }
            self.check_is_new(name)?;
            if self.store(name, None, claim.cost.to_string().as_bytes())? {
                break claim.cost;
            }
            interrupt::check()?;
        };
        let quota = &claim.terms.quota;
        let mut window = claim.terms.new_state();
        window.charge(quota, now, count_after.saturating_sub(claim.cost));
        Ok(Ruling::of_only_rule(window.decide(quota, now, claim.cost)))
    }

    /// Makes one attempt at a decision. Returns `None` if another client wrote first.
    fn compare_and_swap(
        &mut self,
        claims: &[Claim],
        settlement: Option<Settlement>,
        names: &[String],
        clock: impl Fn() -> Micros,
    ) -> Result<Option<Ruling>> {
        let items = self.link.gets(names)?;
        let read = |((claim, name), item)| self.account_in(item, claim, String::as_str(name));
        let accounts = claims.iter().zip(names).zip(items).map(read);
        let mut fetched = Fetched(accounts.collect::<Result<_>>()?);

        // The time is taken after the read, so that it is never earlier than another client's
        // write.
        let now = clock();
        let ruling = if let Some(settlement) = settlement {
            settlement.apply(claims, &mut fetched, now);
            Ruling::UNLIMITED
        } else {
            let verdict = admit(claims, &mut fetched, now);
            report(claims, &mut fetched, now, verdict)
        };

        // A plain refusal changes nothing, so it needs no write and cannot lose a race.
        let changed = fetched
            .0
            .iter()
            .zip(names)
            .filter(|(read, _)| read.is_changed);
        for (already_stored, (read, name)) in changed.enumerate() {
            if !self.store(name, read.version, &item::encode(&read.account))? {
                // Nothing spans items, so what has been stored cannot be taken back.
                return match already_stored {
                    0 => Ok(None),
                    _ => Err(self.why_changed(name)?),
                };
            }
        }
        Ok(Some(ruling))
    }

    fn account_in(&self, item: Option<Item>, claim: &Claim, name: &str) -> Result<FetchedAccount> {
        let account = match &item {
            Some(item) => item::decode(&item.value, claim).ok_or_else(|| overwritten(name))?,
            None => self
                .check_is_new(name)
                .map(|()| Account::new(claim.terms))?,
        };
        Ok(FetchedAccount {
            rule: claim.rule,
            account,
            version: item.map(|item| item.version),
            is_changed: false,
        })
    }

    fn why_changed(&mut self, name: &str) -> Result<Error> {
        let is_there = self.link.gets(&[name.into()])?[0].is_some();
        Ok(if is_there {
            overwritten(name)
        } else {
            lost(name)
        })
    }

    fn check_is_new(&self, name: &str) -> Result<()> {
        if self.written.contains(name) {
            Err(lost(name))
        } else {
            Ok(())
        }
    }

    fn store(&mut self, name: &str, version: Option<u64>, value: &[u8]) -> Result<bool> {
        // The name is noted first, so that the item is removed even if the reply never comes.
        self.note(name);
        let ttl = self.keyspace.ttl_seconds();
        self.link.store_if_unchanged(name, version, value, ttl)
    }

    fn note(&mut self, name: &str) {
        if !self.written.contains(name) {
            self.written.insert(name.into());
        }
    }

    /// Reads a plain count, for a limiter that takes no care against races.
    pub fn read_count(&mut self, claim: &Claim, key: &[u8]) -> Result<u64> {
        let name = self.keyspace.name(self.method, claim, key, Micros::ZERO);
        match self.link.gets(std::slice::from_ref(&name))?.remove(0) {
            Some(item) => {
                let count = String::from_utf8_lossy(&item.value).parse();
                count.map_err(|_| overwritten(&name))
            }
            None => self.check_is_new(&name).map(|()| 0),
        }
    }

    /// Writes a plain count over whatever the item holds.
    pub fn write_count(&mut self, claim: &Claim, key: &[u8], count: u64) -> Result<()> {
        let name = self.keyspace.name(self.method, claim, key, Micros::ZERO);
        self.note(&name);
        let ttl = self.keyspace.ttl_seconds();
        self.link.set(&name, &count.to_string(), ttl)
    }
}
