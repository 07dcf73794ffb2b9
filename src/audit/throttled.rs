//! The throttled keys, which are those that had a request refused.

use serde::{Deserialize, Serialize};

use super::{ClientList, Entry, peak};
use crate::model::Micros;
use crate::trace::Grouped;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Throttled {
    pub key: Box<[u8]>,
    pub offered: u64,
    pub rejected: u64,
    /// The most cost that the key sent in one window, which is the limit that it would need.
    pub peak: u64,
    pub first_refusal: Micros,
}

impl Entry for Throttled {
    fn key(&self) -> &[u8] {
        &self.key
    }

    fn weight(&self) -> u64 {
        self.rejected
    }
}

pub type ThrottledList = ClientList<Throttled>;

/// Finds the clients that were refused by a global limit, which does not tell them apart. `refused`
/// is given a request's index in `clients`, and says whether that request was refused.
pub fn throttled_clients(
    clients: &Grouped,
    window: Micros,
    refused: impl Fn(usize) -> bool,
) -> impl Iterator<Item = Throttled> {
    let tally = move |key| {
        let requests = clients.requests(key);
        let places = clients.places(key);
        let mut refusals = requests
            .times
            .iter()
            .zip(places)
            .filter(|&(_, place)| refused(place));
        let (&first_refusal, _) = refusals.next()?;
        Some(Throttled {
            key: clients.names.name(key).into(),
            offered: requests.len() as u64,
            rejected: 1 + refusals.count() as u64,
            peak: peak(requests, window),
            first_refusal,
        })
    };
    clients.keys().filter_map(tally)
}
