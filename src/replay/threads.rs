//! Shares tasks of very uneven sizes among the threads.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

/// Each thread makes one worker, and takes the next task whenever it is free. Returns the workers.
pub fn share_out<Worker: Send>(
    tasks: usize,
    new_worker: impl Fn() -> Worker + Sync,
    work: impl Fn(&mut Worker, usize) + Sync,
) -> Vec<Worker> {
    let next_task = AtomicUsize::new(0);
    let on_one_thread = |_| {
        let mut worker = new_worker();
        let taken = std::iter::repeat_with(|| next_task.fetch_add(1, Relaxed));
        taken
            .take_while(|&task| task < tasks)
            .for_each(|task| work(&mut worker, task));
        worker
    };
    let threads = 0..rayon::current_num_threads().min(tasks);
    threads
        .into_par_iter()
        .with_max_len(1)
        .map(on_one_thread)
        .collect()
}
