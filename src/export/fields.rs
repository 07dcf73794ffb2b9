//! What the traffic, or else the flags, say of the fields that a policy names.

use crate::gateway::writing::Fields;
use crate::logs::{LookupFile, ReadOptions, Selection};
use crate::model::{Result, bad_input};
use crate::run::Loaded;
use crate::scenario::Scenario;

/// `flags` count only where no file was read.
pub fn fields_of(traffic: Option<(&Scenario, &Loaded)>, flags: &ReadOptions) -> Result<Fields> {
    let first_file = traffic.and_then(|(scenario, _)| scenario.recordings().next());
    let options = first_file.map_or(flags, |(_, options)| options);
    Ok(Fields {
        selection: match traffic {
            Some((_, loaded)) => selection_of(loaded)?,
            None => Selection::of_options(options),
        },
        has_no_keys: options.no_key,
        carriers: Vec::new(),
        key_variables: None,
        lookups: options
            .lookup
            .0
            .iter()
            .map(LookupFile::table)
            .collect::<Result<_>>()?,
        hop: options.forwarded,
    })
}

/// One configuration has one key and one filter, so all the traffic must agree on them.
fn selection_of(loaded: &Loaded) -> Result<Selection> {
    let mut selection = match &loaded.reading.selections[..] {
        [] => Selection::default(),
        [only] => only.clone(),
        _ => {
            return Err(bad_input!(
                "the files are keyed or filtered in different ways, so no one configuration fits: \
                 export for each apart"
            ));
        }
    };
    if !loaded.workload.facts.weighted {
        selection.cost.clear();
    } else if selection.cost.is_empty() {
        selection.cost.push("cost".into());
    }
    Ok(selection)
}
