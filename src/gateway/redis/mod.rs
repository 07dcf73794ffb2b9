//! Redis as the limiter of the user's own code: a script, and how to call it.

mod call;
mod caller;
mod memory;

use super::writing::{Order, Written, require_known_on_arrival, under_comments};
use super::{Feature, Gateway};
use crate::model::{ErrorKind, Micros, Result};
use crate::policy::{RuleKey, WrittenRule};

pub const NAME: &str = "redis";
pub const GATEWAY: &dyn Gateway = &Redis;

struct Redis;

impl Gateway for Redis {
    fn product(&self) -> &'static str {
        "Redis"
    }

    fn features(&self) -> &'static [Feature] {
        &[Feature::SharedCounts, Feature::Caller, Feature::Queues]
    }

    fn count(&self, _rule: &mut WrittenRule, _has_costs: bool) -> Vec<String> {
        Vec::new()
    }

    fn write(&self, order: &Order) -> Result<Written> {
        let mut written = Written::default();
        for field in fields_of_keys_and_filters(order) {
            order
                .obstacles
                .or_note(require_known_on_arrival(field, order.product));
        }
        if order.policy.settled_rule().is_some() {
            written.notes.push(
                "Call `settle` once for each accepted request, when it ends. A request that is \
                 never settled stays charged what it reserved."
                    .into(),
            );
        }
        if order.set.queues() {
            written.notes.push(
                "The script only books a place in a queue: the caller must hold each request for its \
                 delay_us."
                    .into(),
            );
        }
        // A limit with no name has its numbers as the script's arguments, and needs no program.
        if order.policy.is_unnamed() && order.policy.is_plain() && !order.choices.wants_a_caller {
            written.text = format!(
                "{}--\n{}",
                call::how_to_call(order),
                order.set.lead().algorithm.script()
            );
            return Ok(written);
        }
        let caller = caller::write(order);
        let as_comment: String = caller
            .lines()
            .map(|line| format!("-- {line}").trim_end().to_owned() + "\n")
            .collect();
        written.text = format!("{}\n{as_comment}", order.set.script());
        written.caller = Some(caller);
        written.notes.push(
            "The caller at the end of this text chooses the rules and the keys for a request; \
             --caller FILE saves it."
                .into(),
        );
        match order
            .workload
            .filter(|workload| !workload.is_split())
            .map(|workload| memory::measure(order, workload))
        {
            Some(Ok(memory)) => {
                written.notes.push(memory.describe());
                written.memory = Some(memory);
            }
            Some(Err(cause)) if cause.kind() == ErrorKind::Failed => {
                written
                    .notes
                    .push(format!("The memory was not measured: {cause}."));
            }
            Some(Err(cause)) => return Err(cause),
            None => {}
        }
        Ok(written)
    }

    fn with_heading(&self, lines: &[String], text: &str) -> String {
        under_comments("--", lines, text)
    }

    fn limit_step(&self, _window: Micros) -> Option<u64> {
        Some(1)
    }
}

fn fields_of_keys_and_filters<'a>(order: &Order<'a>) -> Vec<&'a String> {
    let selection = &order.fields.selection;
    let mut fields = Vec::from_iter(selection.filters.iter().map(|(_, filter)| &filter.field));
    fields.extend(selection.key.iter().map(|part| &part.field.name));
    for rule in order.policy.rules() {
        if let RuleKey::Made(recipe, _) = &rule.key {
            fields.extend(&recipe.fields);
        }
    }
    fields
}
