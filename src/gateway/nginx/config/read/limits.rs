//! A block's `limit_req` and `limit_conn` lines, and their settings.

use super::reader::Reader;
use super::values::{status_of, switch_of};
use super::zones::{find_zone, read_use};
use crate::gateway::nginx::config::{BlockLimits, Content, Handling, NewStatus, Places, Rates};
use crate::gateway::nginx::parse::Directive;
use crate::model::Result;
use crate::model::text::printable;
use crate::policy::RuleUse;

const USUAL_STATUS: u16 = 503;

#[derive(Clone)]
pub struct Lines {
    rates: Rates,
    places: Places,
    are_places_a_dry_run: bool,
}

impl Default for Lines {
    fn default() -> Self {
        Self {
            rates: Rates {
                status: USUAL_STATUS,
                ..Rates::default()
            },
            places: Places {
                uses: Vec::new(),
                status: USUAL_STATUS,
            },
            are_places_a_dry_run: false,
        }
    }
}

/// A block inherits its parent's lines of one kind only if it has none of its own.
pub fn read_lines(reader: &mut Reader, directives: &[Directive], outer: &Lines) -> Result<Lines> {
    let mut lines = outer.clone();
    let (mut rates, mut places) = (Vec::new(), Vec::new());
    for directive in directives {
        match directive.name.as_str() {
            "limit_req" => add_use(&mut rates, read_use(directive, &reader.zones)?, directive)?,
            "limit_req_status" => lines.rates.status = status_of(directive)?,
            "limit_req_dry_run" => lines.rates.is_dry_run = switch_of(directive)?,
            "limit_conn" if reader.leaves_out_limit_conn => reader.found.has_limit_conn = true,
            "limit_conn" => add_use(&mut places, read_limit_conn(reader, directive)?, directive)?,
            "limit_conn_status" => lines.places.status = status_of(directive)?,
            "limit_conn_dry_run" => lines.are_places_a_dry_run = switch_of(directive)?,
            _ => {}
        }
    }
    if !rates.is_empty() {
        lines.rates.uses = rates;
    }
    if !places.is_empty() {
        lines.places.uses = places;
    }
    Ok(lines)
}

fn add_use(uses: &mut Vec<RuleUse>, used: RuleUse, directive: &Directive) -> Result<()> {
    if uses.iter().any(|earlier| earlier.rule == used.rule) {
        let problem = "this block uses the zone twice, which nginx refuses: remove one";
        return Err(directive.place.blame(problem));
    }
    uses.push(used);
    Ok(())
}

fn read_limit_conn(reader: &Reader, directive: &Directive) -> Result<RuleUse> {
    let [name, places] = directive.words()[..] else {
        return Err(directive.malformed("limit_conn NAME 10;"));
    };
    let places = places.parse::<u16>().ok().filter(|&places| places > 0);
    let unfit = || {
        directive
            .place
            .blame("limit_conn takes a number from 1 to 65535")
    };
    Ok(RuleUse {
        burst: places.ok_or_else(unfit)?.into(),
        rule: find_zone(directive, &printable(name), &reader.zones)?,
        at_once: None,
    })
}

impl Lines {
    /// Numbers the lines, for a block with this handling.
    pub fn add_to(&self, reader: &mut Reader, handling: &Handling) -> BlockLimits {
        let status = logged_status(reader, self.rates.status, handling);
        let denies = handling.access.iter().any(|&(allows, _)| !allows);
        let has_auth = handling.asks_for_a_password || handling.auth_request.is_some();
        let is_given_anyway = match self.rates.status {
            401 => has_auth,
            403 => has_auth || denies || handling.content == Content::Files,
            404 | 405 => handling.content == Content::Files,
            _ => false,
        };
        let rates = Rates {
            status: status.unwrap_or(self.rates.status),
            hides_refusals: is_given_anyway || status.is_none_or(|status| status < 400),
            ..self.rates.clone()
        };
        let places = if self.are_places_a_dry_run {
            Places::default()
        } else {
            Places {
                status: logged_status(reader, self.places.status, handling)
                    .unwrap_or(self.places.status),
                uses: self.places.uses.clone(),
            }
        };
        reader.found.limits.add(rates, places)
    }
}

/// The status that the log has for a refusal. Returns `None` if an `error_page` makes it unknown.
fn logged_status(reader: &Reader, status: u16, handling: &Handling) -> Option<u16> {
    let Some(page) = handling.error_page(status) else {
        return Some(status);
    };
    let target = page.to.plain_path()?;
    if !target.starts_with(['/', '@']) {
        return None;
    }
    let locations = Directive::named(reader.server, "location");
    let mut its_own =
        locations.filter(|location| location.arguments.last().is_some_and(|path| path == target));
    let returned =
        its_own.find_map(|location| Directive::named(location.children(), "return").next());
    // A `return` with no text is another error, whose status then replaces the first.
    match (
        page.new_status,
        returned.map(|returned| &returned.arguments[..]),
    ) {
        (_, Some([status])) | (NewStatus::OfThePage, Some([status, _])) => status.parse().ok(),
        (NewStatus::OfThePage, _) => None,
        (NewStatus::Same, _) => Some(status),
        (NewStatus::Given(status), _) => Some(status),
    }
}
