//! Finds the mistakes that nginx accepts, and that keep a zone from limiting anything.

use super::reader::Reader;
use crate::gateway::nginx::config::{Key, Source, Template, VariableId};
use crate::model::text::quoted;
use crate::policy::RuleId;

pub fn faults(reader: &Reader, keys: &[Key], sources: &[Source]) -> Vec<(RuleId, String)> {
    let mut faults = Vec::new();
    for (zone, rule) in reader.zones.iter().zip(0..) {
        let mut uses = reader
            .found
            .limits
            .routes
            .iter()
            .flat_map(|route| &route.uses);
        let (name, place) = (quoted(&zone.name), &zone.place);
        if !uses.any(|used| used.rule == rule) {
            faults.push((
                rule,
                format!("No line uses the zone {name} ({place}), so it limits nothing."),
            ));
        } else if let Some(late) = late_variable(reader, &keys[zone.key].template, sources) {
            let variable = &reader.variables[late].0;
            let fault = format!(
                "The zone {name} is broken ({place}): its key depends on ${variable}, which nginx \
                 sets only after the limiter has decided."
            );
            faults.push((rule, fault));
        }
    }
    faults
}

/// A variable that the text depends on, and that is set only after the limiter.
fn late_variable(reader: &Reader, text: &Template, sources: &[Source]) -> Option<VariableId> {
    let mut is_seen = vec![false; sources.len()];
    let mut to_see: Vec<VariableId> = text.variables().collect();
    while let Some(variable) = to_see.pop() {
        if std::mem::replace(&mut is_seen[variable], true) {
            continue;
        }
        match &sources[variable] {
            Source::Late(_) | Source::Status => return Some(variable),
            Source::Map(map) => {
                let values = map.values.iter().map(|(_, value)| value);
                to_see.extend(values.chain([&map.source]).flat_map(Template::variables));
            }
            Source::Geo(geo) => to_see.extend(geo.source.iter().flat_map(Template::variables)),
            _ => {}
        }
        let assignments = reader
            .found
            .assignments
            .iter()
            .filter(|(set, _)| *set == variable);
        to_see.extend(assignments.flat_map(|(_, value)| value.variables()));
    }
    None
}
