//! Threads take turns to read a block, and parse their blocks side by side. One thread collects the
//! results in file order, so rows, keys and errors are the same on any number of threads.

use std::collections::BTreeMap;
use std::sync::{Mutex, mpsc};

use super::parse::Parsed;
use crate::logs::Destination;
use crate::logs::fields::plan::Plan;
use crate::logs::reading::{EXAMPLES, Reading};
use crate::logs::source::blocks::{Blocks, Next, Origin, TOO_LONG};
use crate::model::{Micros, Result, bad_input, message};

/// Collecting is one thread's work, so more parsers than this only wait.
const MOST_THREADS: usize = 6;
/// How far parsing may run ahead of collecting.
const BLOCKS_IN_FLIGHT: usize = 24;

struct Receiver<'a> {
    plan: &'a Plan,
    origin: Origin,
    lines_before: u64,
    latest: Micros,
    destination: &'a mut Destination,
    reading: &'a mut Reading,
}

pub fn read_rows(
    blocks: &mut Blocks,
    plan: &Plan,
    destination: &mut Destination,
    reading: &mut Reading,
) -> Result<()> {
    const NO_PANIC: &str = "no reader thread panics";
    let mut receiver = Receiver {
        plan,
        origin: blocks.origin.clone(),
        lines_before: blocks.lines_before,
        latest: Micros::ZERO,
        destination,
        reading,
    };
    let supply = Mutex::new((&mut *blocks, 0u64));
    let parse_next = |block: &mut Vec<u8>, mut parsed: Parsed| {
        let (next, turn) = {
            let (blocks, turns) = &mut *supply.lock().expect(NO_PANIC);
            *turns += 1;
            (blocks.next(&plan.layout, block), *turns)
        };
        if let Ok(Next::Block) = next {
            plan.parse(block, &mut parsed);
        }
        (turn, (next, parsed))
    };
    let (give_back, spares) = mpsc::channel();
    (0..BLOCKS_IN_FLIGHT).for_each(|_| give_back.send(Parsed::default()).expect(NO_PANIC));
    let spares = &Mutex::new(spares);
    std::thread::scope(|scope| {
        // The sender moves into this scope so that returning drops it, which ends the other
        // threads.
        let give_back = give_back;
        let (hand_in, results) = mpsc::channel();
        for hand_in in
            std::iter::repeat_n(hand_in, rayon::current_num_threads().min(MOST_THREADS) - 1)
        {
            let mut block = Vec::new();
            let spare = move || spares.lock().expect(NO_PANIC).recv().ok();
            scope.spawn(move || {
                std::iter::from_fn(spare)
                    .all(|spare| hand_in.send(parse_next(&mut block, spare)).is_ok())
            });
        }
        let mut ready = BTreeMap::new();
        let mut block = Vec::new();
        let mut turn = 1;
        loop {
            ready.extend(results.try_iter());
            let Some((next, parsed)) = ready.remove(&turn) else {
                // With nothing to collect, this thread parses too.
                let spare = spares
                    .try_lock()
                    .ok()
                    .and_then(|spares| spares.try_recv().ok());
                ready.extend([spare.map_or_else(
                    || results.recv().expect(NO_PANIC),
                    |spare| parse_next(&mut block, spare),
                )]);
                continue;
            };
            match next? {
                Next::End => return Ok(()),
                Next::TooLong => return Err(bad_input!("{}: {TOO_LONG}", receiver.place(0))),
                Next::Block => receiver.collect(&parsed)?,
            }
            give_back.send(parsed).expect(NO_PANIC);
            turn += 1;
        }
    })?;
    blocks.lines_before = receiver.lines_before;
    Ok(())
}

impl Receiver<'_> {
    fn collect(&mut self, parsed: &Parsed) -> Result<()> {
        if let Some((line, problem)) = &parsed.fatal {
            return Err(bad_input!([problem.clone()]).at(self.place(*line)));
        }
        for (line, problem) in &parsed.skipped_examples {
            if self.reading.skipped_examples.len() < EXAMPLES {
                self.reading.skipped_examples.push(message![
                    self.place(*line),
                    ": ",
                    problem.clone()
                ]);
            }
        }
        if let Some((line, text)) = &parsed.first_other_line {
            let place = self.place(*line);
            self.reading.pass_over(parsed.other_lines, &place, text);
        }
        self.reading.limiting.merge(&parsed.limiting);
        for &time in parsed.batch.clock_readings() {
            self.reading.out_of_order += u64::from(time < self.latest);
            self.latest = self.latest.max(time);
        }
        self.lines_before += parsed.lines;
        self.reading.requests += parsed.batch.len() as u64;
        self.reading.filtered += parsed.filtered;
        self.reading.skipped += parsed.skipped;
        self.reading.status_429 += parsed.status_429;
        self.reading.dash_keys += parsed.dash_keys;
        self.reading.without_duration += parsed.without_duration;
        self.reading.unforwarded += parsed.unforwarded;
        for (join, &unlisted) in self.plan.joins.iter().zip(&parsed.unlisted) {
            let used = self.reading.use_of(&join.table);
            used.requests += parsed.batch.len() as u64 + parsed.filtered;
            used.unlisted += unlisted;
        }
        self.destination
            .append(parsed, self.plan.keeps_filtered_rows)
    }

    fn place(&self, lines_into_block: u64) -> String {
        self.origin.place(self.lines_before + lines_into_block)
    }
}
