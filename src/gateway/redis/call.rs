//! The instructions for calling one algorithm's script.

use crate::algorithm::Algorithm;
use crate::gateway::writing::Order;
use crate::model::Quota;
use crate::model::text::{printable, quoted};
use crate::policy::Rule;

/// The script knows nothing of requests, so choosing them and their key is the caller's part.
pub fn how_to_call(order: &Order) -> String {
    let Rule { algorithm, quota } = order.set.lead();
    let selection = &order.fields.selection;
    let is_global = order.policy.lead().scope().mixes_clients() || order.fields.has_no_keys;
    let Quota {
        limit,
        window,
        burst,
        sub_windows,
        ..
    } = quota;
    let mut lines = vec![match selection.describe_filters() {
        Some(filters) => format!("Call this only for a request where {filters}."),
        None => "Call this for each request.".into(),
    }];
    let client = if is_global { "all" } else { "{CLIENT}" };
    lines.push(match selection.describe_key() {
        _ if is_global => "All clients share one key.".into(),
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
    let parts = if algorithm == Algorithm::SubWindow {
        format!(" \"\" \"\" {sub_windows}")
    } else {
        String::new()
    };
    let arguments = format!(
        "1 limit:{}:{algorithm}:{client} {limit} {window} {burst} {cost}{parts}",
        order.name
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
