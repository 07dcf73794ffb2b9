//! Makes up the requests for a server, when there is no trace to replay.

use std::sync::Arc;

use ureq::http::{HeaderName, Method};

use super::plan::{Plan, Planned, Settings};
use super::schedule::{Aim, schedule, wanted_caps};
use crate::model::text::{listed, quoted};
use crate::model::time::{MICROSECOND, approximate};
use crate::model::{Micros, Result, bad_input, failed, message};
use crate::option_name::OptionName;
use crate::policy::{RuleCost, Selector};
use crate::scenario::Variant;
use crate::trace::extras::{SomeFields, WantedField, Wants};
use crate::trace::field::{may_hold_an_address, same_name};
use crate::trace::{Budget, Collector, Workload};

/// The address of a client that no header names. The server sees one for all our requests.
const THIS_MACHINE: &str = "127.0.0.1";
const ADDRESS_HEADERS: &[&str] = &[
    "x-forwarded-for",
    "x-real-ip",
    "cf-connecting-ip",
    "true-client-ip",
];

/// Returns the plan, and the same requests as a trace for the model.
pub fn probe(variant: &Variant, settings: &Settings) -> Result<(Plan, Workload)> {
    if let Some(field) = settings
        .headers
        .iter()
        .find_map(|header| header.field.as_ref())
    {
        return Err(bad_input!(
            "a header takes {{{field}}} from a trace, so name a trace to replay"
        ));
    }
    if let Some(rule) = variant
        .policy
        .rules()
        .iter()
        .find(|rule| matches!(rule.cost, RuleCost::Sum(..)))
    {
        return Err(bad_input!(
            "the rule {} takes its cost from fields, so name a short trace that has them to replay",
            quoted(&rule.name)
        ));
    }
    let mut wants = Wants::default();
    variant.policy.add_to(&mut wants)?;
    let made_up = MadeUp {
        wants: Arc::new(wants),
        settings,
    };
    let clients = clients(settings)?;
    let aim = aim(
        variant,
        &made_up.trace([(Micros::ZERO, clients[0].as_str())])?,
        settings,
    )?;
    let has_two_clients = clients.len() > 1;
    let slots = schedule(aim, has_two_clients, settings.caps)?;

    let uri = settings
        .target
        .with_resource(settings.target.resource().as_bytes());
    let uri = uri.ok_or_else(|| bad_input!("the URL's path must start with /"))?;
    let mut requests = Vec::new();
    for slot in &slots {
        requests.push(Planned {
            at: slot.at,
            phase: slot.phase,
            method: Method::GET,
            uri: uri.clone(),
            headers: settings.headers_for(&[], clients[slot.client].as_bytes(), |_| b"")?,
        });
    }
    let mut plan = Plan {
        requests,
        warnings: Vec::new(),
        slow_answer: aim.slow_answer(),
        wanted_caps: Some(wanted_caps(aim, has_two_clients)?),
    };
    if plan.duration() > settings.caps.most_time {
        return Err(bad_input!([
            format!(
                "it takes {} to reach this limit: raise ",
                approximate(plan.duration())
            ),
            OptionName::MaxDuration
        ]));
    }
    let unknown = made_up
        .wants
        .fields
        .iter()
        .filter(|field| !field.is_optional && made_up.value(field, "").is_none());
    let unknown: Vec<String> = unknown.map(|field| quoted(&field.name)).collect();
    if !unknown.is_empty() {
        plan.warnings.push(message![
            format!(
                "the requests are taken to have nothing in {}. ",
                listed(unknown)
            ),
            "To give them values, replay a short trace"
        ]);
    }
    let sent = slots
        .iter()
        .map(|slot| (slot.at, clients[slot.client].as_str()));
    Ok((plan, made_up.trace(sent)?))
}

/// The one or two clients. Made-up ones differ from run to run, so that a second test does not find
/// the first one's counts. They are addresses set aside for benchmarks, and so suit any header.
fn clients(settings: &Settings) -> Result<Vec<String>> {
    if settings.client_header.is_none() {
        return Ok(vec![THIS_MACHINE.into()]);
    } else if !settings.clients.is_empty() {
        return Ok(settings.clients.clone());
    }
    let mut random = [0; 2];
    getrandom::fill(&mut random).map_err(|cause| failed!("cannot get random bytes: {cause}"))?;
    Ok([18, 19]
        .map(|network| format!("198.{network}.{}.{}", random[0], random[1]))
        .into())
}

/// Finds the rule that such requests reach first, under the algorithm that gives it the most room.
fn aim(variant: &Variant, sample: &Workload, settings: &Settings) -> Result<Aim> {
    let columns = sample.in_memory()?.0;
    let mut aims = Vec::new();
    for set in variant.sets() {
        let mut claims = Vec::new();
        Selector::new(&set, &sample.legend).select_row(&mut claims, columns, 0);
        let each = claims.iter().filter(|claim| claim.cost > 0).map(|claim| {
            let quota = claim.terms.quota;
            Aim {
                capacity: claim.terms.capacity() / claim.cost,
                interval: quota.rate().time_of(claim.cost).max(MICROSECOND),
                window: quota.window,
                is_bucket: claim.terms.algorithm.has_burst(),
            }
        });
        aims.extend(each.min_by_key(|aim| aim.capacity));
    }
    let is_bucket = aims.iter().all(|aim| aim.is_bucket);
    aims.into_iter()
        .max_by_key(|aim| aim.capacity)
        .map(|aim| Aim { is_bucket, ..aim })
        .ok_or_else(|| {
            bad_input!(
                "no rule of {} limits a GET of {}: give a URL that one does, or a short trace to \
                 replay",
                variant.policy.label(),
                settings.target
            )
        })
}

/// The fields of the made-up requests.
struct MadeUp<'a> {
    wants: Arc<Wants>,
    settings: &'a Settings,
}

impl MadeUp<'_> {
    fn trace<'c>(&self, sent: impl IntoIterator<Item = (Micros, &'c str)>) -> Result<Workload> {
        let mut collector = Collector::wanting(Arc::clone(&self.wants), Budget::unlimited());
        for (time, client) in sent {
            let fields = self.wants.fields.iter();
            let values: Vec<_> = fields.map(|field| self.value(field, client)).collect();
            collector.push_with(time, client.as_bytes(), 1, &SomeFields(&values))?;
        }
        collector.finish()
    }

    /// What the server would find in a field, or `None` if that cannot be known.
    fn value<'v>(&'v self, field: &WantedField, client: &'v str) -> Option<&'v str> {
        let Settings {
            target,
            client_header,
            headers,
            ..
        } = self.settings;
        let is = |name: &str| same_name(&field.name, name);
        let is_header = |name: &HeaderName| {
            let name = name.as_str();
            is(name) || is(&format!("http-{name}")) || name.strip_prefix("x-").is_some_and(is)
        };
        if client_header.as_ref().is_some_and(is_header) {
            Some(client)
        } else if let Some(header) = headers.iter().find(|header| is_header(&header.name)) {
            Some(&header.before)
        } else if is("method") {
            Some("GET")
        } else if is("path") {
            target.resource().split('?').next()
        } else if is("url") || is("uri") {
            Some(target.resource())
        } else if is("host") {
            Some(target.host())
        } else if is("server_port") {
            Some(target.port())
        } else if field.name.starts_with("http_") && field.is_optional {
            Some("")
        } else if may_hold_an_address(&field.name) {
            let holds_it = |name: &HeaderName| ADDRESS_HEADERS.contains(&name.as_str());
            let is_client =
                client_header.as_ref().is_some_and(holds_it) || self.is_the_only_key(field);
            Some(if is_client { client } else { THIS_MACHINE })
        } else {
            self.is_the_only_key(field).then_some(client)
        }
    }

    /// If the policy tells clients apart by one field, that is what the client header stands for.
    fn is_the_only_key(&self, field: &WantedField) -> bool {
        let mut in_keys = self
            .wants
            .fields
            .iter()
            .filter(|other| other.is_in_a_key)
            .peekable();
        in_keys.peek().is_some() && in_keys.all(|other| other.name == field.name)
    }
}
