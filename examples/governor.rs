//! Puts the `governor` crate behind the protocol of `ratesim verify`, as you would any library.
//!
//!     cargo build --example governor
//!     ratesim verify --limit 10/1s --weighted --command target/debug/examples/governor

use std::error::Error;
use std::io::{self, BufWriter, Write};
use std::time::Duration;

use governor::clock::{Clock, FakeRelativeClock};
use governor::{Quota, RateLimiter};

fn setting(name: &str) -> Result<u64, Box<dyn Error>> {
    Ok(std::env::var(name)?.parse()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let window = Duration::from_micros(setting("RATESIM_WINDOW_US")?);
    let interval = window / setting("RATESIM_LIMIT")?.try_into()?;
    let quota = Quota::with_period(interval)
        .ok_or("the limit is over one a nanosecond")?
        .allow_burst(u32::try_from(setting("RATESIM_BURST")?)?.try_into()?);
    // The library must read the requests' times, so it gets a clock that we move.
    let clock = FakeRelativeClock::default();
    let limiter = RateLimiter::hashmap_with_clock(quota, clock.clone());
    let mut elapsed = Duration::ZERO;

    let mut output = BufWriter::new(io::stdout());
    for line in io::stdin().lines() {
        let line = line?;
        let words: Vec<&str> = line.split(' ').collect();
        let now = Duration::from_micros(words[0].parse()?);
        clock.advance(now - elapsed);
        elapsed = now;
        match limiter.check_key_n(&words[1].to_owned(), words[2].parse()?) {
            Ok(Ok(())) => writeln!(output, "1")?,
            Ok(Err(refusal)) => {
                let wait = refusal.wait_time_from(clock.now());
                writeln!(output, "0 {}", wait.as_nanos().div_ceil(1000))?;
            }
            Err(_never_fits) => writeln!(output, "0")?,
        }
    }
    Ok(output.flush()?)
}
