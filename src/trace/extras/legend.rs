//! What the numbers in a trace's extras stand for.

use std::sync::Arc;

use super::{Extras, Leaning, Mark, PendingExtras, WantedRouter, Wants};
use crate::model::Result;
use crate::trace::collector::add_costs;
use crate::trace::field::route::RouteTree;
use crate::trace::{Columns, KeyId, KeyTable};

/// The number of a set of marks. A million requests seldom have more than a few different sets, so
/// whatever follows from the marks is worked out once for each profile.
pub type Profile = u32;

/// While a trace is collected, this id in a wanted key's column means the client's own key.
const CLIENTS_OWN: KeyId = 0;

#[derive(Clone)]
pub struct Legend {
    wants: Arc<Wants>,
    profiles: KeyTable,
    keys: Vec<Arc<KeyTable>>,
    total_costs: Vec<u64>,
    /// The key columns that were added to the finished trace, after the wanted ones.
    accounts: Vec<Accounts>,
    route_tree: RouteTree,
}

/// Names a column that tells apart a rule's accounts, where one key can have several in turn. It
/// holds the number of the rule's wanted key, and the rule's own number.
pub type Accounts = (usize, u16);

/// Makes a table in which id 0 is the empty name.
fn table_with_a_blank() -> KeyTable {
    let mut table = KeyTable::default();
    table.intern(b"");
    table
}

impl Legend {
    pub fn new(wants: Arc<Wants>) -> Self {
        Self {
            profiles: table_with_a_blank(),
            keys: wants
                .keys
                .iter()
                .map(|_| Arc::new(table_with_a_blank()))
                .collect(),
            total_costs: vec![0; wants.costs.len()],
            accounts: Vec::new(),
            route_tree: RouteTree::default(),
            wants,
        }
    }

    pub fn wants(&self) -> &Arc<Wants> {
        &self.wants
    }

    pub fn profiles(&self) -> std::ops::Range<Profile> {
        0..self.profiles.len() as Profile
    }

    /// Returns the profile's marks, in ascending order.
    pub fn marks(&self, profile: Profile) -> Vec<Mark> {
        let mut marks = Vec::from_iter(self.own_marks(profile));
        for router in &self.wants.routers {
            router.fill_in(&mut marks);
        }
        marks.sort_unstable();
        marks.dedup();
        marks
    }

    /// Whether any request goes another way through the router under this leaning.
    pub fn has_departures(&self, router: &WantedRouter, leaning: Leaning) -> bool {
        let departure = router.mark_of_departure(leaning);
        self.profiles()
            .any(|profile| self.has_own_mark(profile, departure))
    }

    /// The marks that were stored, without those that follow from them.
    pub(super) fn own_marks(&self, profile: Profile) -> impl Iterator<Item = Mark> {
        let (pairs, _) = self.profiles.name(profile).as_chunks();
        pairs.iter().map(|&pair| Mark(u16::from_le_bytes(pair)))
    }

    pub fn has_own_mark(&self, profile: Profile, mark: Mark) -> bool {
        self.own_marks(profile).any(|own| own == mark)
    }

    /// Returns the names in a wanted key's column, or `None` if every request that has the key
    /// turned out to have its client's own.
    pub fn key_names(&self, key: usize) -> Option<&Arc<KeyTable>> {
        Some(&self.keys[key]).filter(|names| names.len() > 1)
    }

    pub(super) fn key_name(&self, key: usize, id: KeyId) -> &[u8] {
        self.keys[key].name(id)
    }

    /// Returns a request's value for a wanted key, which is empty if the request lacks that key.
    pub fn text_of_key<'a>(
        &'a self,
        key: usize,
        extras: &Extras,
        row: usize,
        client: &'a [u8],
    ) -> &'a [u8] {
        match self.key_names(key) {
            Some(names) => names.name(extras.key(key, row)),
            None if self.has_own_mark(extras.profile(row), Mark::lacking_key(key)) => b"",
            None => client,
        }
    }

    pub(in crate::trace) fn has_accounts(&self) -> bool {
        !self.accounts.is_empty()
    }

    /// The number among the keys of a column of accounts, if it has been added.
    pub fn key_of_accounts(&self, accounts: Accounts) -> Option<usize> {
        let place = self.accounts.iter().position(|&known| known == accounts)?;
        Some(self.wants.keys.len() + place)
    }

    pub(in crate::trace) fn add_accounts(
        &mut self,
        accounts: Accounts,
        names: KeyTable,
        ids: &[KeyId],
        extras: &mut Extras,
    ) {
        for (row, &id) in ids.iter().enumerate() {
            extras.set_key(self.keys.len(), row, id);
        }
        self.keys.push(Arc::new(names));
        self.accounts.push(accounts);
    }

    pub fn total_cost(&self, cost: usize) -> u64 {
        self.total_costs[cost]
    }

    pub fn has_other_keys(&self) -> bool {
        (0..self.keys.len()).any(|key| self.key_names(key).is_some())
    }

    pub(in crate::trace) fn bytes(&self) -> u64 {
        let tables = self
            .keys
            .iter()
            .map(|names| &**names)
            .chain([&self.profiles]);
        tables
            .map(|table| 64 * table.len() as u64 + table.name_bytes())
            .sum()
    }

    /// Numbers a batch's marks and keys, and stores its extras from `first_row` on.
    pub(in crate::trace) fn take_in(
        &mut self,
        batch: &PendingExtras,
        extras: &mut Extras,
        first_row: usize,
    ) -> Result<()> {
        let in_batch = 0..batch.profiles.len() as Profile;
        let profiles: Vec<Profile> = in_batch
            .map(|own| self.profiles.intern(batch.profiles.name(own)))
            .collect();
        for (row, &own) in (first_row..).zip(&batch.profile_of) {
            extras.set_profile(row, profiles[own as usize]);
        }
        for (key, others) in batch.keys.iter().enumerate() {
            let mut ids = Vec::new();
            let names = Arc::make_mut(&mut self.keys[key]);
            if self.wants.routes == Some(key) {
                ids.extend((0..others.rows.len()).map(|index| {
                    let route = others.names.get(index).bytes();
                    let known = names.find(route);
                    known.unwrap_or_else(|| names.intern(&self.route_tree.fold(route)))
                }));
            } else {
                names.intern_all(&others.names, &mut ids);
            }
            for (&row, id) in others.rows.iter().zip(ids) {
                extras.set_key(key, first_row + row as usize, id);
            }
        }
        for (cost, amounts) in batch.costs.iter().enumerate() {
            self.total_costs[cost] = add_costs(self.total_costs[cost], amounts.iter().sum())?;
            for (row, &amount) in (first_row..).zip(amounts) {
                extras.set_cost(cost, row, amount);
            }
        }
        Ok(())
    }

    /// A request stores a wanted key only if it differs from the client's, or under a leaning from
    /// the likeliest reading's. This gives the other requests their ids too, in the columns that
    /// are in use.
    pub(in crate::trace) fn complete_keys(&mut self, columns: &mut Columns) {
        let wants = Arc::clone(&self.wants);
        for key in (0..wants.keys.len()).filter(|&key| wants.keys[key].is_some()) {
            self.complete_key(key, None, columns);
        }
        for router in &wants.routers {
            for leaning in Leaning::ALL {
                if leaning != Leaning::Likeliest && !self.has_departures(router, leaning) {
                    continue;
                }
                for own in 0..router.router.key_count() {
                    let likeliest = router.key(Leaning::Likeliest, own);
                    let followed =
                        Some((likeliest, router.mark_of_departure(leaning))).filter(|_| {
                            leaning != Leaning::Likeliest && self.key_names(likeliest).is_some()
                        });
                    self.complete_key(router.key(leaning, own), followed, columns);
                }
            }
        }
    }

    /// `followed` is a column whose key a request has too, unless the request has that mark.
    fn complete_key(&mut self, key: usize, followed: Option<(usize, Mark)>, columns: &mut Columns) {
        if self.key_names(key).is_none() && followed.is_none() {
            return;
        }
        let profiles_with = |mark: Mark| {
            let has_it = |profile| self.marks(profile).contains(&mark);
            Vec::from_iter(self.profiles().map(has_it))
        };
        let lacks_the_key = profiles_with(Mark::lacking_key(key));
        let followed = followed.map(|(other, departure)| {
            (
                other,
                Arc::clone(&self.keys[other]),
                profiles_with(departure),
            )
        });
        let names = Arc::make_mut(&mut self.keys[key]);
        let extras = &mut columns.extras;
        for (row, &client) in columns.keys.iter().enumerate() {
            let profile = extras.profile(row) as usize;
            if lacks_the_key[profile] || extras.key(key, row) != CLIENTS_OWN {
                continue;
            }
            let name = match &followed {
                Some((other, names, departs)) if !departs[profile] => {
                    names.name(extras.key(*other, row))
                }
                _ => columns.names.name(client),
            };
            extras.set_key(key, row, names.intern(name));
        }
    }
}
