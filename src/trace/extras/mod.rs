//! What a trace holds for each request beyond its time, key and cost.
//!
//! A policy may test a request's fields, and take other keys and costs from them. Keeping the
//! fields' text would take too much memory, so the policy says beforehand what it [`Wants`]. While
//! a request is read, the [`Extractor`] boils its fields down to a few numbers, which are stored as
//! [`Extras`]. The trace's [`Legend`] says what those numbers stand for.

mod columns;
mod extractor;
mod field_tests;
mod fields;
mod legend;
mod memo;
mod pending;
mod routed;
mod router;
mod routing;
mod wants;
mod ways;

pub use columns::Extras;
pub(super) use columns::cell;
pub use extractor::Extractor;
pub use fields::{Fields, SomeFields};
pub use legend::{Accounts, Legend, Profile};
pub use pending::PendingExtras;
pub use router::{Doubt, Logged, OwnFormat, Router, WantedRouter, field_names};
pub use routing::{About, write_text};
pub use wants::{KeyRecipe, Mark, WantedField, Wants};
pub use ways::{Guess, Leaning, Way};
