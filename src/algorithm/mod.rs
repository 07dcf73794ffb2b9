//! The algorithms. Each is a `.rs` file with a `.lua` twin beside it, and one line in the list below.

mod any_state;
mod limiter;
mod rate_limiter;
mod reasoning;
mod script;
#[cfg(test)]
mod tests;

use std::fmt;
use std::str::FromStr;

pub use limiter::{Entry, HasInfo, Info, KeyState, Kind, Limiter};
pub use rate_limiter::RateLimiter;
pub use reasoning::Reasoning;

use crate::model::parse::{Words, deserialize_from_text, unknown_word};
use crate::model::{Error, Policy, Result};

pub mod anchored_window;
pub mod fixed_window;
pub mod gcra;
pub mod leaky_bucket;
pub mod sliding_counter;
pub mod sliding_log;
pub mod sub_window;
pub mod token_bucket;

/// Makes the enum and `with_state!` from the list. `$d` is a dollar sign for the inner macro.
macro_rules! register {
    ($d:tt $($module:ident::$name:ident,)+) => {
        /// A rate-limiting algorithm. It parses from and prints as its name, such as `token-bucket`.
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
        #[derive(Clone)]
        pub enum AnyState {
            $($name($module::$name),)+
        }

        impl Algorithm {
            /// The state of a key that has not been seen.
            pub(crate) fn new_state(self) -> AnyState {
                match self {
                    $(Self::$name => AnyState::$name(Default::default()),)+
                }
            }
        }

        impl AnyState {
            fn inner(&self) -> &dyn Limiter {
                match self {
                    $(Self::$name(state) => state,)+
                }
            }

            fn inner_mut(&mut self) -> &mut dyn Limiter {
                match self {
                    $(Self::$name(state) => state,)+
                }
            }
        }

        impl Words for Algorithm {
            const WORDS: &[&str] = &[$($module::$name::INFO.name),+];
        }

        /// Runs `body` with `State` naming the algorithm's state type, so that a loop over requests is
        /// compiled once for each algorithm and makes no dynamic call.
        macro_rules! with_state {
            ($d algorithm:expr, $d State:ident => $d body:expr) => {
                match $d algorithm {
                    $($crate::algorithm::Algorithm::$name => {
                        type $d State = $crate::algorithm::$module::$name;
                        $d body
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
    /// What runs when none is named.
    pub(crate) const CLASSIC: &[Self] = Self::ALL.split_at(5).0;

    pub(crate) fn info(self) -> &'static Info {
        with_state!(self, State => &State::INFO)
    }

    pub(crate) fn name(self) -> &'static str {
        self.info().name
    }

    pub(crate) fn capacity(self, policy: &Policy) -> u64 {
        self.info().kind.capacity(policy)
    }

    /// The most that one key can be served in any one window, at unit costs.
    pub(crate) fn bound(self, policy: &Policy) -> u64 {
        (self.info().bound)(policy)
    }

    pub(crate) fn has_burst(self) -> bool {
        self.info().kind != Kind::Window
    }

    pub(crate) fn queues(self) -> bool {
        self.info().kind == Kind::Queue
    }
}

impl FromStr for Algorithm {
    type Err = Error;
    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|known| known.name() == name).ok_or_else(|| unknown_word::<Self>(name))
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl serde::Serialize for Algorithm {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.name())
    }
}

deserialize_from_text!(Algorithm);
