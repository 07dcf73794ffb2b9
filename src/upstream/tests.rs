//! The workers against a server that is stepped a microsecond at a time. `tests/cli/upstream.rs`
//! holds whole runs against queueing theory.

use std::collections::VecDeque;

use rand::RngExt;

use super::*;
use crate::testing::cases;

/// Gives each request's turn by ticking a clock, with no look ahead.
fn stepped(upstream: Upstream, requests: &[(u64, u64)]) -> Vec<Option<Turn>> {
    let mut turns = vec![None; requests.len()];
    let mut busy_until: Vec<u64> = Vec::new();
    let mut queue: VecDeque<usize> = VecDeque::new();
    for now in 0..2000 {
        let mut start_waiting = |queue: &mut VecDeque<usize>| {
            busy_until.retain(|&end| end > now);
            while (busy_until.len() as u64) < upstream.workers {
                let Some(next) = queue.pop_front() else { break };
                let end = now + requests[next].1;
                turns[next] = Some(Turn {
                    start: Micros(now),
                    end: Micros(end),
                });
                if end > now {
                    busy_until.push(end);
                }
            }
        };
        start_waiting(&mut queue);
        for index in (0..requests.len()).filter(|&index| requests[index].0 == now) {
            queue.push_back(index);
            start_waiting(&mut queue);
            queue.truncate(upstream.queue.map_or(usize::MAX, |places| places as usize));
        }
    }
    turns
}

#[test]
fn each_turn_is_that_of_a_server_stepped_through_time() {
    for (case, mut random) in cases(200) {
        let upstream = Upstream {
            workers: random.random_range(1..=3),
            queue: random.random_bool(0.7).then(|| random.random_range(0..=3)),
            timeout: None,
        };
        let mut requests: Vec<(u64, u64)> = (0..60)
            .map(|_| (random.random_range(0..80), random.random_range(0..8)))
            .collect();
        requests.sort_by_key(|&(time, _)| time);
        let mut workers = Workers::new(upstream);
        let take = |&(time, duration): &(u64, u64)| workers.take(Micros(time), Micros(duration));
        let turns: Vec<_> = requests.iter().map(take).collect();
        assert_eq!(turns, stepped(upstream, &requests), "case {case}");
    }
}
