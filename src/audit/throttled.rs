use super::peak;
use crate::model::Micros;
use crate::trace::Grouped;

/// A key that had a request refused.
#[derive(Debug, Clone)]
pub struct Throttled {
    pub key: Box<[u8]>,
    pub offered: u64,
    pub rejected: u64,
    /// The most cost it offered in one window: the limit that it would need.
    pub peak: u64,
    pub first_refusal: Micros,
}

impl Throttled {
    /// Most rejections first.
    pub fn rank(list: &mut [Self]) {
        list.sort_unstable_by(|one, other| {
            other.rejected.cmp(&one.rejected).then_with(|| one.key.cmp(&other.key))
        });
    }
}

/// Who was refused by a limit that does not tell clients apart. `refused` takes a place in `clients`.
pub fn throttled_clients(
    clients: &Grouped,
    window: Micros,
    refused: impl Fn(usize) -> bool,
) -> Vec<Throttled> {
    let tally = |key| {
        let (requests, places) = (clients.requests(key), clients.places(key));
        let mut refusals = requests.times.iter().zip(places).filter(|&(_, place)| refused(place));
        let (&first_refusal, _) = refusals.next()?;
        Some(Throttled {
            key: clients.names.name(key).into(),
            offered: requests.len() as u64,
            rejected: 1 + refusals.count() as u64,
            peak: peak(requests, window),
            first_refusal,
        })
    };
    clients.keys().filter_map(tally).collect()
}
