//! Cuts requests that end in a wrong answer down to a few that still do.
//!
//! Each try may cost a run of the program, so the steps work on bursts: the identical requests at
//! one instant are one item, however many they are.

use super::request::Request;
use super::trials::Setup;
use crate::model::time::{MICROSECOND, round_step};
use crate::model::{Micros, Result};

/// Returns the index of the first wrong answer to these requests, if there is one.
pub type FindWrong<'a> = dyn FnMut(&[Request]) -> Result<Option<usize>> + 'a;

#[derive(Clone, Copy, PartialEq)]
struct Burst {
    request: Request,
    count: usize,
}

fn bursts_of(requests: &[Request]) -> Vec<Burst> {
    let burst = |same: &[Request]| Burst {
        request: same[0],
        count: same.len(),
    };
    requests
        .chunk_by(|one, other| one == other)
        .map(burst)
        .collect()
}

fn requests_of(bursts: &[Burst]) -> Vec<Request> {
    let repeated = |burst: &Burst| std::iter::repeat_n(burst.request, burst.count);
    bursts.iter().flat_map(repeated).collect()
}

/// The last of `requests` must be the first that is answered wrongly, and so is the last of those
/// that are returned. Times stay multiples of the tick.
pub fn shrink(
    requests: &[Request],
    setup: Setup,
    most_tries: usize,
    find_wrong: &mut FindWrong,
) -> Result<Vec<Request>> {
    let window = setup.quota.window;
    let mut shrinker = Shrinker {
        best: bursts_of(requests),
        tick: setup.tick,
        tries_left: most_tries,
        find_wrong,
    };
    shrinker.rename_keys()?;
    loop {
        let before = shrinker.best.clone();
        shrinker.drop_bursts()?;
        shrinker.move_to(setup.today(), window)?;
        shrinker.join_bursts()?;
        shrinker.thin_bursts()?;
        shrinker.round_times(window)?;
        shrinker.rename_keys()?;
        if shrinker.best == before {
            return Ok(requests_of(&before));
        }
    }
}

struct Shrinker<'a, 'f> {
    best: Vec<Burst>,
    tick: Micros,
    tries_left: usize,
    find_wrong: &'a mut FindWrong<'f>,
}

impl Shrinker<'_, '_> {
    /// Makes the change if some answer is still wrong after it. Returns whether it did.
    fn try_to(&mut self, change: impl FnOnce(&mut Vec<Burst>)) -> Result<bool> {
        let mut bursts = self.best.clone();
        change(&mut bursts);
        let requests = requests_of(&bursts);
        let is_on_a_tick = |request: &Request| request.time.is_multiple_of(self.tick);
        let is_valid = !requests.is_empty()
            && requests.is_sorted_by_key(|request| request.time)
            && requests.iter().all(is_on_a_tick);
        if !is_valid || bursts == self.best || self.tries_left == 0 {
            return Ok(false);
        }
        self.tries_left -= 1;
        let wrong = (self.find_wrong)(&requests)?;
        if let Some(last) = wrong {
            self.best = bursts_of(&requests[..=last]);
        }
        Ok(wrong.is_some())
    }

    /// Names the keys `a`, `b` and so on, in the order in which they come.
    fn rename_keys(&mut self) -> Result<bool> {
        let mut seen = Vec::new();
        self.try_to(|bursts| {
            for Burst { request, .. } in bursts {
                let known = seen.iter().position(|&key| key == request.key);
                if known.is_none() {
                    seen.push(request.key);
                }
                request.key = known.unwrap_or(seen.len() - 1);
            }
        })
    }

    /// Leaves out runs of bursts, the longest runs first.
    fn drop_bursts(&mut self) -> Result<()> {
        let mut length = self.best.len() / 2;
        while length > 0 {
            let mut start = 0;
            while start + length < self.best.len() {
                if !self.try_to(|bursts| drop(bursts.drain(start..start + length)))? {
                    start += length;
                }
            }
            length /= 2;
        }
        Ok(())
    }

    /// Moves everything so that it starts at `origin`, or else in the window that starts there.
    fn move_to(&mut self, origin: Micros, window: Micros) -> Result<()> {
        let first = self.best[0].request.time;
        for start in [origin, origin + first % window] {
            let shifted = |bursts: &mut Vec<Burst>| {
                let times = bursts.iter_mut().map(|burst| &mut burst.request.time);
                times.for_each(|time| *time = start + (*time - first));
            };
            if start == first || self.try_to(shifted)? {
                break;
            }
        }
        Ok(())
    }

    /// Moves runs of bursts back to the instant of the burst before them, the longest runs first.
    fn join_bursts(&mut self) -> Result<()> {
        let mut length = self.best.len() - 1;
        while length > 0 {
            let mut start = 0;
            while start + length < self.best.len() {
                let time = self.best[start].request.time;
                let joined = |bursts: &mut Vec<Burst>| {
                    let run = &mut bursts[start..=start + length];
                    run.iter_mut().for_each(|burst| burst.request.time = time);
                };
                if !self.try_to(joined)? {
                    start += length;
                }
            }
            length /= 2;
        }
        Ok(())
    }

    /// Makes each burst as small as it can be. One that cannot spare a single request is left.
    fn thin_bursts(&mut self) -> Result<()> {
        let mut index = 0;
        while index < self.best.len() {
            let mut cut = 1;
            while cut > 0 && index < self.best.len() {
                let has_room = cut < self.best[index].count;
                let is_cut = has_room && self.try_to(|bursts| bursts[index].count -= cut)?;
                cut = if is_cut { 2 * cut } else { cut / 2 };
            }
            index += 1;
        }
        Ok(())
    }

    /// Moves each instant back to the roundest time that will do.
    fn round_times(&mut self, window: Micros) -> Result<()> {
        let mut index = 0;
        while index < self.best.len() {
            let time = self.best[index].request.time;
            let steps = [10, 100, 1000].map(|parts| round_step(window / parts).max(MICROSECOND));
            for step in [window].into_iter().chain(steps) {
                let rounded = |bursts: &mut Vec<Burst>| {
                    let times = bursts.iter_mut().map(|burst| &mut burst.request.time);
                    let same = times.filter(|other| **other == time);
                    same.for_each(|other| *other = time - time % step);
                };
                if time.is_multiple_of(step) || self.try_to(rounded)? {
                    break;
                }
            }
            index += 1;
        }
        Ok(())
    }
}
