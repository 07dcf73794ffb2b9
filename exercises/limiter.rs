//! An exercise: write a rate limiter. Fill in `Limiter::allow`, and test it with
//!
//!     rustc limiter.rs && ratesim verify --limit 10/1s --command ./limiter
//!
//! Add --algorithm to name the one that you are aiming at, and --weighted to get costs above 1.

// Your limiter need not use every setting.
#![allow(dead_code, unused_variables)]

use std::error::Error;
use std::io::{self, BufWriter, Write};

/// A key may spend `limit` in each `window_us` microseconds. A bucket holds `burst`.
struct Limiter {
    limit: u64,
    window_us: u64,
    burst: u64,
    // Keep what you remember of each key here.
}

impl Limiter {
    /// Decides one request. Use `now_us` and no real clock. It never goes back.
    fn allow(&mut self, now_us: u64, key: &str, cost: u64) -> bool {
        true
    }
}

fn setting(name: &str) -> Result<u64, Box<dyn Error>> {
    Ok(std::env::var(name)?.parse()?)
}

/// Prints one answer for each request. Print notes of your own with `eprintln!`.
fn main() -> Result<(), Box<dyn Error>> {
    let mut limiter = Limiter {
        limit: setting("RATESIM_LIMIT")?,
        window_us: setting("RATESIM_WINDOW_US")?,
        burst: setting("RATESIM_BURST")?,
    };
    let mut output = BufWriter::new(io::stdout());
    for line in io::stdin().lines() {
        let line = line?;
        let words: Vec<&str> = line.split(' ').collect();
        let is_accepted = limiter.allow(words[0].parse()?, words[1], words[2].parse()?);
        writeln!(output, "{}", u8::from(is_accepted))?;
    }
    Ok(output.flush()?)
}
