//! What a user would write instead: one algorithm, and no audit.

use std::num::NonZeroU32;
use std::time::Duration;

use governor::clock::FakeRelativeClock;
use governor::{Quota, RateLimiter};

#[derive(serde::Deserialize)]
struct Row {
    time: f64,
    key: String,
}

/// Prints how many requests were accepted.
pub fn governor(trace: &str, limit: &str, seconds: &str) {
    let limit: NonZeroU32 = limit.parse().unwrap();
    let window = Duration::from_secs(seconds.parse().unwrap());
    let quota = Quota::with_period(window / limit.get())
        .unwrap()
        .allow_burst(limit);
    let clock = FakeRelativeClock::default();
    let limiter = RateLimiter::hashmap_with_clock(quota, clock.clone());
    let mut now = 0;
    let mut accepted = 0u64;
    for row in csv::Reader::from_path(trace).unwrap().deserialize() {
        let Row { time, key } = row.unwrap();
        let micros = (time * 1e6).round() as u64;
        clock.advance(Duration::from_micros(micros - now));
        now = micros;
        accepted += u64::from(limiter.check_key(&key).is_ok());
    }
    println!("{accepted}");
}

/// The floor: the `csv` crate reads the file, and nothing is done with it.
pub fn read_only(trace: &str) {
    let mut reader = csv::Reader::from_path(trace).unwrap();
    let mut record = csv::ByteRecord::new();
    let mut rows = 0u64;
    while reader.read_byte_record(&mut record).unwrap() {
        rows += 1;
    }
    println!("{rows}");
}
