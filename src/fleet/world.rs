//! What every way of sharing state works with: the gateways, the shards, the queue of events, and
//! the claims of the attempt in hand.

use super::config::{Fleet, Gateway, TimeSource};
use super::events::{Flight, Queue};
use super::reply::Question;
use super::shards::Shards;
use crate::audit::Instants;
use crate::model::time::MAX_TIME;
use crate::model::{Clock, Micros, Result};
use crate::policy::{Claim, KeyColumn, Selector, Tables};
use crate::replay::Footprint;
use crate::trace::{Columns, KeyId, Request, Workload};

pub(super) struct World<'a> {
    pub fleet: &'a Fleet,
    pub columns: &'a Columns,
    pub selector: &'a Selector<'a>,
    /// The claims of the attempt that was last selected.
    pub claims: Vec<Claim<'a>>,
    pub gateways: Vec<Gateway>,
    pub shards: Shards<'a>,
    /// The column whose keys say which shard a request's call goes to.
    shard_column: KeyColumn,
    pub queue: Queue,
    pub footprint: Footprint<'a>,
    pub question: Question,
    /// Whether a key that moves to another shard starts afresh there.
    pub leaves_state_behind: bool,
}

impl<'a> World<'a> {
    pub fn new(
        fleet: &'a Fleet,
        workload: &'a Workload,
        selector: &'a Selector<'a>,
        instants: &'a Instants,
    ) -> Result<Self> {
        let shard_column = selector.shared_column().unwrap_or(KeyColumn::Clients);
        let columns = workload.in_memory()?.0;
        let gateways = fleet.lay_out();
        let origin = if workload.facts.clock() == Clock::Dated {
            workload.facts.start
        } else {
            Micros::ZERO
        };
        let nodes = gateways.last().map_or(1, |last| u64::from(last.node) + 1);
        let copies = (fleet.store.characteristics().copies_in_memory)(nodes);
        Ok(Self {
            fleet,
            columns,
            selector,
            claims: Vec::new(),
            gateways,
            shards: Shards::new(fleet, selector.names(shard_column, &columns.names), origin),
            shard_column,
            queue: Queue::default(),
            footprint: Footprint::new(instants, copies),
            question: Question::default(),
            leaves_state_behind: fleet.leaves_state_behind(),
        })
    }

    pub fn new_tables<T>(&self) -> Tables<T> {
        Tables::for_rules(self.selector.set.terms.len())
    }

    #[inline]
    pub fn request(&self, flight: Flight) -> Request {
        self.columns.get(flight.row as usize)
    }

    #[inline]
    pub fn gateway(&self, flight: Flight) -> Gateway {
        self.gateways[usize::from(flight.gateway)]
    }

    /// Fills `claims` with what this attempt asks of each rule.
    #[inline]
    pub fn select(&mut self, flight: Flight) {
        self.question.settlement = flight.settlement;
        self.selector
            .select_row(&mut self.claims, self.columns, flight.row as usize);
    }

    /// The key whose shard holds the request's accounts.
    #[inline]
    pub fn shard_key(&self, flight: Flight) -> KeyId {
        let row = flight.row as usize;
        self.shard_column
            .key(&self.columns.extras, row, self.columns.keys[row])
    }

    /// The time by which the store decides a call that was sent at `sent` and reaches it at `now`.
    #[inline]
    pub fn stamp_at_store(&self, flight: Flight, sent: Micros, now: Micros) -> Micros {
        match self.fleet.clock {
            TimeSource::Store => now.min(MAX_TIME),
            TimeSource::Gateway => self.gateway(flight).clock(sent),
        }
    }
}
