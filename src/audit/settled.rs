//! What a rule that settles held, against what its requests really used.

use crate::model::{Micros, Quota};

/// How many instants the chart of one key shows, and the most windows that they span.
const SAMPLES: u64 = 480;
const MOST_WINDOWS: u64 = 8;

/// One request under a rule that settles.
#[derive(Clone, Copy)]
pub struct SettledRequest {
    pub arrived: Micros,
    pub reserved: u64,
    pub final_cost: u64,
    pub fate: SettledFate,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SettledFate {
    Served { at: Micros, until: Micros },
    RefusedByTheRule,
    RefusedOtherwise,
}

#[derive(Clone, Default)]
pub struct SettledAudit {
    /// What the accepted requests reserved, and what they cost in the end.
    pub reserved: u64,
    pub used: u64,
    /// What they reserved and never used, and what they used beyond their reservations.
    pub unused: u64,
    pub charged_late: u64,
    /// What the refused requests would have cost, whichever rule refused them.
    pub refused_cost: u64,
    /// The rule's refusals for which the final costs of the last window left room.
    pub refused_with_room: u64,
    /// For a bucket, the most by which the cost that it knew of on arrival and accepted in any
    /// stretch was above its burst and its refill. Only a late refund can cause that.
    pub most_beyond_the_bucket: u64,
    /// The key with the worst window, up close. Only a full audit has this.
    pub close_up: Option<HeldAndUsed>,
}

/// For each instant, the requests that one key was served in the window before it.
#[derive(Clone)]
pub struct HeldAndUsed {
    pub start: Micros,
    pub step: Micros,
    /// The reservations of those still in flight, and the final costs of those that have ended.
    pub held: Vec<u64>,
    /// The final costs of them all.
    pub used: Vec<u64>,
}

impl SettledAudit {
    /// Adds one key's requests, which are in the order of their arrival.
    pub fn add_key(&mut self, requests: &[SettledRequest], quota: &Quota) {
        let (mut oldest, mut in_the_window) = (0, 0);
        for request in requests {
            let SettledRequest {
                arrived,
                reserved,
                final_cost,
                fate,
            } = *request;
            if let SettledFate::Served { .. } = fate {
                in_the_window += final_cost;
                self.reserved += reserved;
                self.used += final_cost;
                self.unused += reserved.saturating_sub(final_cost);
                self.charged_late += final_cost.saturating_sub(reserved);
                continue;
            }
            self.refused_cost += final_cost;
            while requests[oldest].arrived + quota.window <= arrived {
                if let SettledFate::Served { .. } = requests[oldest].fate {
                    in_the_window -= requests[oldest].final_cost;
                }
                oldest += 1;
            }
            // A key that has used its whole limit has no room, even for a request that is free.
            let has_room = in_the_window + final_cost.max(1) <= quota.limit;
            self.refused_with_room += u64::from(has_room && fate == SettledFate::RefusedByTheRule);
        }
    }

    /// Holds one key's requests against a bucket that gives nothing back.
    pub fn add_key_of_a_bucket(&mut self, requests: &[SettledRequest], quota: &Quota) {
        // The level counts in parts of 1/W, so that each microsecond drains a whole number of them.
        let window = u128::from(quota.window);
        let (mut level, mut highest, mut last) = (0u128, 0, Micros::ZERO);
        for request in requests
            .iter()
            .filter(|request| matches!(request.fate, SettledFate::Served { .. }))
        {
            let drained = u128::from(request.arrived - last) * u128::from(quota.limit);
            let foreseen = request.reserved.min(request.final_cost);
            level = level.saturating_sub(drained) + u128::from(foreseen) * window;
            highest = highest.max(level);
            last = request.arrived;
        }
        let beyond = ((highest / window) as u64).saturating_sub(quota.burst);
        self.most_beyond_the_bucket = self.most_beyond_the_bucket.max(beyond);
    }

    /// Adds the other's figures. The close-up is left to the caller, who knows the worst key.
    pub fn merge(&mut self, other: &Self) {
        self.reserved += other.reserved;
        self.used += other.used;
        self.unused += other.unused;
        self.charged_late += other.charged_late;
        self.refused_cost += other.refused_cost;
        self.refused_with_room += other.refused_with_room;
        self.most_beyond_the_bucket = self
            .most_beyond_the_bucket
            .max(other.most_beyond_the_bucket);
    }
}

impl HeldAndUsed {
    /// Samples one key's requests around its worst window, which starts at `worst`.
    pub fn of(requests: &[SettledRequest], window: Micros, worst: Micros) -> Self {
        let first = requests[0].arrived;
        let last = requests[requests.len() - 1].arrived + window;
        let span = (last - first).min(MOST_WINDOWS * window);
        let start = (worst + window)
            .saturating_sub(span / 2)
            .clamp(first, last - span);
        let step = span.part_rounded_up(SAMPLES);
        // Each list holds the change since the instant before, until they are summed below.
        let [mut held, mut used] = [(); 2].map(|()| vec![0u64; SAMPLES as usize + 2]);
        let add = |changes: &mut [u64], from: Micros, until: Micros, amount: u64| {
            let [from, until] = [from, until].map(|time| {
                time.saturating_sub(start)
                    .0
                    .div_ceil(step.0)
                    .min(SAMPLES + 1) as usize
            });
            changes[from] = changes[from].wrapping_add(amount);
            changes[until] = changes[until].wrapping_sub(amount);
        };
        for request in requests {
            if let SettledFate::Served { at, until } = request.fate {
                let (settled, forgotten) = (until.min(at + window), at + window);
                add(&mut held, at, settled, request.reserved);
                add(&mut held, settled, forgotten, request.final_cost);
                add(&mut used, at, forgotten, request.final_cost);
            }
        }
        for changes in [&mut held, &mut used] {
            changes.pop();
            for index in 1..changes.len() {
                changes[index] = changes[index].wrapping_add(changes[index - 1]);
            }
        }
        Self {
            start,
            step,
            held,
            used,
        }
    }
}
