//! What a block says, and what it inherits from the block around it.

use super::handling::{read_handling, usual_handling};
use super::limits::{Lines, read_lines};
use super::reader::Reader;
use super::real_ip::read_real_ip;
use crate::gateway::nginx::config::{Content, Handling, Open, RealIp};
use crate::gateway::nginx::parse::Directive;
use crate::model::text::{did_you_mean, quoted};
use crate::model::{Place, Result};
use crate::policy::Point;

const KNOWN: [&str; 10] = [
    "limit_req",
    "limit_req_zone",
    "limit_req_status",
    "limit_req_dry_run",
    "limit_req_log_level",
    "limit_conn",
    "limit_conn_zone",
    "limit_conn_status",
    "limit_conn_dry_run",
    "limit_conn_log_level",
];

pub struct Settings {
    pub lines: Lines,
    pub handling: Handling,
    pub real_ip: RealIp,
    pub early_code: Option<Open>,
    pub is_internal: bool,
    pub merges_slashes: bool,
}

impl Settings {
    /// What holds where nothing is said.
    pub fn usual(reader: &mut Reader, place: &Place) -> Result<Self> {
        Ok(Self {
            lines: Lines::default(),
            handling: usual_handling(reader, place)?,
            real_ip: RealIp::default(),
            early_code: None,
            is_internal: false,
            merges_slashes: true,
        })
    }
}

pub fn read_settings(
    reader: &mut Reader,
    directives: &[Directive],
    outer: &Settings,
) -> Result<Settings> {
    directives.iter().try_for_each(check_spelling)?;
    let named = |name| Directive::named(directives, name);
    // Who answers is said for each block alone. A module may be switched on for a whole server.
    let inherited = Handling {
        content: match outer.handling.content {
            Content::Upstream => Content::Files,
            other => other,
        },
        ..outer.handling.inside()
    };
    let early_code = directives
        .iter()
        .find(|directive| directive.name.contains("rewrite_by_lua"));
    let early_code = early_code.map(|code| reader.open(Point::Scripts, &code.place));
    let merge_slashes = named("merge_slashes").next();
    Ok(Settings {
        lines: read_lines(reader, directives, &outer.lines)?,
        handling: read_handling(reader, directives, inherited)?,
        real_ip: read_real_ip(reader, directives, &outer.real_ip)?,
        early_code: early_code.or(outer.early_code),
        is_internal: outer.is_internal || named("internal").next().is_some(),
        merges_slashes: merge_slashes.map_or(outer.merges_slashes, |own| own.words() != ["off"]),
    })
}

/// Unknown directives are passed over, so a misspelt limiting directive would silently drop a
/// limit.
fn check_spelling(
    Directive {
        name,
        arguments,
        place,
        ..
    }: &Directive,
) -> Result<()> {
    let plain = name.replace('-', "_").to_lowercase();
    let is_near = |known: &str| plain.starts_with(known) || strsim::osa_distance(name, known) == 1;
    let is_a_slip = is_near("limit_req") || is_near("limit_conn");
    if is_a_slip && !KNOWN.contains(&name.as_str()) {
        return Err(place.blame(format!(
            "nginx has no directive {}{}",
            quoted(name),
            did_you_mean(name, KNOWN)
        )));
    }
    match arguments
        .windows(2)
        .find(|pair| KNOWN.contains(&pair[0].as_str()))
    {
        Some(pair) => Err(place.blame(format!(
            "{} has no ; before {}: add one",
            quoted(name),
            pair[0]
        ))),
        None => Ok(()),
    }
}
