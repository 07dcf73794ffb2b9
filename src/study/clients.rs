//! The clients that a report names, and their stories.

use super::story::{Story, stories};
use crate::model::{Clock, Result};
use crate::run::{Change, ListedClient, Series};
use crate::trace::Workload;

/// More lanes than this would not fit a page.
const MOST_LANES: usize = 12;

pub struct Clients<'a> {
    pub all: Vec<&'a Series>,
    pub listed: Vec<ListedClient>,
    /// Each has a lane for the first few series.
    pub stories: Vec<Story>,
    pub keys: u64,
    pub clock: Clock,
}

impl<'a> Clients<'a> {
    /// Lists the clients that were refused most, with no stories yet.
    pub fn of(workload: &Workload, all: impl IntoIterator<Item = &'a Series>) -> Result<Self> {
        let all: Vec<&Series> = all.into_iter().collect();
        Ok(Self {
            listed: ListedClient::among(&all)?,
            stories: Vec::new(),
            keys: workload.facts.keys,
            clock: workload.facts.clock(),
            all,
        })
    }

    pub fn lanes(&self) -> &[&'a Series] {
        &self.all[..self.all.len().min(MOST_LANES)]
    }

    /// Tells the stories of the clients that a change hurts most, of the listed clients, and of the
    /// client that was served most.
    pub fn tell_stories(
        &mut self,
        workload: &Workload,
        change: Option<&Change>,
        seed: u64,
    ) -> Result<()> {
        let Some(worst) = self
            .all
            .iter()
            .rev()
            .map(|series| &series.audit.worst)
            .max_by_key(|worst| worst.peak)
        else {
            return Ok(());
        };
        let hurt = change
            .into_iter()
            .flat_map(|change| change.shifts.worst_off())
            .take(5);
        let listed = self.listed.iter().map(|client| &client.worst.key[..]);
        let refused = hurt.map(|client| &client.key[..]).chain(listed);
        let mut keys: Vec<Vec<u8>> = Vec::new();
        for key in refused.chain([&worst.key[..]]) {
            if !keys.iter().any(|known| known == key) {
                keys.push(key.to_vec());
            }
        }
        // A global limit's worst key is no client.
        if self.listed.is_empty() && !keys.contains(&workload.facts.busiest_key) {
            keys.push(workload.facts.busiest_key.clone());
        }
        self.stories = stories(workload, self.lanes(), &keys, seed)?;
        Ok(())
    }
}
