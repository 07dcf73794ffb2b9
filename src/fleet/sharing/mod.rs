//! The ways in which gateways can share the limiter's state, which users call the fleet's `store`.
//!
//! Each way is one file, which declares its [`Characteristics`] and implements [`SharedState`].
//! Code outside this folder asks for a characteristic, and never matches on the way.

mod cas;
mod copies;
mod failover;
mod interface;
mod local;
mod own_slots;
mod racy;
mod replicated;
mod shared;
mod split;
mod synced;

pub(super) use self::interface::SharedState;
pub use self::interface::StoreSetting;
use self::interface::{Characteristics, Enforcement};
use crate::model::parse::{Words, word_enum};
use crate::model::text::alternatives;

word_enum! {
    /// Where the limiter's state lives, and how the gateways share it.
    #[derive(Default)]
    pub enum Sharing {
        Local = "local",
        Split = "split",
        #[default]
        Shared = "shared",
        Racy = "racy",
        Synced = "synced",
        Replicated = "replicated",
        CompareAndSwap = "cas",
    }
}

impl Sharing {
    pub(super) fn characteristics(self) -> &'static Characteristics {
        match self {
            Self::Local => &local::LOCAL,
            Self::Split => &split::SPLIT,
            Self::Shared => &shared::SHARED,
            Self::Racy => &racy::RACY,
            Self::Synced => &synced::SYNCED,
            Self::Replicated => &replicated::REPLICATED,
            Self::CompareAndSwap => &cas::CAS,
        }
    }

    /// Whether the gateways share nothing, so that there is no store to reach.
    pub fn counts_alone(self) -> bool {
        self.characteristics().enforcement != Enforcement::Together
    }

    pub fn applies_whole_limit_alone(self) -> bool {
        self.characteristics().enforcement == Enforcement::WholeLimitAlone
    }

    pub fn splits_limit(self) -> bool {
        self.characteristics().enforcement == Enforcement::ShareAlone
    }

    pub fn is_waited_for(self) -> bool {
        self.characteristics().is_waited_for
    }

    pub fn is_exact(self) -> bool {
        self.characteristics().is_exact
    }

    pub fn can_fail(self) -> bool {
        self.characteristics().can_fail
    }

    pub fn takes(self, setting: StoreSetting) -> bool {
        self.characteristics().settings.contains(&setting)
    }

    /// Names the ways that pass the test, for a message, as in "shared or racy".
    pub fn all_that(test: impl Fn(Self) -> bool) -> String {
        alternatives(Self::all().filter(|&way| test(way)))
    }

    pub fn all_that_take(setting: StoreSetting) -> String {
        Self::all_that(|way| way.takes(setting))
    }
}
