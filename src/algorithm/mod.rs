//! The algorithms. Each is a `.rs` file with a `.lua` twin beside it, and one line in the list
//! below.
//!
//! # Symbols
//!
//! | Symbol | Name | Meaning |
//! |---|---|---|
//! | `L` | limit | The cost allowed in each window: the 100 of `100/60s` |
//! | `W` | window | The span of time that the limit is for: the 60 s of `100/60s` |
//! | `B` | burst | The most that a bucket accepts at once. It is `L` unless it is set |
//! | `N` | sub-windows | How many parts `sub-window` cuts a window into. It is 60 unless it is set |
//! | `T` | emission interval | `W / L`, the time between requests that come at exactly the limit |
//!
//! # Words
//!
//! - A *key* names one client. Each key has a *state* of its own, which is all that is remembered of it.
//! - A request's *cost* is how much of the limit it uses. The cost is usually 1.
//! - The *capacity* is the largest cost that can ever be accepted: `B` for the token bucket, the leaky
//!   bucket and GCRA, and `L` for the others.
//! - *Aligned* windows start at the multiples of `W`, as minutes do on a clock.
//! - An algorithm's *worst case* is the most requests of cost 1 that one key can be served in any span of
//!   length `W`, wherever that span starts.
//!
//! Times are whole microseconds, and no decision uses floating point.
//!
//! # Where to start
//!
//! Each algorithm's file gives its idea, its state, an example, its guarantee and its worst case.
//!
//! 1. [`fixed_window`] is the simplest, and [`anchored_window`] moves its edges.
//! 2. [`sliding_log`] is exact. [`sub_window`] and [`sliding_counter`] come near it with less memory.
//! 3. [`token_bucket`] sets the burst apart from the rate. [`leaky_bucket`] makes the burst wait in a queue,
//!    and [`gcra`] gives the token bucket's decisions from one stored time.
//! 4. [`naive_token_bucket`] is wrong on purpose, to show a common bug. It is not in the list.
//! 5. [`native`] lets a gateway bring its own way of counting, as nginx, HAProxy and Traefik do.
//! 6. [`in_flight`] limits no rate, but the requests that are being worked on at once.

mod any_state;
mod limiter;
pub mod reasoning;
mod script;
#[cfg(test)]
mod tests;
mod ticks;

use std::fmt;
use std::str::FromStr;

pub use limiter::{Entry, HasInfo, Info, KeyState, Kind, Limiter, divide, divide_rounding_up};
pub use reasoning::Reasoning;
pub use script::script_tools;

use crate::model::parse::{Words, deserialize_from_text, unknown_word};
use crate::model::{Error, Quota, Result};

pub mod anchored_window;
pub mod fixed_window;
pub mod gcra;
pub mod in_flight;
pub mod leaky_bucket;
pub mod naive_token_bucket;
pub mod native;
pub mod sliding_counter;
pub mod sliding_log;
pub mod sub_window;
pub mod token_bucket;

/// Makes `Algorithm`, `AnyState` and `with_state!` from the list of algorithms.
///
/// A macro cannot write a bare `$` for a macro that it defines, so the caller passes one in as
/// `$dollar`.
macro_rules! register {
    ($dollar:tt $($module:ident::$name:ident,)+) => {
        /// A rate-limiting algorithm. It parses from and prints as its name, such as
        /// `token-bucket`.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Algorithm {
            $(#[doc = concat!("The `", stringify!($module), "` algorithm.")] $name,)+
        }

        impl Algorithm {
            /// Every algorithm, the five classic ones first.
            pub const ALL: &[Self] = &[$(Self::$name),+];
        }

        /// One key's state under whichever algorithm.
        #[derive(Clone, serde::Serialize, serde::Deserialize)]
        pub enum AnyState {
            $($name($module::$name),)+
            Native(native::NativeKey),
            InFlight(in_flight::InFlight),
        }

        impl Algorithm {
            /// The state of a key that has not been seen.
            pub(crate) fn new_state(self) -> AnyState {
                match self {
                    $(Self::$name => AnyState::$name(Default::default()),)+
                }
            }
        }

        /// Runs `body` with `state` as whichever algorithm's state an `AnyState` holds.
        macro_rules! with_inner {
            ($dollar any:expr, $dollar state:ident => $dollar body:expr) => {
                match $dollar any {
                    $(AnyState::$name($dollar state) => $dollar body,)+
                    AnyState::Native($dollar state) => $dollar body,
                    AnyState::InFlight($dollar state) => $dollar body,
                }
            };
        }
        use with_inner;

        impl Words for Algorithm {
            const WORDS: &[&str] = &[$($module::$name::INFO.name),+];
        }

        /// Runs `body` with `State` naming the algorithm's state type, so that a loop over requests
        /// is compiled once for each algorithm and makes no dynamic call.
        macro_rules! with_state {
            ($dollar algorithm:expr, $dollar State:ident => $dollar body:expr) => {
                match $dollar algorithm {
                    $($crate::algorithm::Algorithm::$name => {
                        type $dollar State = $crate::algorithm::$module::$name;
                        $dollar body
                    })+
                }
            };
        }
        pub(crate) use with_state;
    };
}

register! { $
    fixed_window::FixedWindow,
    sliding_log::SlidingLog,
    sliding_counter::SlidingCounter,
    token_bucket::TokenBucket,
    leaky_bucket::LeakyBucket,
    gcra::Gcra,
    sub_window::SubWindow,
    anchored_window::AnchoredWindow,
}

impl Algorithm {
    /// The algorithms that run when the user names none.
    pub(crate) const CLASSIC: &[Self] = Self::ALL.split_at(5).0;

    pub(crate) fn info(self) -> &'static Info {
        with_state!(self, State => &State::INFO)
    }

    pub(crate) fn name(self) -> &'static str {
        self.info().name
    }

    /// The largest cost that can ever be accepted.
    pub(crate) fn capacity(self, quota: &Quota) -> u64 {
        self.info().kind.capacity(quota)
    }

    /// The most that one key can be served in any one window, at unit costs.
    pub(crate) fn bound(self, quota: &Quota) -> u64 {
        (self.info().bound)(quota)
    }

    /// Whether the quota's burst has any effect on this algorithm.
    pub(crate) fn has_burst(self) -> bool {
        self.info().kind != Kind::Window
    }

    /// Whether an accepted request may have to wait before it is served.
    pub(crate) fn queues(self) -> bool {
        self.info().kind == Kind::Queue
    }
}

impl FromStr for Algorithm {
    type Err = Error;
    fn from_str(name: &str) -> Result<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|known| known.name() == name)
            .ok_or_else(|| unknown_word::<Self>(name))
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl serde::Serialize for Algorithm {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

deserialize_from_text!(Algorithm);
