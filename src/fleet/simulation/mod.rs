//! The event loop. Requests are read from the trace as their time comes; the queue holds only what
//! is in flight.

mod answer;
mod at_client;
mod at_gateway;
mod at_store;
mod at_upstream;
mod cas;
mod own_slots;

use foldhash::HashMap;
use rand::RngExt;

use self::answer::Answer;
use self::at_upstream::{Behind, check_for_places};
use self::cas::Swaps;
use self::own_slots::SlotsByMachine;
use super::config::{Fleet, Gateway, Routing, Sharing};
use super::events::{Flight, Queue, Step};
use super::figures::{FleetFigures, Resharded};
use super::racy::Write;
use super::replica::Replica;
use super::retry::Retry;
use super::store::{CentralStore, Shards};
use super::synced::SyncedKey;
use crate::audit::{Grid, Instants};
use crate::backend::Call;
use crate::model::random::{Random, stable_hash, stream};
use crate::model::text::count;
use crate::model::{Clock, Micros, OptionName, Progress, Result, Silent, bad_input};
use crate::replay::{Footprint, MemoryPeak, Outcome, check_room};
use crate::rules::{Claim, KeyColumn, Rule, RuleSet, Ruling, Selector, Tables};
use crate::trace::{Budget, Columns, KeyId, Request, Workload};
use crate::upstream::{Upstream, UpstreamFigures};

/// Memory that a fleet needs for each request, besides the trace's own, with two running at once.
pub const BYTES_PER_REQUEST: u64 = 96;
/// Every store but the shared and the local ones copies a key's state for each accept. Past this many entries
/// in all, that would take minutes.
const MOST_ENTRIES_COPIED: u64 = 20_000_000_000;

/// An attempt, as its gateway decided it.
pub struct Attempt {
    /// The request's row in the trace.
    pub row: usize,
    pub request: Request,
    pub number: u8,
    pub gateway: u32,
    /// This is `None` if the store did not answer and the gateway failed open or closed.
    pub ruling: Option<Ruling>,
    pub accepted: bool,
    pub is_fallback: bool,
    /// Whether the gateway decided under its own part of each limit.
    pub is_on_a_share: bool,
}

/// Optional receivers for each attempt and each call to the store. Full decisions are slow to work
/// out, so that is done only if one is present.
#[derive(Default)]
pub struct Observer<'a> {
    pub attempts: Option<&'a mut dyn FnMut(Attempt) -> Result<()>>,
    pub store_calls: Option<&'a mut Vec<Call>>,
}

/// What to simulate.
#[derive(Clone, Copy)]
pub struct FleetRun<'a> {
    pub workload: &'a Workload,
    pub fleet: &'a Fleet,
    pub set: &'a RuleSet,
    pub upstream: Option<Upstream>,
    pub seed: u64,
    pub grid: Grid,
}

pub struct Simulated {
    /// How each request of the trace ended, in time order.
    pub outcomes: Vec<Outcome>,
    pub figures: FleetFigures,
    pub memory: MemoryPeak,
    pub upstream: Option<UpstreamFigures>,
    /// The attempts that were accepted, failed upstream and were made again, each with its row.
    pub sent_again: Vec<(u32, Outcome)>,
}

impl Simulated {
    fn accepted(&self) -> u64 {
        self.outcomes
            .iter()
            .filter(|outcome| outcome.ending.is_ok())
            .count() as u64
    }
}

pub fn simulate(run: FleetRun, observer: Observer, progress: &dyn Progress) -> Result<Simulated> {
    let selector = Selector::new(run.set, &run.workload.legend);
    for terms in &run.set.terms {
        check_copying(run.workload, run.fleet, terms.rule())?;
    }
    if let Some(reason) = selector
        .differing_keys()
        .filter(|_| run.fleet.most_shards() > 1)
    {
        return Err(bad_input!(
            "one decision must be made on one shard, but {reason}: drop `shards`, or give the \
             rules one key"
        ));
    }
    if run.fleet.store == Sharing::CompareAndSwap && selector.most_claims() > 1 {
        return Err(bad_input!(
            "cas changes one key at a time, so it cannot make several rules all or nothing: use \
             one rule, or the shared store"
        ));
    }
    if run.upstream.is_some() && run.set.book.concurrent_rule().is_some() {
        check_for_places(run.fleet)?;
    }
    let instants = Instants::new(&run.workload.instants);
    // What a move costs is judged against the same run with every key's state carried over.
    let mut accepted_if_carried = None;
    if run.fleet.leaves_state_behind() {
        let mut carried = Simulation::new(run, &selector, &instants, Observer::default())?;
        carried.on_servers = None;
        accepted_if_carried = Some(carried.run(&Silent)?.accepted());
    }
    let mut simulated = Simulation::new(run, &selector, &instants, observer)?.run(progress)?;
    let extra =
        accepted_if_carried.map_or(0, |carried| simulated.accepted().saturating_sub(carried));
    if let Some(resharded) = &mut simulated.figures.resharded {
        resharded.extra_accepted = extra;
    }
    Ok(simulated)
}

/// What the upstream would meet from the same clients if no limiter stood in front of it.
pub fn simulate_unprotected(run: FleetRun) -> Result<Option<UpstreamFigures>> {
    let selector = Selector::new(run.set, &run.workload.legend);
    let instants = Instants::new(&run.workload.instants);
    let mut simulation = Simulation::new(run, &selector, &instants, Observer::default())?;
    simulation.has_a_limiter = false;
    Ok(simulation.run(&Silent)?.upstream)
}

fn check_copying(
    workload: &Workload,
    fleet: &Fleet,
    Rule { algorithm, policy }: Rule,
) -> Result<()> {
    let facts = &workload.facts;
    let entries = policy.limit.min(facts.busiest_requests);
    let copies = matches!(
        fleet.store,
        Sharing::Racy | Sharing::Synced | Sharing::Replicated | Sharing::CompareAndSwap
    ) && algorithm.info().entry_bytes > 0;
    if copies && entries > 1000 && entries.saturating_mul(facts.requests) > MOST_ENTRIES_COPIED {
        return Err(bad_input!([
            format!(
                "{algorithm} cannot run on the {} store at this size: it would copy up to {} \
                 entries for each of {} requests. Leave it out with ",
                fleet.store,
                count(entries),
                count(facts.requests)
            ),
            OptionName::Algorithm,
            ", or lower the limit or the traffic"
        ]));
    }
    Ok(())
}

struct Simulation<'a, 'o> {
    columns: &'a Columns,
    fleet: &'a Fleet,
    budget: Budget,
    selector: &'a Selector<'a>,
    /// The claims of the attempt that is being worked on.
    claims: Vec<Claim<'a>>,
    /// The column whose keys say which shard a request's call goes to.
    shard_column: KeyColumn,
    gateways: Vec<Gateway>,
    /// Each key's gateway, under hash routing.
    homes: Vec<u16>,
    shards: Shards<'a>,
    central: CentralStore<'a>,
    replica: Replica<'a>,
    /// Racy writes in flight, keyed by their event's sequence number, each with its clock's
    /// reading.
    writes: HashMap<u64, (Vec<Write<'a>>, Micros)>,
    swaps: Swaps<'a>,
    local: SlotsByMachine,
    /// These stand in for the central store's slots if a key that moves leaves its state behind.
    on_servers: Option<SlotsByMachine>,
    synced: Tables<SyncedKey>,
    /// For each node and shard, the time of the latest exchange that carries a batch between them.
    last_exchange: HashMap<(u32, usize), Micros>,
    slowest_round_trip: Micros,
    has_a_limiter: bool,
    behind: Option<Behind>,
    sent_again: Vec<(u32, Outcome)>,
    queue: Queue,
    routing: Random,
    jitter: Random,
    observer: Observer<'o>,
    wants_decisions: bool,
    outcomes: Vec<Outcome>,
    figures: FleetFigures,
    footprint: Footprint<'a>,
}

impl<'a, 'o> Simulation<'a, 'o> {
    fn new(
        run: FleetRun<'a>,
        selector: &'a Selector<'a>,
        instants: &'a Instants,
        observer: Observer<'o>,
    ) -> Result<Self> {
        let FleetRun {
            workload,
            fleet,
            set,
            upstream,
            seed,
            grid,
        } = run;
        let shard_column = selector.shared_column().unwrap_or(KeyColumn::Clients);
        let columns = workload.in_memory()?.0;
        let gateways = fleet.lay_out();
        let keys_if = |used: bool| if used { columns.names.len() } else { 0 };
        let home =
            |key| (stable_hash(columns.names.name(key as KeyId)) % gateways.len() as u64) as u16;
        let origin = if workload.facts.clock() == Clock::Dated {
            workload.facts.start
        } else {
            Micros::ZERO
        };
        let nodes = gateways.last().map_or(1, |last| u64::from(last.node) + 1);
        let copies = match fleet.store {
            Sharing::Synced => nodes,
            Sharing::Replicated => 2,
            _ => 1,
        };
        let mut footprint = Footprint::new(instants, copies);
        footprint.learns_ends_later = upstream.is_some();
        let watched = observer.attempts.is_some() || observer.store_calls.is_some();
        Ok(Self {
            columns,
            fleet,
            budget: workload.budget,
            selector,
            claims: Vec::new(),
            shard_column,
            homes: (0..keys_if(fleet.routing == Routing::Hash))
                .map(home)
                .collect(),
            shards: Shards::new(fleet, selector.names(shard_column, &columns.names), origin),
            central: CentralStore::new(fleet, set.terms.len()),
            replica: Replica::new(fleet.lag_of_replica(), set.terms.len()),
            writes: HashMap::default(),
            swaps: Swaps::default(),
            local: HashMap::default(),
            on_servers: fleet.leaves_state_behind().then(HashMap::default),
            synced: Tables::for_rules(set.terms.len()),
            last_exchange: HashMap::default(),
            slowest_round_trip: gateways
                .iter()
                .map(|gateway| gateway.latency)
                .max()
                .unwrap_or(Micros::ZERO),
            gateways,
            has_a_limiter: true,
            behind: upstream.map(|upstream| Behind::new(upstream, grid)),
            sent_again: Vec::new(),
            queue: Queue::default(),
            routing: stream(seed, "routing", 0),
            jitter: stream(seed, "jitter", 0),
            observer,
            wants_decisions: watched || fleet.retry.as_ref().is_some_and(Retry::reads_advice),
            outcomes: vec![Outcome::of(Micros::ZERO, Ok(Micros::ZERO)); columns.len()],
            figures: FleetFigures::new(grid),
            footprint,
        })
    }

    fn run(mut self, progress: &dyn Progress) -> Result<Simulated> {
        const REPORTED_EVERY: usize = 1 << 16;
        for (row, &time) in self.columns.times.iter().enumerate() {
            self.run_until(time)?;
            self.arrive(Flight {
                row: row as u32,
                gateway: 0,
                number: 1,
                restarts: 0,
                abandoned: false,
                arrived: time,
                answered: Micros::ZERO,
                waited: Micros::ZERO,
            })?;
            if (row + 1) % REPORTED_EVERY == 0 {
                progress.advance(REPORTED_EVERY as u64);
                check_room(
                    self.central.slots.bytes()
                        + self.replica.slots.bytes()
                        + self.synced.bytes()
                        + size_of_val(&self.sent_again[..]) as u64,
                    self.budget,
                )?;
            }
        }
        self.run_until(Micros::MAX)?;
        let apart = self
            .on_servers
            .iter()
            .chain([&self.local])
            .flat_map(HashMap::values);
        for slot in self.central.slots.values().chain(apart) {
            slot.close(&mut self.footprint);
        }
        for key in self.synced.values() {
            self.footprint.close(&key.view(0).state, key.lifetime);
        }
        let stretches = self
            .fleet
            .outages
            .iter()
            .map(|outage| self.shards.stretch(outage));
        self.figures.outages = stretches
            .map(|stretch| (stretch.start, stretch.end))
            .collect();
        self.figures.resharded = self.fleet.reshards.last().map(|last| Resharded {
            times: self.shards.changes(),
            shards_at_end: last.shards as u64,
            keys: self.shards.load.iter().map(|shard| shard.keys).sum(),
            keys_moved: self.shards.keys_moved,
            extra_accepted: 0,
        });
        self.figures.store_calls = self.shards.load.iter().map(|shard| shard.calls).sum();
        if !matches!(self.fleet.store, Sharing::Local | Sharing::Split) {
            self.figures.shards = self.shards.load;
        }
        Ok(Simulated {
            outcomes: self.outcomes,
            figures: self.figures,
            memory: self.footprint.peak(),
            upstream: self.behind.map(|behind| behind.tally.finish()),
            sent_again: self.sent_again,
        })
    }

    fn run_until(&mut self, end: Micros) -> Result<()> {
        while let Some(event) = self.queue.next_until(end) {
            match event.step {
                Step::Write if self.fleet.store == Sharing::CompareAndSwap => self.swap(event)?,
                Step::AskStore if self.fleet.store == Sharing::CompareAndSwap => {
                    self.read_to_swap(event.flight, event.time)?;
                }
                Step::Write => self.write(event),
                Step::ReachUpstream => self.reach_upstream(event)?,
                Step::AskStore => self.ask_store(event.flight, event.time)?,
                Step::GiveUpOnStore => self.fall_back(event.flight, event.time)?,
                Step::Arrive => self.arrive(event.flight)?,
            }
        }
        Ok(())
    }

    fn request(&self, flight: Flight) -> Request {
        self.columns.get(flight.row as usize)
    }

    fn select(&mut self, flight: Flight) {
        if self.has_a_limiter {
            self.selector
                .select_row(&mut self.claims, self.columns, flight.row as usize);
        }
    }

    /// The key whose shard holds the request's accounts.
    fn shard_key(&self, flight: Flight) -> KeyId {
        let row = flight.row as usize;
        self.shard_column
            .key(&self.columns.extras, row, self.columns.keys[row])
    }

    fn arrive(&mut self, mut flight: Flight) -> Result<()> {
        let Request { key, cost, .. } = self.request(flight);
        let now = flight.arrived;
        self.figures.attempts += 1;
        self.figures.attempt_rate.count(now);
        if let Some(behind) = &mut self.behind {
            behind.tally.offer(now);
        }
        if flight.number > 1 {
            self.figures.retry_rate.count(now);
            self.figures.retries.add(now, 1);
            self.figures.retried_cost.add(now, cost);
        }
        flight.gateway = match self.fleet.routing {
            Routing::RoundRobin => {
                ((flight.row + u32::from(flight.number) - 1) % self.gateways.len() as u32) as u16
            }
            Routing::Random => self.routing.random_range(0..self.gateways.len() as u16),
            Routing::Hash => self.homes[key as usize],
        };
        self.select(flight);
        let answer = match self.fleet.store {
            // The gateway sees for itself that no rule applies, and asks no one.
            _ if self.claims.is_empty() => Answer {
                verdict: Ok(Micros::ZERO),
                ruling: Some(Ruling::UNLIMITED),
                is_fallback: false,
                stamp: now,
            },
            Sharing::Shared | Sharing::Racy | Sharing::Replicated | Sharing::CompareAndSwap => {
                self.send_to_store(flight);
                return Ok(());
            }
            Sharing::Local => self.decide_alone(flight, now),
            Sharing::Split => self.decide_on_a_share(flight, now),
            Sharing::Synced => self.decide_synced(flight, now),
        };
        self.conclude(flight, now, answer)
    }
}
