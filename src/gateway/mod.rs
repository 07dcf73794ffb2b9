//! The servers that can enforce a policy. Each is a folder that implements [`Gateway`], and its
//! name in this file. `writing/` has what their writers share.

mod deployment;
mod feature;
pub mod haproxy;
mod interface;
pub mod nginx;
mod reading;
mod redis;
mod traefik;
mod unread;
pub mod writing;

use std::ops::Deref;
use std::str::FromStr;

pub use self::deployment::{Deployment, Patched};
pub use self::feature::Feature;
pub use self::interface::Gateway;
pub use self::reading::{Configuration, ConfigurationOptions};
use self::unread::Unread;
use crate::model::parse::{Words, unknown_word};
use crate::model::{Error, Result};
use crate::policy::Policy;

/// Lists the gateways. Each module has a `NAME` and a `GATEWAY`.
macro_rules! register {
    ($($module:ident,)+) => {
        const ALL: &[Platform] = &[$(Platform { name: $module::NAME, gateway: $module::GATEWAY }),+];

        impl Words for Platform {
            const WORDS: &[&str] = &[$($module::NAME),+];
        }
    };
}

register! {
    nginx,
    haproxy,
    traefik,
    redis,
}

/// A gateway, as `--for` names it.
#[derive(Clone, Copy)]
pub struct Platform {
    pub name: &'static str,
    gateway: &'static dyn Gateway,
}

impl Platform {
    /// The one that can express any limit on a rate, and so is offered where others cannot.
    pub const MOST_ABLE: Self = Self {
        name: redis::NAME,
        gateway: redis::GATEWAY,
    };

    pub fn all() -> impl Iterator<Item = Self> {
        ALL.iter().copied()
    }
}

impl Deref for Platform {
    type Target = dyn Gateway;

    fn deref(&self) -> &Self::Target {
        self.gateway
    }
}

impl FromStr for Platform {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::all()
            .find(|platform| platform.name == name)
            .ok_or_else(|| unknown_word::<Self>(name))
    }
}

/// Reads a file as the configuration of whichever gateway takes it for its own.
pub fn read(configuration: &Configuration) -> Option<Result<Policy>> {
    ALL.iter().find_map(|platform| platform.read(configuration))
}

/// Reads a file as a configuration to patch, if some gateway can write patches for it.
pub fn deployment(configuration: &Configuration) -> Option<Result<Box<dyn Deployment>>> {
    ALL.iter()
        .find_map(|platform| platform.deployment(configuration))
}

/// The error for a file that is a configuration which ratesim cannot read, if it is one.
pub fn refuse_unread(file: &str, text: &str) -> Option<Error> {
    let listed = ALL.iter().filter_map(|platform| platform.unread());
    Unread::find(text, listed).map(|unread| unread.refusal(file))
}
