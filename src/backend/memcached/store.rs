//! Memcached as one of the stores that can repeat a run.

use super::deployment::Deployment;
use super::link::Address;
use super::replay::replay;
use super::server::{INSTALL_HINT, server_program};
use crate::backend::store::{Backend, Calls, Replayed, Servers, Store, StoreKind};
use crate::model::{Progress, Result};

pub static MEMCACHED: StoreKind = StoreKind {
    product: "Memcached",
    one_server: Backend("memcached"),
    cluster: None,
    url_forms: "memcached://HOST:PORT or unix://",
    check_url: |url| url.parse::<Address>().map(drop),
    is_installed: || server_program().is_some(),
    install_hint: INSTALL_HINT,
    memory_command: "me",
    // A call is a read and then a write.
    work_in_a_call: |_, _| 2,
    most_counted: u64::MAX,
    is_atomic_across_keys: false,
    open: |servers| Ok(Box::new(deploy(servers)?)),
};

/// Starts a private server, or reaches the user's.
pub fn deploy(servers: &Servers) -> Result<Deployment> {
    match &servers.url {
        Some(url) => Deployment::named(url.parse()?),
        None => Deployment::private(),
    }
}

impl Store for Deployment {
    fn kind(&self) -> &'static StoreKind {
        &MEMCACHED
    }

    fn backend(&self) -> Backend {
        MEMCACHED.one_server
    }

    fn describe(&self) -> String {
        format!("Memcached {}", self.version)
    }

    fn repeat(&self, calls: Calls, progress: &dyn Progress) -> Result<Replayed> {
        replay(self, calls, progress)
    }
}
