//! The simulation's queue of future events, in the order in which they happen.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::model::Micros;
use crate::policy::Settlement;

/// What happens in an event. Events at one instant run in this order, with writes first and new
/// attempts last, so that with no network delay each attempt is over before the next begins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum EventKind {
    Write,
    ReachUpstream,
    ReachStore,
    GiveUpOnStore,
    /// An accepted request ends, and its gateway settles it.
    End,
    Arrive,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Event {
    pub time: Micros,
    pub kind: EventKind,
    /// Keeps events with the same time and kind in the order in which they were scheduled.
    pub sequence: u64,
    pub flight: Flight,
}

/// One attempt at a request, from its arrival at a gateway until it is answered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Flight {
    pub row: u32,
    pub gateway: u16,
    pub number: u8,
    /// How many times this attempt has had to start again, on the cas store.
    pub restarts: u8,
    /// Whether the gateway has stopped waiting for the answer. The store still acts on the call.
    pub abandoned: bool,
    pub arrived: Micros,
    /// When the store's answer gets back to the gateway.
    pub answered: Micros,
    /// The client's wait before this attempt.
    pub waited: Micros,
    /// This is set once the request has ended. The flight is then the settlement's, which takes the
    /// same way to the store, and `arrived` is the request's end.
    pub settlement: Option<Settlement>,
}

#[derive(Default)]
pub struct Queue {
    events: BinaryHeap<Reverse<Event>>,
    sequence: u64,
}

impl Queue {
    /// Adds an event to the queue, and returns its sequence number.
    pub fn schedule(&mut self, time: Micros, kind: EventKind, flight: Flight) -> u64 {
        self.sequence += 1;
        self.add(Event {
            time,
            kind,
            sequence: self.sequence,
            flight,
        });
        self.sequence
    }

    /// Adds an event that keeps the place of an earlier one among those of its time.
    pub fn add(&mut self, event: Event) {
        self.events.push(Reverse(event));
    }

    pub fn next_until(&mut self, end: Micros) -> Option<Event> {
        self.events.peek().filter(|next| next.0.time <= end)?;
        self.events.pop().map(|next| next.0)
    }
}
