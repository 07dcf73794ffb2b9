//! Gateways that run the algorithm themselves, on state that Memcached holds.

use std::time::SystemTime;

use super::gateway::{Effort, Gateway, TTL, Venue};
use crate::algorithm::Algorithm;
use crate::backend::memcached::{Client, Deployment, Keyspace, Method};
use crate::model::parse::scaled_decimal;
use crate::model::time::SECOND;
use crate::model::{Micros, Result};
use crate::policy::{Claim, Rule, RuleSet, Scope, Terms};
use crate::trace::KeyId;

struct MemcachedGateway<'a> {
    client: Client<'a>,
    terms: &'a Terms,
    keys: &'a [Vec<u8>],
}

impl<'a> MemcachedGateway<'a> {
    fn claim(&self, client: usize) -> Claim<'a> {
        Claim {
            key: client as KeyId,
            ..Claim::alone(self.terms, 1)
        }
    }
}

impl Gateway for MemcachedGateway<'_> {
    fn decide(&mut self, client: usize) -> Result<bool> {
        let clock = || Micros::from(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        let claims = [self.claim(client)];
        let ruling = self
            .client
            .decide(&claims, None, |_| &self.keys[client], clock)?;
        Ok(ruling.decision.accepted)
    }

    fn read_count(&mut self, client: usize) -> Result<u64> {
        self.client
            .read_count(&self.claim(client), &self.keys[client])
    }

    fn write_count(&mut self, client: usize, count: u64) -> Result<()> {
        self.client
            .write_count(&self.claim(client), &self.keys[client], count)
    }

    fn effort(&self) -> Effort {
        Effort {
            round_trips: self.client.round_trips(),
            retries: self.client.retries,
        }
    }
}

impl Venue for Deployment {
    fn processor_time(&self) -> Result<Option<Micros>> {
        let stats = self.stats()?;
        let seconds = |wanted: &str| {
            let (_, value) = stats.iter().find(|(name, _)| name == wanted)?;
            scaled_decimal(value, SECOND.0).map(Micros)
        };
        let both = seconds("rusage_user").zip(seconds("rusage_system"));
        Ok(both.map(|(user, system)| user + system))
    }

    fn method(&self, algorithm: Option<Algorithm>) -> &'static str {
        algorithm.map_or("get, then set", |algorithm| {
            Method::for_unit_costs(algorithm).commands()
        })
    }

    fn with_gateways(
        &self,
        rule: Rule,
        clients: &[Vec<u8>],
        gateways: usize,
        work: &mut dyn FnMut(Vec<&mut dyn Gateway>) -> Result<()>,
    ) -> Result<()> {
        let keyspace = Keyspace::new(TTL)?;
        let set = RuleSet::of_one(rule, Scope::Key);
        let open = |_| {
            Ok(MemcachedGateway {
                client: Client::open(self, &keyspace, Method::for_unit_costs(rule.algorithm))?,
                terms: &set.terms[0],
                keys: clients,
            })
        };
        let mut opened: Vec<_> = (0..gateways).map(open).collect::<Result<_>>()?;
        let outcome = work(opened.iter_mut().map(|gateway| gateway as _).collect());
        let written: foldhash::HashSet<String> = opened
            .into_iter()
            .flat_map(|gateway| gateway.client.into_written())
            .collect();
        keyspace.clear_after(outcome, self, written.into_iter())
    }
}
