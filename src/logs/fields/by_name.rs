//! Finds fields by the names that people and servers give them.

use crate::logs::format::access_log::FirstExtra;
use crate::logs::format::layout::{FileLayout, MOST_JSON_FIELDS, Syntax};
use crate::logs::source::input::IF_NOT_TEXT;
use crate::logs::times::names::{TIME_NAMES, stem_and_unit};
use crate::model::text::{did_you_mean, listed, quoted, shortened};
use crate::model::{Error, Message, Result, bad_input, message};
use crate::option_name::OptionName;
use crate::trace::field::names::{KEY_NAMES, folded, header_in, is_key_name, same_name};
use crate::trace::field::part::Part;

/// The names that work for every access log, and the fields that each stands for.
const COMMON_NAMES: &[(&str, Part, &[&str])] = &[
    (
        "ip",
        Part::Address,
        &[
            "requestclientip",
            "requestremoteip",
            "clienthost",
            "clientip",
            "remoteaddr",
            "cip",
        ],
    ),
    (
        "ip",
        Part::Address,
        &[
            "downstreamremoteaddress",
            "httprequestremoteip",
            "httprequestclientip",
            "requestremoteaddr",
            "clientaddr",
        ],
    ),
    (
        "ip",
        Part::Address,
        &[
            "remoteip",
            "sourceip",
            "srcip",
            "ipaddress",
            "remoteaddress",
            "remotehost",
        ],
    ),
    ("ip", Part::AddressBeforePort, &["clientport"]),
    (
        "user",
        Part::Whole,
        &[
            "remoteuser",
            "csusername",
            "clientusername",
            "userid",
            "requester",
        ],
    ),
    (
        "method",
        Part::Whole,
        &[
            "requestmethod",
            "csmethod",
            "clientrequestmethod",
            "httpmethod",
        ],
    ),
    (
        "method",
        Part::Whole,
        &[
            "httprequestrequestmethod",
            "httprequestmethod",
            "httprequesthttpmethod",
            "datatagsmethod",
        ],
    ),
    ("method", Part::Method, &["request"]),
    (
        "path",
        Part::Path,
        &[
            "csuristem",
            "requestpath",
            "clientrequestpath",
            "requesturi",
            "clientrequesturi",
        ],
    ),
    (
        "path",
        Part::Path,
        &[
            "uri",
            "url",
            "request",
            "csuri",
            "requesturl",
            "httprequestrequesturl",
        ],
    ),
    (
        "path",
        Part::Path,
        &["datatagsurl", "resourcepath", "httprequesturi"],
    ),
    (
        "url",
        Part::Url,
        &[
            "requesturi",
            "clientrequesturi",
            "request",
            "csuri",
            "requesturl",
        ],
    ),
    ("url", Part::Url, &["httprequestrequesturl", "datatagsurl"]),
    (
        "url",
        Part::PathAndQuery,
        &[
            "uri",
            "csuristem",
            "requestpath",
            "clientrequestpath",
            "path",
            "resourcepath",
            "httprequesturi",
        ],
    ),
    (
        "status",
        Part::Whole,
        &[
            "scstatus",
            "elbstatuscode",
            "downstreamstatus",
            "edgeresponsestatus",
        ],
    ),
    (
        "status",
        Part::Whole,
        &[
            "statuscode",
            "responsecode",
            "responsestatus",
            "httpstatus",
            "httprequeststatus",
            "datatagsstatus",
        ],
    ),
    (
        "bytes",
        Part::Whole,
        &["scbytes", "sentbytes", "bodybytessent", "bytessent", "size"],
    ),
    (
        "bytes",
        Part::Whole,
        &[
            "downstreamcontentsize",
            "edgeresponsebytes",
            "responsesize",
            "responselength",
        ],
    ),
    (
        "bytes",
        Part::Whole,
        &["httprequestresponsesize", "responsecontentsize"],
    ),
    (
        "agent",
        Part::Whole,
        &[
            "useragent",
            "csuseragent",
            "httpuseragent",
            "requestheadersuseragent",
        ],
    ),
    (
        "agent",
        Part::Whole,
        &[
            "requestuseragent",
            "clientrequestuseragent",
            "httprequestuseragent",
            "httprequestheadersuseragent",
        ],
    ),
    (
        "forwardedfor",
        Part::Whole,
        &["xforwardedfor", "httpxforwardedfor", "csxforwardedfor"],
    ),
    (
        "forwardedfor",
        Part::Whole,
        &[
            "requestheadersxforwardedfor",
            "requestxforwardedfor",
            "httprequestheadersxforwardedfor",
            "extra1",
        ],
    ),
];

/// The names of a query that a log writes apart from its path.
const QUERY_NAMES: &[&str] = &[
    "csuriquery",
    "args",
    "querystring",
    "clientrequestquery",
    "httprequestargs",
];

/// A column, or a part of one.
#[derive(Debug, Clone)]
pub struct Field {
    pub name: String,
    pub column: usize,
    pub part: Part,
}

impl FileLayout {
    pub fn whole(&self, column: usize) -> Field {
        let name = self.fields[column].clone();
        let part = Part::by_name(&name);
        Field { name, column, part }
    }

    fn matching(&self, test: impl Fn(&str) -> bool) -> Vec<usize> {
        (0..self.fields.len())
            .filter(|&column| test(&self.fields[column]))
            .collect()
    }

    /// Returns the only one of `columns`, if any. Several are an error, which tells the user to
    /// choose with `option`.
    fn only(&self, columns: &[usize], option: OptionName) -> Result<Option<Field>> {
        let [first, second, ..] = *columns else {
            return Ok(columns.first().map(|&column| self.whole(column)));
        };
        let names = listed(columns.iter().map(|&column| quoted(&self.fields[column])));
        let choice = if self.fields[first] == self.fields[second] {
            message!["by its number, as in ", option.set_to(first + 1)]
        } else {
            message![
                "with ",
                option,
                ", as in ",
                option.set_to(quoted(&self.fields[first]))
            ]
        };
        Err(bad_input!([
            "{names} could each be the {option} column. Choose one ",
            choice
        ]))
    }

    /// The field that the user means by `name`, if there is one.
    pub fn lookup(&self, name: &str, option: OptionName) -> Result<Option<Field>> {
        for columns in [
            self.matching(|field| field == name),
            self.matching(|field| same_name(field, name)),
        ] {
            if let Some(field) = self.only(&columns, option)? {
                return Ok(Some(field));
            }
        }
        let common = folded(name);
        let aliases = COMMON_NAMES.iter().filter(|entry| entry.0 == common);
        let aliased = aliases
            .flat_map(|&(_, part, fields)| fields.iter().map(move |field| (part, field)))
            .find_map(|(part, &wanted)| {
                let column = self
                    .fields
                    .iter()
                    .position(|field| folded(field) == wanted)?;
                if wanted == "extra1" && self.first_extra == FirstExtra::Other {
                    return None;
                }
                let is_routed = part == Part::Path
                    && wanted == "uri"
                    && matches!(self.syntax, Syntax::Template { .. });
                let part = if is_routed { Part::RoutedPath } else { part };
                let is_log_spelling = matches!(self.syntax, Syntax::Combined | Syntax::W3c(_))
                    || !matches!(part, Part::Whole | Part::Address);
                Some(Field {
                    name: if is_log_spelling {
                        name.into()
                    } else {
                        self.fields[column].clone()
                    },
                    column,
                    part,
                })
            });
        let numbered = name.parse().ok().filter(|number| {
            self.delimiter().is_some() && (1..=self.fields.len()).contains(number)
        });
        let column = numbered
            .map(|number: usize| number - 1)
            .or_else(|| self.header_column(name));
        Ok(aliased.or(column.map(|column| self.whole(column))))
    }

    /// Finds a request's header by its own name, such as `x-api-key`, or by nginx's name for it.
    fn header_column(&self, name: &str) -> Option<usize> {
        // A client can send a header of any name, so a plain word such as "cost" is never read as a
        // header.
        const PLAIN_HEADERS: [&str; 5] = ["authorization", "cookie", "host", "origin", "referer"];
        let header = name.strip_prefix("http_").unwrap_or(name);
        if !name.contains(['-', '_']) && !PLAIN_HEADERS.contains(&folded(name).as_str()) {
            return None;
        }
        self.fields
            .iter()
            .position(|field| header_in(field).is_some_and(|own| same_name(&own, header)))
    }

    pub fn require(&self, name: &str, option: OptionName) -> Result<Field> {
        self.lookup(name, option)?
            .ok_or_else(|| self.lacks(name, option.into(), &[]))
    }

    /// Says that there is no such field, neither in the file nor among `others`.
    pub fn lacks(&self, name: &str, purpose: Message, others: &[Field]) -> Error {
        let others = || others.iter().map(|field| field.name.as_str());
        let nearest = did_you_mean(name, self.known_names().into_iter().chain(others()));
        let also = match listed(others()) {
            none if none.is_empty() => none,
            names => format!("Lookup tables add {names}. "),
        };
        self.missing(
            message!["no column ", quoted(name), " for ", purpose, nearest],
            also.into(),
        )
    }

    /// The names by which the user can ask for a field.
    fn known_names(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self
            .fields
            .iter()
            .map(String::as_str)
            .filter(|name| !name.is_empty())
            .collect();
        if self.is_access_log() {
            let common = [
                "ip",
                "method",
                "path",
                "url",
                "status",
                "bytes",
                "agent",
                "forwarded-for",
            ];
            let extra = |name: &&str| !self.fields.iter().any(|field| field == name);
            names.extend(
                common
                    .into_iter()
                    .filter(extra)
                    .filter(|name| matches!(self.lookup(name, OptionName::Key), Ok(Some(_)))),
            );
        }
        names
    }

    fn missing(&self, problem: Message, fix: Message) -> Error {
        let is_capped =
            matches!(self.syntax, Syntax::JsonLines) && self.fields.len() == MOST_JSON_FIELDS;
        let cap = if is_capped {
            "Only the first 5,000 fields of JSON are known: pick out those that matter, as \
             with jq. "
        } else {
            ""
        };
        bad_input!([
            problem,
            ". {cap}",
            fix,
            "The columns are: ",
            shortened(&self.known_names().join(", "), 1500)
        ])
    }

    pub fn usual_time(&self) -> Result<Field> {
        for group in TIME_NAMES {
            let columns = self.matching(|field| group.contains(&stem_and_unit(field).0.as_str()));
            if let Some(field) = self.only(&columns, OptionName::Time)? {
                return Ok(field);
            }
        }
        Err(self.missing(
            "no column looks like the time".into(),
            message!["Name it with ", OptionName::Time, ". {IF_NOT_TEXT}. "],
        ))
    }

    fn key_columns(&self) -> Vec<usize> {
        self.matching(is_key_name)
    }

    pub fn has_key_column(&self) -> bool {
        !self.key_columns().is_empty()
    }

    pub fn usual_key(&self) -> Result<Field> {
        let option = OptionName::Key;
        if self.is_access_log()
            && let Some(address) = self
                .lookup("ip", option)?
                .or(self.lookup("forwarded-for", option).ok().flatten())
        {
            return Ok(address);
        }
        self.only(&self.key_columns(), option)?.ok_or_else(|| {
            self.missing(
                "no column looks like the key".into(),
                message![
                    "Name it with ",
                    OptionName::Key,
                    ", or give ",
                    OptionName::NoKey,
                    " for one shared limit. "
                ],
            )
        })
    }

    pub fn query_column(&self) -> Option<usize> {
        self.fields
            .iter()
            .position(|field| QUERY_NAMES.contains(&folded(field).as_str()))
    }

    pub fn is_address(&self, field: &Field) -> bool {
        // A column named "client" may just as well hold customers' names.
        matches!(field.part, Part::Address | Part::AddressBeforePort)
            && !KEY_NAMES.contains(&folded(&field.name).as_str())
    }

    pub fn is_forwarded_for(&self, field: &Field) -> bool {
        folded(&field.name).ends_with("forwardedfor")
    }
}
