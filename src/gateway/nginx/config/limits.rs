//! The `limit_req` and `limit_conn` lines of every block.
//!
//! Each kind applies once, in the first location that has a key for it. After an internal redirect,
//! the two kinds may therefore come from different locations. A route is one of each.

use foldhash::HashMap;

use crate::policy::{Route, RuleUse};

/// A block's `limit_req` lines.
#[derive(Clone, Default, PartialEq)]
pub struct Rates {
    pub uses: Vec<RuleUse>,
    pub is_dry_run: bool,
    /// The status that is logged for a refusal, after any `error_page`.
    pub status: u16,
    pub hides_refusals: bool,
}

/// A block's `limit_conn` lines.
#[derive(Clone, Default, PartialEq)]
pub struct Places {
    pub uses: Vec<RuleUse>,
    pub status: u16,
}

/// The indexes in [`Limits`] of a block's two kinds of lines. The index 0 stands for no lines.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockLimits {
    pub rates: usize,
    pub places: usize,
    /// Within one block nginx checks the rates first. A request can meet the places first only in
    /// an earlier block.
    pub places_come_first: bool,
}

pub struct Limits {
    pub rates: Vec<Rates>,
    pub places: Vec<Places>,
    pub routes: Vec<Route>,
    route_numbers: HashMap<BlockLimits, usize>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            rates: vec![Rates::default()],
            places: vec![Places::default()],
            routes: Vec::new(),
            route_numbers: HashMap::default(),
        }
    }
}

fn number_in<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter()
        .position(|known| *known == item)
        .unwrap_or_else(|| {
            list.push(item);
            list.len() - 1
        })
}

impl Rates {
    /// Whether these lines can make a request wait.
    pub fn queues(&self) -> bool {
        let queues = |used: &RuleUse| used.at_once.is_some_and(|at_once| at_once < used.burst);
        !self.is_dry_run && self.uses.iter().any(queues)
    }

    /// When `auth_request` meets these limits, a refusal makes the client's request fail with 500.
    pub fn in_an_auth_request(&self) -> Self {
        Self {
            status: 500,
            hides_refusals: true,
            ..self.clone()
        }
    }

    /// A `mirror` uses these limits up, but its refusal does not reach the client.
    pub fn in_a_mirror(&self) -> Self {
        Self {
            is_dry_run: true,
            ..self.clone()
        }
    }
}

impl Limits {
    /// Numbers a block's lines. Blocks that limit alike share their numbers.
    pub fn add(&mut self, rates: Rates, places: Places) -> BlockLimits {
        let limits = BlockLimits {
            rates: if rates.uses.is_empty() {
                0
            } else {
                number_in(&mut self.rates, rates)
            },
            places: if places.uses.is_empty() {
                0
            } else {
                number_in(&mut self.places, places)
            },
            places_come_first: false,
        };
        self.add_route(limits);
        limits
    }

    /// Adds what `changed` makes of each block's `limit_req` lines.
    pub fn add_variants(&mut self, changed: impl Fn(&Rates) -> Rates) {
        for rates in Vec::from_iter(self.rates[1..].iter().map(changed)) {
            self.add(rates, Places::default());
        }
    }

    /// Adds the routes whose two kinds of lines come from different blocks, in either order, or that
    /// have only one kind. Stops at `most` pairs of kinds.
    pub fn add_mixed_routes(&mut self, most: usize) {
        if self.routes.len() == 1 && (self.rates.len() == 1 || self.places.len() == 1) {
            return;
        }
        let kinds_of_places = self.places.len();
        let pairs = (0..self.rates.len())
            .flat_map(|rates| (0..kinds_of_places).map(move |places| (rates, places)));
        for (rates, places) in pairs.take(most) {
            for places_come_first in [false, rates != 0 && places != 0] {
                self.add_route(BlockLimits {
                    rates,
                    places,
                    places_come_first,
                });
            }
        }
    }

    fn add_route(&mut self, limits: BlockLimits) {
        let rates = &self.rates[limits.rates];
        let places = &self.places[limits.places];
        self.route_numbers.entry(limits).or_insert_with(|| {
            let mut uses = [&rates.uses[..], &places.uses];
            // A dry run is always listed first, since it is decided apart.
            if limits.places_come_first && !rates.is_dry_run {
                uses.reverse();
            }
            self.routes.push(Route {
                uses: uses.concat(),
                places_come_first: limits.places_come_first,
                is_dry_run: rates.is_dry_run,
                refusal_status: if rates.uses.is_empty() {
                    places.status
                } else {
                    rates.status
                },
                hides_refusals: rates.hides_refusals,
                status_when_busy: places.status,
            });
            self.routes.len() - 1
        });
    }

    /// The number of the lines that `changed` makes of these, if they have been added.
    pub fn variant(&self, rates: usize, changed: impl Fn(&Rates) -> Rates) -> Option<usize> {
        let wanted = changed(&self.rates[rates]);
        self.rates.iter().position(|known| *known == wanted)
    }

    pub fn route(&self, limits: BlockLimits) -> Option<usize> {
        self.route_numbers.get(&limits).copied()
    }
}
