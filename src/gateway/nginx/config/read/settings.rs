//! What a block says about limiting, and what it inherits from the block around it.

use super::limit_conn::{Connections, read_connections};
use super::reader::Reader;
use super::text::read_template;
use super::unseen::{replaced_statuses, unmodelled};
use super::values::{status_of, switch_of};
use super::zones::read_use;
use crate::gateway::nginx::config::Detour;
use crate::gateway::nginx::parse::Directive;
use crate::model::Result;
use crate::model::text::{did_you_mean, quoted};
use crate::policy::Route;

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

#[derive(Clone)]
pub struct Settings {
    pub route: Route,
    pub connections: Connections,
    /// These doubts touch every request that the block handles.
    pub doubts: Vec<usize>,
    pub detours: Vec<Detour>,
    /// Each status that an `error_page` may turn into another, with its doubt.
    pub replaced_statuses: Vec<(u16, usize)>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            route: Route {
                uses: Vec::new(),
                is_dry_run: false,
                refusal_status: 503,
                status_when_busy: 503,
            },
            connections: Connections::default(),
            doubts: Vec::new(),
            detours: Vec::new(),
            replaced_statuses: Vec::new(),
        }
    }
}

/// Each setting is inherited unless the block has its own, wherever in the block that stands.
pub fn read_settings(
    reader: &mut Reader,
    directives: &[Directive],
    outer: &Settings,
) -> Result<Settings> {
    let has = |name: &str| directives.iter().any(|directive| directive.name == name);
    let mut settings = outer.clone();
    settings.route.uses.retain(|_| !has("limit_req"));
    settings
        .detours
        .retain(|detour| detour.directive != "try_files" && !has(&detour.directive));
    settings.doubts.extend(unmodelled(reader, directives));
    if has("error_page") {
        settings.replaced_statuses = replaced_statuses(reader, directives);
    }
    for directive @ Directive { name, place, .. } in directives {
        check_spelling(directive)?;
        let route = &mut settings.route;
        match (name.as_str(), &directive.words()[..]) {
            ("limit_req", _) => {
                let used = read_use(directive, &reader.zones)?;
                if route.uses.iter().any(|earlier| earlier.rule == used.rule) {
                    return Err(place
                        .blame("this block uses the zone twice, which nginx refuses: remove one"));
                }
                route.uses.push(used);
            }
            ("limit_req_dry_run", _) => route.is_dry_run = switch_of(directive)?,
            ("limit_req_status", _) => route.refusal_status = status_of(directive)?,
            ("try_files" | "error_page" | "auth_request" | "mirror", [before @ .., to]) => {
                let statuses = before.iter().filter_map(|word| word.parse().ok());
                settings
                    .detours
                    .extend(read_detour(reader, directive, to, statuses.collect())?);
            }
            ("index", files) => {
                for file in files {
                    let to = if file.starts_with('/') {
                        (*file).into()
                    } else {
                        format!("${{uri}}{file}")
                    };
                    settings
                        .detours
                        .extend(read_detour(reader, directive, &to, Vec::new())?);
                }
            }
            _ => {}
        }
    }
    settings.connections = read_connections(reader, directives, &outer.connections)?;
    Ok(settings)
}

fn read_detour(
    reader: &mut Reader,
    directive: &Directive,
    to: &str,
    statuses: Vec<u16>,
) -> Result<Option<Detour>> {
    if !to.starts_with(['/', '@', '$']) {
        return Ok(None);
    }
    let text = format!(
        "this {} may hand a request on to a location that has limits. A log does not say \
         when that happens, so those limits are not applied",
        directive.name
    );
    Ok(Some(Detour {
        directive: directive.name.clone(),
        to: read_template(reader, to.split('?').next().unwrap_or(to), &directive.place)?,
        statuses,
        doubt: reader.doubt(&directive.place, text, false),
    }))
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
