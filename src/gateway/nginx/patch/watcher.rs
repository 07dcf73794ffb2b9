//! Notes which servers a log's requests may have reached.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::gateway::nginx::config::Configuration;
use crate::trace::extras::{Doubt, Logged, OwnFormat, Router, Way};

/// It reads the log as the configuration would, but sends no request on any route.
pub struct Watcher {
    pub configuration: Configuration,
    has_seen_a_request: AtomicBool,
    is_reached: Vec<AtomicBool>,
}

impl Watcher {
    pub fn of(configuration: Configuration) -> Self {
        let servers = configuration.servers.servers.iter();
        Self {
            is_reached: servers.map(|_| false.into()).collect(),
            has_seen_a_request: false.into(),
            configuration,
        }
    }

    /// Whether the log covers the server with this number. Returns `None` if there was no log.
    pub fn covers(&self, server: usize) -> Option<bool> {
        let has_a_log = self.has_seen_a_request.load(Ordering::Relaxed);
        has_a_log.then(|| self.is_reached[server].load(Ordering::Relaxed))
    }
}

impl Router for Watcher {
    fn fields(&self) -> &[String] {
        self.configuration.fields()
    }

    fn route_count(&self) -> usize {
        0
    }

    fn key_count(&self) -> usize {
        0
    }

    fn doubts(&self) -> &[Doubt] {
        &[]
    }

    fn log_formats(&self) -> &[OwnFormat] {
        self.configuration.log_formats()
    }

    fn replaces_addresses(&self) -> bool {
        self.configuration.replaces_addresses()
    }

    fn trusted_address(&self, request: &Logged) -> Vec<u8> {
        self.configuration.trusted_address(request)
    }

    fn ways(&self, request: &Logged) -> Vec<Way> {
        self.has_seen_a_request.store(true, Ordering::Relaxed);
        let reached = self.configuration.servers_reached(request);
        for (server, is_reached) in self
            .configuration
            .servers
            .servers
            .iter()
            .zip(&self.is_reached)
        {
            if reached.contains(&server.identity) {
                is_reached.store(true, Ordering::Relaxed);
            }
        }
        vec![Way::default()]
    }

    fn is_about_the_client(&self, field: usize) -> bool {
        self.configuration.is_personal(field)
    }

    fn kind_of_client(&self, _: &Logged) -> Option<Vec<u8>> {
        None
    }
}
