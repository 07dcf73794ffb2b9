//! What a survey found, in a form that outlives the trace.

use std::cmp::Reverse;

use super::{Heavy, Members, Survey, Suspect, commonest};
use crate::trace::KeyId;

pub struct Findings {
    pub suspects: Vec<Suspect>,
    pub heavy: Vec<Heavy>,
    pub members: Members,
    /// The routes by their numbers. The first is empty, for the requests that have no path.
    pub routes: Vec<RouteUse>,
    /// What a key of each kind that the log offers is called, and how many there are.
    pub keys: Vec<(&'static str, u64)>,
}

#[derive(Clone, Default)]
pub struct RouteUse {
    pub route: Vec<u8>,
    pub requests: u64,
    pub clients: u64,
    pub failures: u64,
    pub of_suspects: u64,
}

/// What one key sent.
pub struct Portrait {
    pub key: Vec<u8>,
    pub requests: u64,
    pub routes: Vec<RouteOfAKey>,
}

pub struct RouteOfAKey {
    pub route: Vec<u8>,
    pub requests: u64,
    /// Each status with its count, the commonest first.
    pub statuses: Vec<(u16, u64)>,
}

impl Findings {
    pub fn route(&self, route: KeyId) -> &[u8] {
        &self.routes[route as usize].route
    }

    /// The routes that have a name, the busiest first.
    pub fn busiest_routes(&self) -> Vec<&RouteUse> {
        let mut routes = Vec::from_iter(self.routes.iter().filter(|used| !used.route.is_empty()));
        routes.sort_by_key(|used| (Reverse(used.requests), &used.route));
        routes
    }
}

impl Survey<'_> {
    pub fn into_findings(self) -> Findings {
        let traffic = &self.traffic;
        let names = &traffic.routes.names;
        let unused = |route| RouteUse {
            route: names.name(route).into(),
            ..RouteUse::default()
        };
        let mut routes = Vec::from_iter((0..names.len() as KeyId).map(unused));
        let clients = &traffic.keyings[0];
        let mut last_client = vec![None; routes.len()];
        for client in clients.keys() {
            for &row in clients.rows_of(client) {
                let route = traffic.route(row) as usize;
                let used = &mut routes[route];
                used.requests += 1;
                used.clients += u64::from(last_client[route].replace(client) != Some(client));
                used.failures += u64::from(traffic.failure(row).is_some());
                used.of_suspects += u64::from(self.labels[row as usize].is_some());
            }
        }
        let keys = traffic
            .keyings
            .iter()
            .map(|keying| (keying.noun(), keying.keys().count() as u64))
            .collect();
        Findings {
            suspects: self.suspects,
            heavy: self.heavy,
            members: self.members,
            routes,
            keys,
        }
    }

    /// The key may be a client, a network or a user. Returns `None` if no request has it.
    pub fn portrait(&self, key: &[u8]) -> Option<Portrait> {
        let traffic = &self.traffic;
        let mut keyings = traffic.keyings.iter().filter(|_| !key.is_empty());
        let rows = keyings.find_map(|keying| Some(keying.rows_of(keying.names.find(key)?)))?;
        let mut by_route = rows.to_vec();
        by_route.sort_by_key(|&row| traffic.route(row));
        let of_route = |rows: &[u32]| {
            let statuses = rows
                .iter()
                .map(|&row| traffic.statuses[row as usize])
                .filter(|&status| status > 0);
            RouteOfAKey {
                route: traffic.routes.names.name(traffic.route(rows[0])).into(),
                requests: rows.len() as u64,
                statuses: commonest(statuses),
            }
        };
        let mut routes = Vec::from_iter(
            by_route
                .chunk_by(|&one, &next| traffic.route(one) == traffic.route(next))
                .map(of_route),
        );
        routes.sort_by_key(|route| Reverse(route.requests));
        Some(Portrait {
            key: key.into(),
            requests: rows.len() as u64,
            routes,
        })
    }
}
