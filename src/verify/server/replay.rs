//! Turns a short trace into requests for a server.

use ureq::http::Method;

use super::plan::{Caps, Phase, Plan, Planned, Settings};
use super::target::{Header, header_name};
use crate::model::text::{count, listed, quoted};
use crate::model::time::approximate;
use crate::model::{Micros, Place, Result, bad_input, message};
use crate::option_name::OptionName;
use crate::trace::Workload;
use crate::trace::extras::{KeyRecipe, Wants};
use crate::trace::field::{may_hold_an_address, same_name};

const METHOD: &str = "method";
/// The fields that may hold what was asked for. The first that a request has is used.
const RESOURCES: [&str; 3] = ["url", "uri", "path"];

/// A field's text is kept by asking for it as a key.
fn recipe(field: &str) -> KeyRecipe {
    KeyRecipe {
        fields: vec![field.into()],
        prefix: None,
    }
}

pub struct Replay<'a> {
    settings: &'a Settings,
    /// The headers that the policy's own fields stand for, such as `http_x_plan` and `host`.
    implied: Vec<Header>,
    /// The fields that the policy uses, and that no request will carry.
    unsent: Vec<String>,
}

impl<'a> Replay<'a> {
    /// `wants` holds what the policy needs, and gets what the requests need.
    pub fn new(settings: &'a Settings, wants: &mut Wants) -> Result<Self> {
        let (mut implied, mut unsent) = (Vec::new(), Vec::new());
        for field in &wants.fields {
            let name = field.name.as_str();
            let header = name
                .strip_prefix("http_")
                .or(Some(name).filter(|&name| name == "host"));
            let named = settings
                .headers
                .iter()
                .filter_map(|header| header.field.as_deref());
            let is_sent = named
                .chain(RESOURCES)
                .chain([METHOD])
                .any(|sent| same_name(sent, name));
            let is_client = settings.client_header.is_some()
                && (field.is_in_a_key || may_hold_an_address(name));
            match header {
                Some(header) if !is_sent => implied.push(Header::of_field(
                    header_name(&header.replace('_', "-"))?,
                    name,
                )),
                _ if is_sent || is_client || field.is_optional => {}
                _ => unsent.push(quoted(name)),
            }
        }
        let place = Place {
            name: "a header".into(),
            line: String::new(),
        };
        for field in settings
            .headers
            .iter()
            .filter_map(|header| header.field.as_ref())
        {
            wants.add_key(&recipe(field), &place)?;
        }
        let of_the_policy = implied.iter().filter_map(|header| header.field.as_deref());
        for field in of_the_policy.chain(RESOURCES).chain([METHOD]) {
            wants.optionally(|wants| wants.add_key(&recipe(field), &place))?;
        }
        unsent.sort();
        unsent.dedup();
        Ok(Self {
            settings,
            implied,
            unsent,
        })
    }

    pub fn plan(&self, workload: &Workload) -> Result<Plan> {
        self.check_size(workload)?;
        let plan_row = |row| {
            self.planned(workload, row)
                .map_err(|error| error.at(format!("request {}", row + 1)))
        };
        let rows = 0..workload.facts.requests as usize;
        let unsent = (!self.unsent.is_empty()).then(|| {
            message![
                format!(
                    "the policy uses {}, which no request will carry. ",
                    listed(&self.unsent)
                ),
                "Unless the server finds that out for itself, send it with ",
                OptionName::Header.set_to("'Name: {field}'")
            ]
        });
        Ok(Plan {
            requests: rows.map(plan_row).collect::<Result<_>>()?,
            warnings: unsent.into_iter().collect(),
            slow_answer: Micros::MAX,
            wanted_caps: None,
        })
    }

    fn check_size(&self, workload: &Workload) -> Result<()> {
        let facts = &workload.facts;
        let Caps {
            most_requests,
            most_time,
        } = self.settings.caps;
        let (problem, cap) = if facts.requests > most_requests as u64 {
            let problem = format!(
                "has {} requests, and the cap is {}",
                count(facts.requests),
                count(most_requests as u64)
            );
            (problem, OptionName::MaxRequests)
        } else if facts.end - facts.start > most_time {
            let problem = format!(
                "lasts {}, and the cap is {}",
                approximate(facts.end - facts.start),
                approximate(most_time)
            );
            (problem, OptionName::MaxDuration)
        } else if facts.keys > 1 && self.settings.client_header.is_none() {
            return Err(bad_input!([
                format!(
                    "the trace has {} clients, and the server would see one: name the header that \
                     tells them apart with ",
                    count(facts.keys)
                ),
                OptionName::ClientHeader,
                ", or give ",
                OptionName::NoKey
            ]));
        } else {
            return Ok(());
        };
        Err(bad_input!([
            "the trace {problem}: take a part of it with ",
            OptionName::From,
            " and ",
            OptionName::Until,
            ", or raise ",
            cap
        ]))
    }

    fn planned(&self, workload: &Workload, row: usize) -> Result<Planned> {
        let columns = workload.in_memory()?.0;
        let request = columns.get(row);
        let client = columns.names.name(request.key);
        let text_of = |field: &str| {
            let key = workload.legend.wants().number_of_key(&recipe(field));
            let key = key.expect("it was added");
            workload
                .legend
                .text_of_key(key, &columns.extras, row, client)
        };
        let method = match text_of(METHOD) {
            b"" => Method::GET,
            text => Method::from_bytes(text)
                .ok()
                .filter(|method| method != Method::CONNECT)
                .ok_or_else(|| unsendable(text, "method"))?,
        };
        let target = &self.settings.target;
        let resource = RESOURCES
            .into_iter()
            .map(text_of)
            .find(|text| !text.is_empty());
        let resource = resource.map_or(target.resource().as_bytes(), without_server);
        Ok(Planned {
            at: request.time - workload.facts.start,
            phase: Phase::Replay,
            method,
            uri: target
                .with_resource(resource)
                .ok_or_else(|| unsendable(resource, "path"))?,
            headers: self.settings.headers_for(&self.implied, client, text_of)?,
        })
    }
}

/// Some logs hold whole URLs. Their hosts are never contacted.
fn without_server(url: &[u8]) -> &[u8] {
    match url
        .strip_prefix(b"http://")
        .or(url.strip_prefix(b"https://"))
    {
        Some(rest) => memchr::memchr(b'/', rest).map_or(b"/", |slash| &rest[slash..]),
        None => url,
    }
}

fn unsendable(text: &[u8], what: &str) -> crate::model::Error {
    bad_input!([
        format!(
            "{} is not a {what} that can be sent: leave such requests out with ",
            quoted(text)
        ),
        OptionName::Where
    ])
}
