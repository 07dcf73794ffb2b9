//! The event loop. Requests are read from the trace as their time comes; the queue holds only what
//! is in flight.

mod at_client;
mod at_end;
mod at_gateway;
mod at_upstream;
mod balancer;
mod limits;

use self::at_upstream::Behind;
use self::balancer::Balancer;
use super::config::{Fleet, Retry};
use super::events::{EventKind, Flight};
use super::figures::{FleetFigures, Resharded};
use super::sharing::{SharedState, Sharing};
use super::world::World;
use crate::audit::{Grid, Instants};
use crate::backend::Call;
use crate::model::random::{Random, stream};
use crate::model::{Micros, Progress, Result, Silent};
use crate::policy::{RuleSet, Ruling, Selector};
use crate::replay::{MemoryPeak, Outcome};
use crate::trace::{Budget, Request, Workload};
use crate::upstream::{Upstream, UpstreamFigures};

/// The memory that two simulations running at once need for each request, besides the trace's own.
pub const BYTES_PER_REQUEST: u64 = 112;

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
/// out, so they are worked out only if a receiver is present.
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
    limits::check(run, &selector)?;
    let instants = Instants::new(&run.workload.instants);
    // The cost of moving keys is measured against a run in which each key takes its state along.
    let mut accepted_if_carried = None;
    if run.fleet.leaves_state_behind() {
        let mut carried = Simulation::new(run, &selector, &instants, Observer::default())?;
        carried.world.leaves_state_behind = false;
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

struct Simulation<'a, 'o> {
    world: World<'a>,
    balancer: Balancer,
    state: Box<dyn SharedState<'a> + 'a>,
    /// The accounts that gateways use when the store gives no answer, if `on_failure` has any.
    fallback: Option<Box<dyn SharedState<'a> + 'a>>,
    has_a_limiter: bool,
    behind: Option<Behind>,
    jitter: Random,
    budget: Budget,
    observer: Observer<'o>,
    outcomes: Vec<Outcome>,
    sent_again: Vec<(u32, Outcome)>,
    figures: FleetFigures,
}

impl<'a, 'o> Simulation<'a, 'o> {
    fn new(
        run: FleetRun<'a>,
        selector: &'a Selector<'a>,
        instants: &'a Instants,
        observer: Observer<'o>,
    ) -> Result<Self> {
        let fleet = run.fleet;
        let mut world = World::new(fleet, run.workload, selector, instants)?;
        world.footprint.learns_ends_later = run.upstream.is_some();
        world.question.wants_ruling = observer.attempts.is_some()
            || observer.store_calls.is_some()
            || fleet.retry.as_ref().is_some_and(Retry::reads_advice);
        let start = |sharing: Sharing| (sharing.characteristics().start)(&world);
        Ok(Self {
            balancer: Balancer::new(&world, run.seed),
            state: start(fleet.store),
            fallback: fleet.fallback().map(start),
            has_a_limiter: true,
            behind: run.upstream.map(|upstream| Behind::new(upstream, run.grid)),
            jitter: stream(run.seed, "jitter", 0),
            budget: run.workload.budget,
            observer,
            outcomes: vec![Outcome::of(Micros::ZERO, Ok(Micros::ZERO)); world.columns.len()],
            sent_again: Vec::new(),
            figures: FleetFigures::new(run.grid),
            world,
        })
    }

    fn run(mut self, progress: &dyn Progress) -> Result<Simulated> {
        const REPORTED_EVERY: usize = 1 << 16;
        let times = &self.world.columns.times;
        let mut watch = self
            .budget
            .watch("the gateways' accounts", times.len() as u64);
        for (row, &time) in times.iter().enumerate() {
            watch.count_request(self.world.selector.rule_ids().len())?;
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
                settlement: None,
            })?;
            if (row + 1) % REPORTED_EVERY == 0 {
                progress.advance(REPORTED_EVERY as u64);
            }
        }
        self.run_until(Micros::MAX)?;
        Ok(self.finish())
    }

    fn run_until(&mut self, end: Micros) -> Result<()> {
        while let Some(event) = self.world.queue.next_until(end) {
            match event.kind {
                EventKind::Write => self.land_write(event)?,
                EventKind::ReachUpstream => self.reach_upstream(event)?,
                EventKind::ReachStore => self.reach_store(event.flight, event.time)?,
                EventKind::GiveUpOnStore => self.fall_back(event.flight, event.time)?,
                EventKind::End => self.settle(event.flight),
                EventKind::Arrive => self.arrive(event.flight)?,
            }
        }
        Ok(())
    }

    fn finish(self) -> Simulated {
        let World {
            fleet,
            shards,
            mut footprint,
            ..
        } = self.world;
        let mut figures = self.figures;
        for state in self.fallback.iter().chain([&self.state]) {
            state.finish(&mut footprint, &mut figures);
        }
        let stretches = fleet.outages.iter().map(|outage| shards.stretch(outage));
        figures.outages = stretches
            .map(|stretch| (stretch.start, stretch.end))
            .collect();
        figures.resharded = fleet.reshards.last().map(|last| Resharded {
            times: shards.changes(),
            shards_at_end: last.shards as u64,
            keys: shards.load.iter().map(|shard| shard.keys).sum(),
            keys_moved: shards.keys_moved,
            extra_accepted: 0,
        });
        figures.store_calls = shards.load.iter().map(|shard| shard.calls).sum();
        if !fleet.store.counts_alone() {
            figures.shards = shards.load;
        }
        Simulated {
            outcomes: self.outcomes,
            figures,
            memory: footprint.peak(),
            upstream: self.behind.map(|behind| behind.tally.finish()),
            sent_again: self.sent_again,
        }
    }
}
