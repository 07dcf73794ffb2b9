//! Gives one zone another rate or burst, and leaves the rest of its lines as they are.

use regex::{NoExpand, Regex};

use super::OwnFiles;
use super::edits::Edits;
use crate::gateway::Patched;
use crate::gateway::nginx::parse::Directive;
use crate::gateway::nginx::rate::NginxRate;
use crate::gateway::writing::Written;
use crate::model::text::quoted;
use crate::model::{Quota, Result, bad_input, failed};
use crate::option_name::OptionName;

/// Writes the parameter's new value, or with `None` takes the parameter out.
fn set_parameter(edits: &mut Edits, directive: &Directive, name: &str, value: Option<String>) {
    let written = Regex::new(&format!(r#"\s+["']?{name}=[^\s;]+"#)).expect("it is sound");
    let old = edits.text_of(directive.span);
    let parameter = value.map(|value| format!("{name}={value}"));
    let new = match (written.find(old), parameter) {
        (None, Some(parameter)) => format!("{} {parameter};", old[..old.len() - 1].trim_end()),
        (Some(found), Some(parameter)) => {
            let space = &found.as_str()[..found.len() - found.as_str().trim_start().len()];
            written
                .replace(old, NoExpand(&format!("{space}{parameter}")))
                .into()
        }
        (_, None) => written.replace(old, "").into(),
    };
    edits.replace(
        directive.span.file,
        directive.span.start..directive.span.end,
        new,
    );
}

pub fn patch(files: &OwnFiles, zone: &str, quota: Quota) -> Result<Written> {
    let rate = NginxRate::nearest_to(quota).filter(|rate| rate.counts_as(quota));
    let rate = rate.ok_or_else(|| {
        bad_input!([
            format!(
                "nginx takes whole requests a minute, and so not {}: tune with ",
                quota.rate()
            ),
            OptionName::For.set_to("nginx")
        ])
    })?;
    let mut edits = Edits::of(&files.expanded.files);
    let before = files.read_back(&edits, Vec::new())?;
    let old = before.rules()[before.position(zone)?].quota;
    let names_it = |directive: &&Directive| {
        let mut zones = directive
            .arguments
            .iter()
            .filter_map(|word| word.strip_prefix("zone="));
        zones.any(|value| value.split(':').next() == Some(zone))
    };
    for directive in files
        .http()
        .iter()
        .flat_map(Directive::with_all_inside)
        .filter(names_it)
    {
        match directive.name.as_str() {
            "limit_req_zone" if !rate.counts_as(old) => {
                set_parameter(&mut edits, directive, "rate", Some(rate.to_string()));
            }
            // Once the largest burst moves, every line takes it, as in the replay.
            "limit_req" if quota.burst != old.burst => {
                let burst = (quota.burst > 1).then(|| (quota.burst - 1).to_string());
                set_parameter(&mut edits, directive, "burst", burst);
            }
            _ => {}
        }
    }
    let policy = files.read_back(&edits, Vec::new())?;
    let new = policy.rules()[policy.position(zone)?].quota;
    if !rate.counts_as(new) || new.burst != quota.burst {
        return Err(failed!(
            "read back, the patch gives the zone {} {new} and not {quota}: change its lines yourself",
            quoted(zone)
        ));
    }
    let diff = edits.diff()?;
    let step = if diff.text.is_empty() {
        format!(
            "The zone {} has these numbers already, so the patch is empty.",
            quoted(zone)
        )
    } else {
        diff.how_to_apply()
    };
    Ok(Written {
        text: diff.text,
        steps: vec![step],
        patched: Some(Patched {
            policy,
            rule_names: vec![zone.into()],
            removed: Vec::new(),
        }),
        ..Written::default()
    })
}
