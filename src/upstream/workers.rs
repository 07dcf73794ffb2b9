//! First come, first served. No later request can overtake, so a request's fate is known as soon as
//! it arrives.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::Upstream;
use crate::model::Micros;

/// When a request's work starts and ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Turn {
    pub start: Micros,
    pub end: Micros,
}

pub struct Workers {
    upstream: Upstream,
    /// For each worker that has work, the time at which it will have finished all of that work.
    free_at: BinaryHeap<Reverse<Micros>>,
    /// When each waiting request will start, earliest first.
    waiting: VecDeque<Micros>,
}

impl Workers {
    pub fn new(upstream: Upstream) -> Self {
        Self {
            upstream,
            free_at: BinaryHeap::new(),
            waiting: VecDeque::new(),
        }
    }

    /// Takes a request that comes at `now`, which must not be earlier than the previous request.
    /// Returns `None` if the request is dropped.
    pub fn take(&mut self, now: Micros, duration: Micros) -> Option<Turn> {
        while self.waiting.pop_front_if(|start| *start <= now).is_some() {}
        while self
            .free_at
            .peek()
            .is_some_and(|&Reverse(free)| free <= now)
        {
            self.free_at.pop();
        }
        let mut start = now;
        if self.free_at.len() as u64 == self.upstream.workers {
            if self.upstream.queue == Some(self.waiting.len() as u64) {
                return None;
            }
            Reverse(start) = self.free_at.pop()?;
            self.waiting.push_back(start);
        }
        let end = start + duration;
        self.free_at.push(Reverse(end));
        Some(Turn { start, end })
    }
}
