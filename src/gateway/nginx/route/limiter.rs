//! Notes which limits a request meets, and under which keys.

use super::request::Request;
use crate::gateway::nginx::config::BlockLimits;
use crate::model::time::SECOND;
use crate::policy::RuleUse;
use crate::trace::extras::Way;

const LONGEST_KEY: usize = 65_535;
/// Stands for a value that the log lacks, under the reading that all requests have the same one.
const SAME_FOR_ALL: &[u8] = b"(the same for all)";

#[derive(Default)]
pub struct Met {
    /// The lines that have applied.
    pub applied: BlockLimits,
    /// The lines of the last block whose limiter the request reached, even if it had no key there.
    last: Option<BlockLimits>,
    keys: Vec<(usize, Vec<u8>)>,
    /// The keys that are guessed to be new in every request, and so never limit.
    new_keys: Vec<usize>,
    /// Whether a guess has put many clients under one key.
    pub has_a_shared_key: bool,
}

impl Met {
    pub fn has_reached_a_limiter(&self) -> bool {
        self.last.is_some()
    }
}

impl Request<'_> {
    /// Applies each kind of line, unless one of its kind has applied in an earlier location.
    pub fn meet(&mut self, lines: BlockLimits) {
        let limits = &self.configuration.limits;
        if self.met.applied.rates == 0 && self.finds_a_key(&limits.rates[lines.rates].uses) {
            self.met.applied.rates = lines.rates;
            self.met.applied.places_come_first = self.met.applied.places != 0;
        }
        if self.met.applied.places == 0 && self.finds_a_key(&limits.places[lines.places].uses) {
            self.met.applied.places = lines.places;
        }
        self.met.last = Some(lines);
    }

    /// Whether no other block of the server could add a limit.
    pub fn has_met_all(&self) -> bool {
        let applied = self.met.applied;
        let could_add = |lines: &BlockLimits| {
            applied.rates == 0 && lines.rates != 0 || applied.places == 0 && lines.places != 0
        };
        !self.server.limits.iter().any(could_add)
    }

    fn finds_a_key(&mut self, uses: &[RuleUse]) -> bool {
        let configuration = self.configuration;
        let mut has_found = false;
        for used in uses {
            let number = configuration.zones[usize::from(used.rule)].key;
            if self.met.keys.iter().any(|(known, _)| *known == number) {
                has_found = true;
            } else if !self.met.new_keys.contains(&number)
                && let Some(key) = self.key(number)
            {
                self.met.keys.push((number, key));
                has_found = true;
            }
        }
        has_found
    }

    /// Returns `None` for a key that is empty or too long, which nginx does not limit.
    fn key(&mut self, number: usize) -> Option<Vec<u8>> {
        let key = &self.configuration.keys[number];
        let text = self.text_to_pass_on(&key.template);
        let (length, doubt, holds_the_address) =
            (text.bytes.len(), text.doubt, text.holds_the_address);
        let readable = text.readable();
        // The client's own key is the one that can stand for any client's.
        if holds_the_address != (readable == self.logged.client) {
            self.is_personal.set(true);
        }
        if length > LONGEST_KEY {
            return None;
        }
        let Some(doubt) = doubt else {
            return (length > 0).then_some(readable);
        };
        // A key that is not known may be new in every request, which is the same as having none.
        let answers = if length == 0 { 3 } else { 2 };
        match self
            .guesser
            .choose(key.question, answers, |choice| (choice as u64, doubt))
        {
            0 if length == 0 => Some(self.logged.client.into()),
            0 => Some(readable),
            1 => {
                self.met.new_keys.push(number);
                None
            }
            _ => {
                self.met.has_a_shared_key = true;
                Some(SAME_FOR_ALL.into())
            }
        }
    }

    /// Ends the walk, and takes its keys.
    pub fn finish(&mut self) -> Way {
        let limits = &self.configuration.limits;
        let mut lines = self.met.applied;
        if lines.places != 0
            && !lines.places_come_first
            && limits.rates[lines.rates].queues()
            && self.guesser.settle(&self.configuration.if_places_count, 2) == 1
        {
            lines.places = 0;
        }
        let strictness = self.strictness(lines);
        // A request that lacks every key still takes the route, so that a report can count it.
        let as_written = self.met.last.filter(|_| self.met.keys.is_empty());
        Way {
            route: self.met.last.and_then(|last| {
                limits
                    .route(as_written.unwrap_or(lines))
                    .or(limits.route(last))
            }),
            keys: std::mem::take(&mut self.met.keys),
            strictness,
            is_personal: self.is_personal.get(),
            guesses: std::mem::take(&mut self.guesser.guesses),
        }
    }

    /// A limit is the stricter, the fewer requests it lets a client make in ten seconds.
    fn strictness(&self, lines: BlockLimits) -> f64 {
        const CLIENTS_UNDER_A_SHARED_KEY: f64 = 1000.0;
        let configuration = self.configuration;
        let rates = &configuration.limits.rates[lines.rates];
        let enforced = rates.uses.iter().filter(|_| !rates.is_dry_run);
        let of_a_line = |used: &RuleUse| {
            let zone = &configuration.zones[usize::from(used.rule)];
            let in_ten_seconds = match zone.quota {
                _ if self.met.keys.iter().all(|(key, _)| *key != zone.key) => return 0.0,
                Some(quota) => {
                    used.burst as f64
                        + quota.limit as f64 * 10.0 * SECOND.as_f64() / quota.window.as_f64()
                }
                // Each place is taken to serve ten requests a second.
                None => used.burst as f64 * 100.0,
            };
            1.0 / in_ten_seconds
        };
        let sum: f64 = enforced
            .chain(&configuration.limits.places[lines.places].uses)
            .map(of_a_line)
            .sum();
        if self.met.has_a_shared_key {
            sum * CLIENTS_UNDER_A_SHARED_KEY
        } else {
            sum
        }
    }
}
