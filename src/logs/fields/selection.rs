//! Which requests were chosen and how they were keyed, in terms that a gateway can be given too.

use super::plan::Plan;
use super::slots::Used;
use super::{proxied, sample};
use crate::logs::format::layout::{Cells, Syntax};
use crate::logs::options::ReadOptions;
use crate::model::text::{listed, quoted};
use crate::option_name::OptionName;
use crate::trace::field::address::{Hop, Prefix, is_address};
use crate::trace::field::filter::Filter;
use crate::trace::field::names::{folded, header_in};
use crate::trace::field::part::Part;

/// The part of a request that a field holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Meaning {
    Address,
    Method,
    /// The path once it is decoded, and its dots and doubled slashes are resolved.
    Path,
    PathAsSent,
    PathAndQuery,
    Host,
    User,
    /// The name is in lower case, with underscores for hyphens.
    Header(String),
    /// The names of an argument and a cookie keep their case, since most servers tell cases apart.
    Argument(String),
    Cookie(String),
    /// What the user says holds the field, in a gateway's own variables.
    Variables(String),
    /// A table's own `key`, which could stand for anything.
    PlainKey,
    /// A part of the response, such as the status, or a field that only its author understands.
    Unknown,
}

impl Meaning {
    /// Guesses a field's meaning from its name alone, as servers' logs spell it.
    pub fn of_name(name: &str) -> Self {
        let after = |prefix: &str| {
            let (start, rest) = name.split_at_checked(prefix.len())?;
            start.eq_ignore_ascii_case(prefix).then(|| rest.to_owned())
        };
        match folded(name).as_str() {
            "ip" | "remoteaddr" => Self::Address,
            "method" | "requestmethod" | "httpmethod" => Self::Method,
            "path" => Self::Path,
            "url" | "requesturi" => Self::PathAndQuery,
            "requesthost" | "authority" | "clientrequesthost" | "xhostheader" | "domainname" => {
                Self::Host
            }
            "remoteuser" => Self::User,
            "agent" | "useragent" => Self::Header("user_agent".into()),
            "referer" => Self::Header("referer".into()),
            "forwardedfor" | "xforwardedfor" => Self::Header("x_forwarded_for".into()),
            _ => header_in(name)
                .map(Self::Header)
                .or(after("arg_").map(Self::Argument))
                .or(after("cookie_").map(Self::Cookie))
                .unwrap_or(Self::Unknown),
        }
    }
}

#[derive(Debug, Clone)]
pub struct ChosenField {
    pub name: String,
    pub meaning: Meaning,
}

#[derive(Debug, Clone)]
pub struct ChosenKey {
    pub field: ChosenField,
    pub hop: Option<Hop>,
    pub prefix: Option<Prefix>,
}

#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// The key's parts. This is empty if no field gives the key, as in synthetic traffic.
    pub key: Vec<ChosenKey>,
    pub filters: Vec<(ChosenField, Filter)>,
    pub cost: Vec<String>,
    /// Whether most requests have a forwarded-for list, as they do behind a proxy.
    pub shows_a_proxy: bool,
}

impl Selection {
    /// What the options would choose in an access log, for when there is no file.
    pub fn of_options(options: &ReadOptions) -> Self {
        let field = |name: &str| ChosenField {
            name: name.into(),
            meaning: Meaning::of_name(name),
        };
        let usual = if options.forwarded.is_some() {
            "forwarded-for"
        } else {
            "ip"
        };
        let needs_a_field = options.forwarded.is_some() || options.prefix.is_some();
        let names = if options.key.is_given() || !needs_a_field {
            options.key.0.clone()
        } else {
            vec![usual.into()]
        };
        let key_part = |name: &String| {
            let is_list = folded(name).ends_with("forwardedfor");
            let field = field(name);
            let is_alone = names.len() == 1;
            let hop = options
                .forwarded
                .filter(|_| is_alone || is_list)
                .or(is_list.then_some(Hop::First));
            let prefix = options
                .prefix
                .filter(|_| is_alone || is_list || field.meaning == Meaning::Address);
            ChosenKey { field, hop, prefix }
        };
        Self {
            key: names.iter().map(key_part).collect(),
            filters: options
                .filters
                .0
                .iter()
                .map(|filter| (field(&filter.field), filter.clone()))
                .collect(),
            cost: options.cost.0.clone(),
            shows_a_proxy: false,
        }
    }

    pub fn of_plan(plan: &Plan, sample: &[u8]) -> Self {
        let field = |used: &Used| chosen_field(plan, used, sample);
        Self {
            key: plan
                .key
                .iter()
                .map(|part| ChosenKey {
                    field: field(&part.field),
                    hop: part.hop,
                    prefix: part.prefix,
                })
                .collect(),
            filters: plan
                .filters
                .iter()
                .map(|(used, filter)| (field(used), filter.clone()))
                .collect(),
            cost: plan.cost.parts(),
            shows_a_proxy: proxied::shows_a_proxy(&plan.layout, sample),
        }
    }

    /// Describes the key, as in `the first address of "forwarded-for"`. Returns `None` if no field
    /// gives the key.
    pub fn describe_key(&self) -> Option<String> {
        let part = |ChosenKey { field, hop, prefix }: &ChosenKey| {
            let hop = hop
                .map(|hop| format!("the {hop} address of "))
                .unwrap_or_default();
            let prefix = prefix
                .map(|prefix| format!(" by /{} and /{}", prefix.v4, prefix.v6))
                .unwrap_or_default();
            format!("{hop}{}{prefix}", quoted(&field.name))
        };
        Some(self.key.iter().map(part).collect::<Vec<_>>().join(" + "))
            .filter(|text| !text.is_empty())
    }

    pub fn describe_filters(&self) -> Option<String> {
        Some(listed(
            self.filters.iter().map(|(_, filter)| filter.to_string()),
        ))
        .filter(|text| !text.is_empty())
    }

    /// Whether one gateway configuration can serve both selections, whatever their fields are
    /// called.
    pub fn means_the_same_as(&self, other: &Self) -> bool {
        let key = |selection: &Self| {
            selection
                .key
                .iter()
                .map(|part| (part.field.meaning.clone(), part.hop, part.prefix))
                .collect::<Vec<_>>()
        };
        key(self) == key(other) && self.describe_filters() == other.describe_filters()
    }
}

fn chosen_field(plan: &Plan, used: &Used, sample: &[u8]) -> ChosenField {
    let values = sampled_values(plan, used, sample);
    ChosenField {
        name: used.name.clone(),
        meaning: meaning(plan, used, &values),
    }
}

fn meaning(plan: &Plan, used: &Used, values: &[Vec<u8>]) -> Meaning {
    let layout = &plan.layout;
    let column = plan.columns[used.slot];
    if column >= Cells::OUTSIDE_THE_FILE {
        return Meaning::Unknown;
    }
    let is_the = |name: &str| matches!(layout.lookup(name, OptionName::Where), Ok(Some(field)) if field.column == column);
    let mostly = |test: fn(&[u8]) -> bool| {
        2 * values.iter().filter(|value| test(value)).count() > values.len()
    };
    let by_name = Meaning::of_name(&used.name);
    if matches!(used.part, Part::Address | Part::AddressBeforePort) && is_the("ip") {
        Meaning::Address
    } else if used.part == Part::Method
        || (used.part == Part::Whole && is_the("method") && by_name == Meaning::Method)
    {
        Meaning::Method
    } else if used.part == Part::PathAndQuery || is_the("path") || is_the("url") {
        // Logs disagree about whether a "path" has the query, and whether a "url" has the host.
        let has_a_query = values.iter().any(|value| value.contains(&b'?'));
        let is_nginxs_uri = layout.is_access_log()
            && layout.fields.get(column).is_some_and(|name| name == "uri")
            && !has_a_query;
        match used.part {
            _ if !mostly(|value| value.starts_with(b"/")) => Meaning::Unknown,
            Part::Path | Part::RoutedPath => Meaning::Path,
            Part::Whole if is_nginxs_uri => Meaning::Path,
            Part::Whole if !has_a_query && by_name != Meaning::PathAndQuery => Meaning::PathAsSent,
            _ => Meaning::PathAndQuery,
        }
    } else if is_the("agent") {
        Meaning::Header("user_agent".into())
    } else {
        match (folded(&used.name).as_str(), &layout.syntax) {
            ("user", Syntax::Combined) => Meaning::User,
            ("host", _) if layout.is_access_log() => Meaning::Host,
            ("key", _) => Meaning::PlainKey,
            _ if layout.delimiter().is_some() && mostly(is_address) => Meaning::PlainKey,
            _ => by_name,
        }
    }
}

fn sampled_values(plan: &Plan, used: &Used, sample: &[u8]) -> Vec<Vec<u8>> {
    let mut values = Vec::new();
    sample::visit_rows(&plan.layout, sample, &plan.columns, |cells| {
        if let Some(url) = &plan.joined_url {
            url.fill(cells);
        }
        values.extend(used.get(cells).map(|value| value.to_vec()));
        true
    });
    values
}
