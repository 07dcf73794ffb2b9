//! Writes a policy as one file for nginx's `http` block. `patch/` puts the same pieces into the
//! user's own files.

mod limits;
mod maps;
mod notes;
mod variables;
mod zone_key;

pub use self::limits::{Moment, Pieces, pieces};
use crate::gateway::writing::{Order, Written};
use crate::model::Result;

pub fn write(order: &Order) -> Result<Written> {
    let pieces = pieces(order, Moment::AtTheLimiter)?;
    let mut lines = pieces.real_ip;
    if order.choices.omits_status {
        lines.retain(|line| line.starts_with("set_real_ip_from"));
    }
    lines.extend(pieces.limits.iter().cloned());
    lines.extend(pieces.retry_after);
    for kind in ["limit_req", "limit_conn"] {
        if pieces.limits.iter().any(|line| line.starts_with(kind)) {
            lines.extend((!order.choices.omits_status).then(|| format!("{kind}_status 429;")));
            lines.extend(
                order
                    .choices
                    .is_dry_run
                    .then(|| format!("{kind}_dry_run on;")),
            );
        }
    }
    let mut written = pieces.written;
    written.text = format!("{}{}\n", pieces.definitions, lines.join("\n"));
    written.steps.push(
        "Include this in the http block. It does not apply in a server or location that has a \
         limit_req of its own; for those, --into nginx.conf writes a patch that replaces them."
            .into(),
    );
    Ok(written)
}
