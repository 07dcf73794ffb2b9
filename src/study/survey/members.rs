//! Which suspect a request belongs to. It goes by names, so it holds for any copy of the trace.

use foldhash::HashMap;

use super::Traffic;
use crate::policy::Classes;
use crate::trace::extras::{Extras, Legend};

/// The place of a suspect in the list, or `None` for a request that is to be spared.
pub type Label = Option<u8>;
type ByName = HashMap<Vec<u8>, u8>;

#[derive(Default)]
pub struct Members {
    /// All that is sent with these values of a field belongs to a suspect, and so does all that these
    /// clients send.
    pub(super) by_field: Vec<(&'static str, ByName)>,
    pub(super) clients: ByName,
    /// Of these clients, only the requests that the user said to stop do.
    pub(super) stopped: ByName,
}

/// What the user said of the requests of one profile.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Said {
    Spare,
    Stop,
    Nothing,
}

pub(super) fn said_by_profile(classes: &Classes, legend: &Legend) -> Vec<Said> {
    let said = |profile| {
        let marks = legend.marks(profile);
        let holds = |filter| legend.wants().holds(filter, &marks);
        if classes.spare.iter().any(holds) {
            Said::Spare
        } else if classes.stop.iter().any(holds) {
            Said::Stop
        } else {
            Said::Nothing
        }
    };
    legend.profiles().map(said).collect()
}

pub struct Labeller<'a> {
    members: &'a Members,
    legend: &'a Legend,
    said: Vec<Said>,
    by_field: Vec<(usize, &'a ByName)>,
}

impl Members {
    /// The trace must have been loaded with the keys, and with what the classes need.
    pub fn labeller<'a>(&'a self, classes: &Classes, legend: &'a Legend) -> Labeller<'a> {
        let numbered = |(field, names): &'a (&str, ByName)| {
            (Traffic::number_of_field(legend.wants(), field), names)
        };
        Labeller {
            members: self,
            legend,
            said: said_by_profile(classes, legend),
            by_field: self.by_field.iter().map(numbered).collect(),
        }
    }

    pub(super) fn renumber(&mut self, new_places: &[u8]) {
        let fields = self.by_field.iter_mut().map(|(_, names)| names);
        for names in fields.chain([&mut self.clients, &mut self.stopped]) {
            names
                .values_mut()
                .for_each(|place| *place = new_places[usize::from(*place)]);
        }
    }
}

impl Labeller<'_> {
    /// Returns a function that labels this client's requests, by their rows in `extras`.
    pub fn of_client<'s>(
        &'s self,
        client: &'s [u8],
        extras: &'s Extras,
    ) -> impl Fn(usize) -> Label + 's {
        let [whole, stopped] =
            [&self.members.clients, &self.members.stopped].map(|names| names.get(client).copied());
        move |row| {
            let of_field = |&(key, names): &(usize, &ByName)| {
                names
                    .get(self.legend.text_of_key(key, extras, row, client))
                    .copied()
            };
            let found = self.by_field.iter().find_map(of_field).or(whole);
            match self.said[extras.profile(row) as usize] {
                Said::Spare => None,
                Said::Stop => found.or(stopped),
                Said::Nothing => found,
            }
        }
    }

    /// Whether the user named this request as one to spare.
    pub fn is_named_to_spare(&self, extras: &Extras, row: usize) -> bool {
        self.said[extras.profile(row) as usize] == Said::Spare
    }
}
