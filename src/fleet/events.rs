//! What is in flight, in the order in which it happens.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::model::Micros;

/// At one instant, writes land first and new attempts come last, so that with no delay each attempt is
/// over before the next begins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Write,
    AskStore,
    GiveUpOnStore,
    Arrive,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Event {
    pub time: Micros,
    pub step: Step,
    /// Keeps ties in the order in which they were scheduled.
    pub sequence: u64,
    pub flight: Flight,
}

/// An attempt on its way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Flight {
    pub row: u32,
    pub gateway: u16,
    pub number: u8,
    /// The store acts on the call, but its gateway has stopped waiting.
    pub abandoned: bool,
    pub arrived: Micros,
    /// When the store's answer gets back to the gateway.
    pub answered: Micros,
    /// The client's wait before this attempt.
    pub waited: Micros,
}

#[derive(Default)]
pub struct Queue {
    events: BinaryHeap<Reverse<Event>>,
    sequence: u64,
}

impl Queue {
    /// Returns the event's sequence.
    pub fn schedule(&mut self, time: Micros, step: Step, flight: Flight) -> u64 {
        self.sequence += 1;
        self.events.push(Reverse(Event { time, step, sequence: self.sequence, flight }));
        self.sequence
    }

    pub fn next_until(&mut self, end: Micros) -> Option<Event> {
        self.events.peek().filter(|next| next.0.time <= end)?;
        self.events.pop().map(|next| next.0)
    }
}
