//! Puts a column in the order of its rows' keys.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use super::KeyId;

/// A number that several threads can write into one vector.
pub trait Word: Copy + Send {
    type Shared: Default + Send + Sync;
    fn store(self, place: &Self::Shared);
    fn of(shared: Self::Shared) -> Self;
}

macro_rules! words {
    ($($word:ty: $shared:ty),+) => {$(
        impl Word for $word {
            type Shared = $shared;

            #[inline(always)]
            fn store(self, place: &$shared) {
                place.store(self, Relaxed);
            }

            fn of(shared: $shared) -> Self {
                shared.into_inner()
            }
        }
    )+};
}
words!(u32: AtomicU32, u64: AtomicU64);

/// A stable counting sort in which each thread places one stretch of the rows.
pub struct CountingSort<'a> {
    keys: &'a [KeyId],
    stretch: usize,
    /// For each stretch and key, the index in the output of that key's first row in the stretch.
    firsts: Vec<Vec<u32>>,
    pub starts: Vec<u32>,
}

impl<'a> CountingSort<'a> {
    pub fn by_key(keys: &'a [KeyId], key_count: usize) -> Self {
        // Each stretch needs a count for every key, so the more keys there are, the fewer stretches
        // are used.
        let stretches = rayon::current_num_threads()
            .min(keys.len() / (2 * key_count + 1))
            .max(1);
        let stretch = keys.len().div_ceil(stretches).max(1);
        let count = |keys: &[KeyId]| {
            let mut counts = vec![0u32; key_count];
            keys.iter().for_each(|&key| counts[key as usize] += 1);
            counts
        };
        let mut firsts: Vec<Vec<u32>> = keys.par_chunks(stretch).map(count).collect();
        let mut starts = vec![0];
        let mut next = 0;
        for key in 0..key_count {
            for counts in &mut firsts {
                next += std::mem::replace(&mut counts[key], next);
            }
            starts.push(next);
        }
        Self {
            keys,
            stretch,
            firsts,
            starts,
        }
    }

    pub fn arrange<T: Word>(&self, value: impl Fn(usize) -> T + Sync) -> Vec<T> {
        const BATCH: usize = 512;
        // The threads write to interleaved places in one vector. Relaxed atomics allow that safely,
        // and compile to plain stores.
        let arranged: Vec<T::Shared> = (0..self.keys.len())
            .into_par_iter()
            .map(|_| T::Shared::default())
            .collect();
        self.keys
            .par_chunks(self.stretch)
            .zip(&self.firsts)
            .enumerate()
            .for_each(|(index, (keys, firsts))| {
                let mut next = firsts.clone();
                // A batch's places are found before any is written to, so that the cache misses
                // overlap.
                let mut places = [0; BATCH];
                for (first_row, keys) in (index * self.stretch..)
                    .step_by(BATCH)
                    .zip(keys.chunks(BATCH))
                {
                    for (place, &key) in places.iter_mut().zip(keys) {
                        *place = next[key as usize];
                        next[key as usize] += 1;
                    }
                    for (row, &place) in (first_row..).zip(&places[..keys.len()]) {
                        value(row).store(&arranged[place as usize]);
                    }
                }
            });
        arranged.into_iter().map(T::of).collect()
    }
}
