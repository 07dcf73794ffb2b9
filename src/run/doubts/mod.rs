//! What the inputs leave open, and what difference that makes.
//!
//! A *reading* of the inputs is a trace and a leaning. The trace is the one that was loaded, or a
//! copy in which a point is taken another way (`other_traces`). The leaning says which way a
//! request goes through a gateway's configuration (`of_routers`). `weigh` takes each policy's toll
//! under every reading, and keeps the doubts that change it.

mod of_routers;
mod other_traces;
mod weigh;

use serde::Serialize;

pub use of_routers::{leanings_of, router_doubts};
pub use other_traces::{OpenPoints, OtherTrace, TraceDoubt};
pub use weigh::Scales;

use crate::model::Message;

/// Something that the inputs leave open, and that changes a figure.
#[derive(Clone, PartialEq, Serialize)]
pub struct Doubt {
    /// A sentence on what is in doubt, and on which reading is the likeliest.
    pub text: String,
    /// How many requests the doubt is about.
    pub requests: u64,
    /// The flags that settle it.
    pub settle_with: String,
}

impl Doubt {
    fn new(text: Message, requests: u64, settle_with: Message) -> Self {
        Self {
            text: text.with_flags() + ".",
            requests,
            settle_with: settle_with.with_flags(),
        }
    }

    /// Adds the doubts that the list lacks.
    pub fn merge_into(list: &mut Vec<Self>, more: Vec<Self>) {
        for doubt in more {
            if list.iter().all(|known| known.text != doubt.text) {
                list.push(doubt);
            }
        }
    }
}
