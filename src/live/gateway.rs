//! The parts that all experiments share: a gateway, its thread and its timing.

use std::sync::Barrier;
use std::time::{Duration, Instant};

use crate::algorithm::Algorithm;
use crate::backend::Store;
use crate::model::{Histogram, Micros, Result};
use crate::policy::Rule;
use crate::system::interrupt;

/// How long an experiment's keys last if the process is killed before it can remove them. An
/// experiment is far shorter, so no decision depends on this.
pub const TTL: Micros = crate::model::time::MINUTE.times(30);

/// A store that experiments can be run on.
pub trait Venue: Store {
    /// The processor time that all its servers have used so far, or `None` if one will not say.
    fn processor_time(&self) -> Result<Option<Micros>>;

    /// Names the commands that make a decision, such as "script". With no algorithm, it names the
    /// separate read and write of the naive limiter.
    fn method(&self, algorithm: Option<Algorithm>) -> &'static str;

    /// Opens `gateways` that share fresh state for `clients`, hands them to `work`, and then
    /// removes that state.
    fn with_gateways(
        &self,
        rule: Rule,
        clients: &[Vec<u8>],
        gateways: usize,
        work: &mut dyn FnMut(Vec<&mut dyn Gateway>) -> Result<()>,
    ) -> Result<()>;
}

/// A gateway has its own connections. It knows each client by its place in the list of clients.
pub trait Gateway: Send {
    /// Decides one request of cost 1 atomically, and returns whether it was accepted.
    fn decide(&mut self, client: usize) -> Result<bool>;

    /// Reads a plain count, which is 0 until it is written.
    fn read_count(&mut self, client: usize) -> Result<u64>;

    fn write_count(&mut self, client: usize, count: u64) -> Result<()>;

    fn effort(&self) -> Effort;
}

/// What a gateway's decisions have taken so far.
#[derive(Clone, Copy, Default, serde::Serialize)]
pub struct Effort {
    pub round_trips: u64,
    /// How many times a decision started again because another gateway had written first.
    #[serde(rename = "cas_retries")]
    pub retries: u64,
}

/// What the gateways of a race or of a measurement have seen.
#[derive(Default)]
pub struct Observed {
    pub accepted: u64,
    pub latency: Histogram,
    pub effort: Effort,
}

impl Observed {
    pub fn total(each: Vec<Self>) -> Self {
        let mut total = Self::default();
        for one in each {
            total.accepted += one.accepted;
            total.latency.merge(&one.latency);
            total.effort.round_trips += one.effort.round_trips;
            total.effort.retries += one.effort.retries;
        }
        total
    }
}

/// Runs `work` for each gateway on a thread of its own, all starting together.
pub fn all_at_once<G: Send, T: Send>(
    gateways: Vec<G>,
    work: impl Fn(usize, G) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let start = &Barrier::new(gateways.len());
    let work = &work;
    std::thread::scope(|scope| {
        let spawn = |(index, gateway)| {
            scope.spawn(move || {
                start.wait();
                work(index, gateway)
            })
        };
        let threads: Vec<_> = gateways.into_iter().enumerate().map(spawn).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().expect("no gateway's thread panics"))
            .collect()
    })
}

/// Sleeps in short steps, so that Ctrl-C is noticed quickly.
pub fn sleep_until(when: Instant) -> Result<()> {
    loop {
        interrupt::check()?;
        match when.checked_duration_since(Instant::now()) {
            Some(left) => std::thread::sleep(left.min(Duration::from_millis(50))),
            None => return Ok(()),
        }
    }
}
