//! Writes a rule as a Redis script, with the call that applies it.

use super::order::{Export, Order};
use crate::algorithm::Algorithm;
use crate::fleet::Sharing;
use crate::model::text::{printable, quoted};
use crate::model::{OptionName, Policy, Result, bad_input};
use crate::rules::Rule;

pub fn export(order: &Order) -> Result<Export> {
    let Rule { algorithm, policy } = order.rule;
    let mut differences = Vec::new();
    match order.fleet.as_ref().map(|fleet| fleet.store) {
        None => {}
        Some(Sharing::Shared) => {
            differences.push("All the gateways must call the same Redis.".into())
        }
        Some(Sharing::Local) => {
            differences.push("Each gateway must call a Redis of its own.".into())
        }
        Some(store) => {
            return Err(bad_input!([
                "the script is atomic, so it cannot be the {store} store: give ",
                OptionName::Store,
                " shared"
            ]));
        }
    }
    if algorithm.queues() {
        differences.push(
            "The script only books a place in the queue: the caller must hold each request \
             for its delay_us."
                .into(),
        );
    }
    let text = format!("{}--\n{}", how_to_call(order), algorithm.script());
    Ok(Export {
        text,
        enforced: policy,
        intended: policy,
        fleet: order.fleet.clone(),
        unlimited_key: None,
        assumes_addresses: false,
        differences,
    })
}

/// The script knows nothing of requests, so choosing them and their key is the caller's part.
fn how_to_call(order: &Order) -> String {
    let Order {
        rule: Rule { algorithm, policy },
        selection,
        ..
    } = order;
    let Policy {
        limit,
        window,
        burst,
        sub_windows,
        ..
    } = policy;
    let mut lines = vec![match selection.describe_filters() {
        Some(filters) => format!("Call this only for a request where {filters}."),
        None => "Call this for each request.".into(),
    }];
    let client = if order.is_global { "all" } else { "{CLIENT}" };
    lines.push(match selection.describe_key() {
        _ if order.is_global => "All clients share one key.".into(),
        Some(key) => format!("CLIENT is what the log has as {key}."),
        None => "CLIENT is the client's name.".into(),
    });
    let cost = if selection.cost.is_empty() {
        "1"
    } else {
        "COST"
    };
    if !selection.cost.is_empty() {
        lines.push(format!(
            "COST is {}.",
            selection
                .cost
                .iter()
                .map(quoted)
                .collect::<Vec<_>>()
                .join(" + ")
        ));
    }
    let parts = if *algorithm == Algorithm::SubWindow {
        format!(" \"\" \"\" {sub_windows}")
    } else {
        String::new()
    };
    let arguments = format!(
        "1 limit:{}:{algorithm}:{client} {limit} {window} {burst} {cost}{parts}",
        order.name()
    );
    lines.extend([
        format!("  EVALSHA sha {arguments}"),
        "Here sha is the SHA-1 of this text. If the reply is NOSCRIPT, as after a restart, \
         send the text:"
            .into(),
        format!("  EVAL text {arguments}"),
    ]);
    lines
        .iter()
        .map(|line| format!("-- {}\n", printable(line)))
        .collect()
}
