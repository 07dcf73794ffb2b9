//! Threads take turns to read a block, parse their blocks side by side, and take turns again to hand the
//! requests over. Rows, keys and errors so come in file order on any number of threads.

use std::sync::{Condvar, Mutex};

use super::blocks::{Blocks, Next, TOO_LONG};
use super::plan::Plan;
use super::rows::Parsed;
use super::{EXAMPLES, Reading};
use crate::model::{Error, Result, bad_input};
use crate::trace::Collector;

/// Handing over is one thread's work, so more parsers than this only wait.
const MOST_THREADS: usize = 6;

struct Receiver<'a> {
    turn: u64,
    name: String,
    lines_before: u64,
    latest: u64,
    collector: &'a mut Collector,
    reading: &'a mut Reading,
    error: Option<Error>,
}

pub fn read_rows(
    blocks: &mut Blocks,
    plan: &Plan,
    collector: &mut Collector,
    reading: &mut Reading,
) -> Result<()> {
    const POISONED: &str = "no reader thread panics";
    let (name, lines_before) = (blocks.name.clone(), blocks.lines_before);
    let receiver =
        Mutex::new(Receiver { turn: 0, name, lines_before, latest: 0, collector, reading, error: None });
    let (supply, turn_changed) = (Mutex::new((&mut *blocks, 0u64)), Condvar::new());
    let work = || {
        let (mut block, mut parsed) = (Vec::new(), Parsed::default());
        loop {
            let (next, turn) = {
                let (blocks, turns) = &mut *supply.lock().expect(POISONED);
                *turns += 1;
                (blocks.next(&plan.layout, &mut block), *turns - 1)
            };
            if let Ok(Next::Block) = next {
                plan.parse(&block, &mut parsed);
            }
            let waiting = receiver.lock().expect(POISONED);
            let mut receiver =
                turn_changed.wait_while(waiting, |receiver| receiver.turn != turn).expect(POISONED);
            let goes_on = receiver.receive(next, &parsed);
            turn_changed.notify_all();
            if !goes_on {
                return;
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..rayon::current_num_threads().min(MOST_THREADS) {
            scope.spawn(work);
        }
        work();
    });
    let receiver = receiver.into_inner().expect(POISONED);
    blocks.lines_before = receiver.lines_before;
    receiver.error.map_or(Ok(()), Err)
}

impl Receiver<'_> {
    /// Returns whether there may be more to read.
    fn receive(&mut self, next: Result<Next>, parsed: &Parsed) -> bool {
        self.turn += 1;
        if self.error.is_some() {
            return false;
        }
        self.error = match next {
            Ok(Next::End) => return false,
            Ok(Next::Block) => self.collect(parsed).err(),
            Ok(Next::TooLong) => Some(bad_input!("{}: {TOO_LONG}", self.place(0))),
            Err(error) => Some(error),
        };
        self.error.is_none()
    }

    fn collect(&mut self, parsed: &Parsed) -> Result<()> {
        if let Some((line, problem)) = &parsed.fatal {
            return Err(bad_input!("{}: {problem}", self.place(*line)));
        }
        for (line, problem) in &parsed.skipped_examples {
            if self.reading.skipped_examples.len() < EXAMPLES {
                self.reading.skipped_examples.push(format!("{}: {problem}", self.place(*line)));
            }
        }
        for &time in &parsed.batch.times {
            self.reading.out_of_order += u64::from(time < self.latest);
            self.latest = self.latest.max(time);
        }
        self.lines_before += parsed.lines;
        self.reading.requests += parsed.batch.len() as u64;
        self.reading.filtered += parsed.filtered;
        self.reading.skipped += parsed.skipped;
        self.reading.status_429 += parsed.status_429;
        self.reading.dash_keys += parsed.dash_keys;
        self.collector.append(&parsed.batch)
    }

    fn place(&self, lines_into_block: u64) -> String {
        format!("{}:{}", self.name, self.lines_before + lines_into_block + 1)
    }
}
