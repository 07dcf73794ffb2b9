//! The event loop. Requests are read from the trace as their time comes; the queue holds only what is in
//! flight.

use foldhash::HashMap;
use rand::RngExt;

use super::FleetFigures;
use super::config::{BucketClock, Fleet, Gateway, OnFailure, Placement, Routing, Store, TimeSource};
use super::events::{Event, Flight, Queue, Step};
use super::retry::{Advice, Retry};
use super::store::{CentralStore, Shards, Slot};
use super::synced::{Charge, SyncedKey};
use crate::algorithm::{KeyState, with_state};
use crate::audit::{Grid, Instants, Served};
use crate::backend::{Call, Footprint, MemoryPeak, Outcome, Rule};
use crate::model::random::{Random, stable_hash, stream};
use crate::model::text::count;
use crate::model::time::{MAX_TIME, SECOND};
use crate::model::{Clock, Decision, Micros, Policy, Progress, Result, bad_input, interrupt};
use crate::trace::{Columns, KeyId, Request, Workload};

/// Memory that a fleet needs for each request, besides the trace's own, with two running at once.
pub const BYTES_PER_REQUEST: u64 = 80;
/// A racy or synced store copies a key's state for each accept. Past this many entries in all, that
/// would take minutes.
const MOST_ENTRIES_COPIED: u64 = 20_000_000_000;

/// An attempt, as its gateway decided it.
pub struct Attempt {
    pub request: Request,
    pub number: u8,
    pub gateway: u32,
    /// `None` if failing open or closed decided.
    pub decision: Option<Decision>,
    pub accepted: bool,
    pub by_policy: bool,
}

/// Working out a full decision takes time, so it is done only for whoever asks.
#[derive(Default)]
pub struct Observer<'a> {
    pub attempts: Option<&'a mut dyn FnMut(Attempt) -> Result<()>>,
    pub store_calls: Option<&'a mut Vec<Call>>,
}

pub fn simulate(
    workload: &Workload,
    (fleet, rule): (&Fleet, Rule),
    (seed, grid): (u64, Grid),
    observer: Observer,
    progress: &dyn Progress,
) -> Result<(Vec<Outcome>, FleetFigures, MemoryPeak)> {
    check_copying(workload, fleet, rule)?;
    let instants = Instants::new(&workload.instants);
    with_state!(rule.algorithm, State => {
        Simulation::<State>::new(workload, fleet, rule.policy, (seed, grid), &instants, observer)?.run(progress)
    })
}

fn check_copying(workload: &Workload, fleet: &Fleet, Rule { algorithm, policy }: Rule) -> Result<()> {
    let facts = &workload.facts;
    let entries = policy.limit.min(facts.busiest_requests);
    let copies = matches!(fleet.store, Store::Racy | Store::Synced) && algorithm.info().entry_bytes > 0;
    if copies && entries > 1000 && entries.saturating_mul(facts.requests) > MOST_ENTRIES_COPIED {
        return Err(bad_input!(
            "{algorithm} cannot run on the {} store at this size: it would copy up to {} entries for each of {} \
             requests. Leave it out with --algorithm, or lower the limit or the traffic",
            fleet.store,
            count(entries),
            count(facts.requests)
        ));
    }
    Ok(())
}

struct Verdict {
    /// The wait in the queue, or `None` for a refusal.
    admitted: Option<Micros>,
    decision: Option<Decision>,
    by_policy: bool,
}

struct Simulation<'a, 'o, State> {
    columns: &'a Columns,
    fleet: &'a Fleet,
    policy: Policy,
    gateways: Vec<Gateway>,
    /// Each key's gateway, under hash routing.
    homes: Vec<u16>,
    shards: Shards<'a>,
    central: CentralStore<'a, State>,
    /// Racy writes on their way, by their event's sequence, each with its stamp.
    writes: HashMap<u64, (State, Micros)>,
    local: HashMap<(u16, KeyId), Slot<State>>,
    synced: Vec<SyncedKey<State>>,
    /// The last exchange that each node has sent each shard something for.
    last_exchange: HashMap<(u32, usize), Micros>,
    slowest_round_trip: Micros,
    queue: Queue,
    routing: Random,
    jitter: Random,
    observer: Observer<'o>,
    wants_decisions: bool,
    outcomes: Vec<Outcome>,
    figures: FleetFigures,
    footprint: Footprint<'a>,
}

impl<'a, 'o, State: KeyState> Simulation<'a, 'o, State> {
    fn new(
        workload: &'a Workload,
        fleet: &'a Fleet,
        policy: Policy,
        (seed, grid): (u64, Grid),
        instants: &'a Instants,
        observer: Observer<'o>,
    ) -> Result<Self> {
        let (columns, gateways) = (workload.in_memory()?.0, fleet.lay_out());
        let keys_if = |used: bool| if used { columns.names.len() } else { 0 };
        let home = |key| (stable_hash(columns.names.name(key as KeyId)) % gateways.len() as u64) as u16;
        let origin = if workload.facts.clock() == Clock::Dated { workload.facts.start } else { 0 };
        let nodes = gateways.last().map_or(1, |last| u64::from(last.node) + 1);
        let watched = observer.attempts.is_some() || observer.store_calls.is_some();
        Ok(Self {
            columns,
            fleet,
            policy,
            homes: (0..keys_if(fleet.routing == Routing::Hash)).map(home).collect(),
            shards: Shards::new(fleet, &columns.names, origin),
            central: CentralStore::new(fleet, keys_if(fleet.asks_store())),
            writes: HashMap::default(),
            local: HashMap::default(),
            synced: vec![SyncedKey::default(); keys_if(fleet.store == Store::Synced)],
            last_exchange: HashMap::default(),
            slowest_round_trip: gateways.iter().map(|gateway| gateway.latency).max().unwrap_or(0),
            gateways,
            queue: Queue::default(),
            routing: stream(seed, "routing", 0),
            jitter: stream(seed, "jitter", 0),
            observer,
            wants_decisions: watched || fleet.retry.as_ref().is_some_and(Retry::reads_advice),
            outcomes: vec![Outcome::new(0, None); columns.len()],
            figures: FleetFigures::new(grid),
            footprint: Footprint::new(instants, if fleet.store == Store::Synced { nodes } else { 1 }),
        })
    }

    fn run(mut self, progress: &dyn Progress) -> Result<(Vec<Outcome>, FleetFigures, MemoryPeak)> {
        const REPORTED_EVERY: usize = 1 << 16;
        for (row, &time) in self.columns.times.iter().enumerate() {
            self.run_until(time)?;
            self.arrive(Flight {
                row: row as u32,
                gateway: 0,
                number: 1,
                abandoned: false,
                arrived: time,
                answered: 0,
                waited: 0,
            })?;
            if (row + 1) % REPORTED_EVERY == 0 {
                progress.advance(REPORTED_EVERY as u64);
                interrupt::check()?;
            }
        }
        self.run_until(Micros::MAX)?;
        let lifetimes = self.central.slots.iter().chain(self.local.values()).map(|slot| slot.lifetime);
        lifetimes
            .chain(self.synced.iter().map(|key| key.lifetime))
            .for_each(|lifetime| self.footprint.close::<State>(lifetime));
        let stretches = self.fleet.outages.iter().map(|outage| self.shards.stretch(outage));
        self.figures.outages = stretches.map(|stretch| (stretch.start, stretch.end)).collect();
        self.figures.store_calls = self.shards.load.iter().map(|shard| shard.calls).sum();
        if !matches!(self.fleet.store, Store::Local | Store::Split) {
            self.figures.shards = self.shards.load;
        }
        Ok((self.outcomes, self.figures, self.footprint.peak()))
    }

    fn run_until(&mut self, end: Micros) -> Result<()> {
        while let Some(event) = self.queue.next_until(end) {
            match event.step {
                Step::Write => self.write(event),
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

    fn arrive(&mut self, mut flight: Flight) -> Result<()> {
        let (Request { key, cost, .. }, now) = (self.request(flight), flight.arrived);
        self.figures.attempts += 1;
        self.figures.attempt_rate.count(now);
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
        let verdict = match self.fleet.store {
            Store::Shared | Store::Racy => {
                self.send_to_store(flight, key);
                return Ok(());
            }
            Store::Local => self.decide_locally(flight, now, false),
            Store::Split => self.decide_locally(flight, now, true),
            Store::Synced => self.decide_synced(flight, now),
        };
        self.conclude(flight, now, verdict)
    }

    fn send_to_store(&mut self, flight: Flight, key: KeyId) {
        let round_trip = self.gateways[usize::from(flight.gateway)].latency + self.fleet.hop.0;
        let (reaches, answered) = (flight.arrived + round_trip / 2, flight.arrived + round_trip);
        let deadline = self.fleet.timeout.map(|timeout| flight.arrived + timeout.0);
        let slowness =
            self.shards.outage(key, reaches).map_or(Some(0), |outage| outage.slow.map(|slow| slow.0));
        // With no timeout, a store that is down is known to be when the connection is refused.
        let given_up = match slowness {
            Some(slowness) => deadline.filter(|&deadline| deadline < answered + slowness),
            None => deadline.or(Some(answered)),
        };
        if let Some(slowness) = slowness {
            let call = Flight { answered: answered + slowness, abandoned: given_up.is_some(), ..flight };
            self.queue.schedule(reaches + slowness, Step::AskStore, call);
        }
        if let Some(time) = given_up {
            self.queue.schedule(time, Step::GiveUpOnStore, flight);
        }
    }

    fn ask_store(&mut self, flight: Flight, now: Micros) -> Result<()> {
        let (Request { key, cost, .. }, gateway) =
            (self.request(flight), self.gateways[usize::from(flight.gateway)]);
        let stamp = if self.fleet.clock == TimeSource::Store {
            now.min(MAX_TIME)
        } else {
            gateway.clock(flight.arrived)
        };
        let (policy, is_racy) = (self.policy, self.fleet.store == Store::Racy);
        self.shards.count_call(key);
        let slot = self.central.slot(&self.shards, key, now);
        let mut copy =
            (is_racy && cost > 0 && slot.state.allows(&policy, stamp, cost)).then(|| slot.state.clone());
        let state = copy.as_mut().unwrap_or(&mut slot.state);
        let admitted = state.admit(&policy, stamp, cost);
        if self.fleet.token_bucket_clock == BucketClock::Naive {
            state.store_time_naively(&policy, stamp);
        }
        let decision = self.wants_decisions.then(|| state.report(&policy, stamp, cost, admitted));
        if !is_racy && admitted.is_some() && cost > 0 {
            // Dated at the arrival, like the instants at which memory is sampled.
            self.footprint.charged((&slot.state, &policy), &mut slot.lifetime, (flight.arrived, stamp), cost);
        }
        if let (Some(calls), Some(decision)) = (&mut self.observer.store_calls, decision) {
            calls.push(Call { at: flight.arrived, stamp, key, cost, decision });
        }
        if flight.abandoned {
            return Ok(());
        }
        if let Some(charged) = copy {
            let write = self.queue.schedule(now + gateway.latency, Step::Write, flight);
            self.writes.insert(write, (charged, stamp));
        }
        self.conclude(flight, flight.answered, Verdict { admitted, decision, by_policy: false })
    }

    /// A racy write replaces the whole state, and with it whatever was written since its read.
    fn write(&mut self, event: Event) {
        let Request { key, cost, .. } = self.request(event.flight);
        let is_down = self.shards.outage(key, event.time).is_some_and(|outage| outage.slow.is_none());
        if let Some((state, stamp)) = self.writes.remove(&event.sequence).filter(|_| !is_down) {
            self.shards.count_call(key);
            let slot = self.central.slot(&self.shards, key, event.time);
            slot.state = state;
            self.footprint.charged(
                (&slot.state, &self.policy),
                &mut slot.lifetime,
                (event.flight.arrived, stamp),
                cost,
            );
        }
    }

    fn fall_back(&mut self, flight: Flight, now: Micros) -> Result<()> {
        let is_free = self.request(flight).cost == 0;
        let verdict = match self.fleet.on_failure {
            OnFailure::Closed if !is_free => Verdict { admitted: None, decision: None, by_policy: true },
            OnFailure::Open | OnFailure::Closed => {
                Verdict { admitted: Some(0), decision: None, by_policy: true }
            }
            local => {
                Verdict { by_policy: true, ..self.decide_locally(flight, now, local == OnFailure::Split) }
            }
        };
        self.conclude(flight, now, verdict)
    }

    fn decide_locally(&mut self, flight: Flight, now: Micros, split: bool) -> Verdict {
        let (Request { key, cost, .. }, gateway) = (self.request(flight), usize::from(flight.gateway));
        let policy = if split { self.policy.share(gateway, self.gateways.len()) } else { self.policy };
        if policy.limit == 0 {
            let (accepted, retry_after_us) = (cost == 0, (cost == 0).then_some(0));
            let decision = Decision { accepted, delay_us: 0, remaining: 0, retry_after_us, reset_us: 0 };
            return Verdict { admitted: retry_after_us, decision: Some(decision), by_policy: false };
        }
        let (slot, stamp) =
            (self.local.entry((flight.gateway, key)).or_default(), self.gateways[gateway].clock(now));
        let admitted = slot.state.admit(&policy, stamp, cost);
        if admitted.is_some() && cost > 0 {
            self.footprint.charged((&slot.state, &policy), &mut slot.lifetime, (now, stamp), cost);
        }
        let decision = self.wants_decisions.then(|| slot.state.report(&policy, stamp, cost, admitted));
        Verdict { admitted, decision, by_policy: false }
    }

    fn decide_synced(&mut self, flight: Flight, now: Micros) -> Verdict {
        let (Request { key, cost, .. }, gateway) =
            (self.request(flight), self.gateways[usize::from(flight.gateway)]);
        let (policy, stamp, node) = (self.policy, gateway.clock(now), gateway.node);
        self.synced[key as usize].catch_up(&policy, now);
        let mut admitted = (cost == 0).then_some(0);
        if cost > 0 && self.synced[key as usize].view(node).allows(&policy, stamp, cost) {
            let known_at = self.next_exchange(node, key, now);
            let synced = &mut self.synced[key as usize];
            admitted = Some(synced.charge(&policy, Charge { node, stamp, cost, known_at }));
            let mut lifetime = synced.lifetime;
            self.footprint.charged((synced.view(node), &policy), &mut lifetime, (now, stamp), cost);
            synced.lifetime = lifetime;
        }
        let decision = self
            .wants_decisions
            .then(|| self.synced[key as usize].view(node).report(&policy, stamp, cost, admitted));
        Verdict { admitted, decision, by_policy: false }
    }

    /// When the other nodes will know of a charge made now. A node sends a shard one batch an exchange.
    fn next_exchange(&mut self, node: u32, key: KeyId, now: Micros) -> Micros {
        let (start, interval) =
            (self.columns.times[0], self.fleet.sync_interval.map_or(SECOND, |interval| interval.0));
        let tick_from = |time: Micros| start + (time - start).next_multiple_of(interval);
        let mut tick = tick_from(now + 1);
        while let Some(outage) = self.shards.outage(key, tick).filter(|outage| outage.slow.is_none()) {
            tick = tick_from(self.shards.stretch(outage).end);
        }
        if self.last_exchange.insert((node, self.shards.of(key)), tick) != Some(tick) {
            self.shards.count_call(key);
        }
        let slowness = self.shards.outage(key, tick).and_then(|outage| outage.slow).unwrap_or_default();
        tick + self.slowest_round_trip + slowness.0
    }

    /// The gateway has its answer at `now`, and tells the client.
    fn conclude(
        &mut self,
        flight: Flight,
        now: Micros,
        Verdict { admitted, decision, by_policy }: Verdict,
    ) -> Result<()> {
        let (request, accepted, figures) = (self.request(flight), admitted.is_some(), &mut self.figures);
        figures.added_latency.record(now - flight.arrived);
        figures.policy_accepted += u64::from(by_policy && accepted);
        figures.policy_rejected += u64::from(by_policy && !accepted);
        figures.reached_application += u64::from(accepted || self.fleet.placement == Placement::InProcess);
        if let Some(observe) = &mut self.observer.attempts {
            let (request, number) = (Request { time: flight.arrived, ..request }, flight.number);
            observe(Attempt {
                request,
                number,
                gateway: flight.gateway.into(),
                decision,
                accepted,
                by_policy,
            })?;
        }
        let served = admitted.map(|queued| Served::after(now, queued));
        self.outcomes[flight.row as usize] = Outcome::new(flight.arrived, served);
        match (served, &self.fleet.retry) {
            (Some(served), _) => figures.time_to_success.record(served.at - request.time),
            (None, None) => {}
            (None, Some(retry)) => {
                let advice = decision.map_or(Advice::None, |refusal| {
                    refusal.retry_after_us.map_or(Advice::Never, Advice::Wait)
                });
                let wait = retry.wait(flight.number, flight.waited, advice, &mut self.jitter);
                if let Some(waited) = wait.filter(|wait| now + wait <= MAX_TIME) {
                    let next = Flight { number: flight.number + 1, arrived: now + waited, waited, ..flight };
                    self.queue.schedule(next.arrived, Step::Arrive, next);
                }
            }
        }
        Ok(())
    }
}
