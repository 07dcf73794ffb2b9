//! `ratesim export`.

use serde_json::json;

use super::results::rule_fields;
use crate::backend::Rule;
use crate::model::text::{count, plural};
use crate::report::Report;
use crate::run::Series;
use crate::study::export::{Export, Platform};

/// The report, for `--json`, and the text to deploy. `predicted` is the traffic under the rule as asked for,
/// and as the platform will enforce it.
pub fn export<'a>(
    platform: Platform,
    rule: Rule,
    export: &Export,
    predicted: Option<&[Series]>,
) -> (Report<'a>, String) {
    let (mut report, mut notes) =
        (Report::default(), vec![format!("{} at {}, from ratesim.", rule.algorithm, rule.policy)]);
    notes.extend(export.differences.iter().cloned());
    if let Some([asked, enforced]) = predicted {
        let (audit, requests) = (&enforced.audit, asked.audit.requests());
        let as_asked = format!(" The policy as asked for rejects {}.", count(asked.audit.rejected));
        notes.push(format!(
            "On the traffic given, this rejects {} of {}, from {}.{}",
            count(audit.rejected),
            plural(requests, "request"),
            plural(audit.keys_throttled, "key"),
            if asked.audit.rejected == audit.rejected { "" } else { &as_asked }
        ));
        report.set("predicted", json!({ "accepted": audit.accepted, "rejected": audit.rejected, "keys_throttled": audit.keys_throttled }));
    }
    let comment = if platform == Platform::Nginx { "# " } else { "-- " };
    let wrap = |note: &String| {
        textwrap::fill(note, textwrap::Options::new(100).initial_indent(comment).subsequent_indent(comment))
            + "\n"
    };
    let text = format!("{}\n{}", notes.iter().map(wrap).collect::<String>(), export.text);
    report.set("for", platform);
    report.fields.extend(rule_fields(rule));
    report.set("exact", export.enforced == rule.policy);
    report.set("differences", &export.differences);
    report.set("text", &text);
    (report, text)
}
