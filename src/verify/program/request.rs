//! What a program is sent, and what it answers.

use foldhash::HashMap;

use crate::algorithm::{Algorithm, AnyState, Limiter};
use crate::model::{Decision, Micros};
use crate::policy::Rule;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Request {
    pub time: Micros,
    /// Keys are numbered from 0.
    pub key: usize,
    pub cost: u64,
}

impl Request {
    /// The key as the program sees it: `a` to `z`, then `a1` and so on.
    pub fn key_name(&self) -> String {
        let letter = char::from(b'a' + (self.key % 26) as u8);
        match self.key / 26 {
            0 => letter.into(),
            round => format!("{letter}{round}"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ProgramAnswer {
    pub accepted: bool,
    /// The wait that came with a refusal, if the program gave one.
    pub retry_after: Option<Micros>,
}

/// Requests in time order, with the program's answer to each.
#[derive(Clone, Default)]
pub struct Exchange {
    pub requests: Vec<Request>,
    pub answers: Vec<ProgramAnswer>,
}

impl Exchange {
    pub fn iter(&self) -> impl Iterator<Item = (Request, ProgramAnswer)> {
        let answers = self.answers.iter().copied();
        self.requests.iter().copied().zip(answers)
    }

    /// The exchange of each key by itself, in the order of the keys.
    pub fn by_key(&self) -> Vec<Self> {
        let mut parts = vec![Self::default(); key_count(&self.requests)];
        for (request, answer) in self.iter() {
            parts[request.key].requests.push(request);
            parts[request.key].answers.push(answer);
        }
        parts
    }

    pub fn accepted(&self) -> u64 {
        self.answers.iter().filter(|answer| answer.accepted).count() as u64
    }
}

pub fn key_count(requests: &[Request]) -> usize {
    let highest = requests.iter().map(|request| request.key).max();
    highest.map_or(0, |key| key + 1)
}

/// An algorithm's state for each key.
pub struct States {
    algorithm: Algorithm,
    by_key: HashMap<usize, AnyState>,
}

impl States {
    pub fn new(algorithm: Algorithm) -> Self {
        Self {
            algorithm,
            by_key: HashMap::default(),
        }
    }

    pub fn of(&mut self, key: usize) -> &mut AnyState {
        self.by_key
            .entry(key)
            .or_insert_with(|| self.algorithm.new_state())
    }
}

/// What the real algorithm decides.
pub fn expected(rule: Rule, requests: &[Request]) -> impl Iterator<Item = Decision> {
    let mut states = States::new(rule.algorithm);
    requests.iter().map(move |request| {
        states
            .of(request.key)
            .decide(&rule.quota, request.time, request.cost)
    })
}
