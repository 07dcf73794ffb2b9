//! The shape of a rule: which requests it is for, by which key, and what it counts.

use regex::bytes::Regex;

use crate::model::text::{alternatives, printable, shortened};
use crate::model::{Place, Result};
use crate::policy::Condition;
use crate::study::survey::{KeyKind, Keying, Survey, Traffic, commonest, expression_for};
use crate::trace::KeyId;
use crate::trace::field::Filter;
use crate::trace::field::route::{ANY, THE_REST, segments};

const MOST_ROUTES_NAMED: usize = 3;

#[derive(Clone)]
pub struct Shape {
    /// With none, the rule is for every request.
    pub routes: Vec<Vec<u8>>,
    pub method: Option<&'static str>,
    /// The place of its key among the traffic's keyings.
    pub keying: usize,
    /// With any, only the requests that end with these statuses count.
    pub failures: Vec<u16>,
}

/// The commonest values that together make up nine tenths of all.
fn nearly_all<T: Copy>(counts: &[(T, u64)]) -> Vec<T> {
    let total: u64 = counts.iter().map(|(_, count)| count).sum();
    let mut so_far = 0;
    let needed = counts.iter().take_while(|(_, count)| {
        let is_needed = 10 * so_far < 9 * total;
        so_far += count;
        is_needed
    });
    needed.map(|&(value, _)| value).collect()
}

/// The route for all that lies in the deepest folder that holds these, unless that is the whole site.
fn common_folder(routes: &[Vec<u8>]) -> Option<Vec<u8>> {
    let mut folder = Vec::new();
    for segment in segments(&routes[0]) {
        let deeper = [&folder[..], b"/", segment].concat();
        let inside = [&deeper[..], b"/"].concat();
        if !routes.iter().all(|route| route.starts_with(&inside)) {
            break;
        }
        folder = deeper;
    }
    (!folder.is_empty()).then(|| [&folder[..], b"/", THE_REST].concat())
}

impl Shape {
    /// A limit on all the requests of each client.
    pub fn of_a_ceiling() -> Self {
        Self {
            routes: Vec::new(),
            method: None,
            keying: 0,
            failures: Vec::new(),
        }
    }

    /// The shapes that might hold back whoever sent these requests.
    pub fn all_against(survey: &Survey, rows: &[u32]) -> Vec<Self> {
        let traffic = &survey.traffic;
        let is_nearly_all = |count: u64| 10 * count >= 9 * rows.len() as u64;
        let routes = nearly_all(&commonest(rows.iter().map(|&row| traffic.route(row))));
        let routes = Vec::from_iter(
            routes
                .into_iter()
                .map(|route| traffic.routes.names.name(route).to_vec()),
        );
        let mut scopes = vec![Vec::new()];
        if routes.len() > MOST_ROUTES_NAMED {
            scopes.extend(common_folder(&routes).map(|folder| vec![folder]));
        } else if routes.iter().all(|route| !route.is_empty()) {
            scopes.push(routes);
        }
        let methods = commonest(rows.iter().map(|&row| traffic.writing_method(row)));
        let method = methods[0].0.filter(|_| is_nearly_all(methods[0].1));
        let failures = commonest(rows.iter().filter_map(|&row| traffic.failure(row)));
        let mut countings = vec![Vec::new()];
        if 2 * failures.iter().map(|(_, count)| count).sum::<u64>() > rows.len() as u64 {
            let mut statuses = nearly_all(&failures);
            statuses.sort_unstable();
            countings.push(statuses);
        }
        let mut shapes = Vec::new();
        for (keying, by) in traffic.keyings.iter().enumerate() {
            let with_the_key = rows
                .iter()
                .filter(|&&row| !by.names.name(by.of_row[row as usize]).is_empty());
            if 2 * with_the_key.count() < rows.len() {
                continue;
            }
            for routes in &scopes {
                let with = |failures: &Vec<u16>| Self {
                    routes: routes.clone(),
                    method,
                    keying,
                    failures: failures.clone(),
                };
                shapes.extend(countings.iter().map(with));
            }
        }
        shapes
    }

    pub fn keying<'t>(&self, traffic: &'t Traffic) -> &'t Keying {
        &traffic.keyings[self.keying]
    }

    /// How well a rule of this shape would hold against the same behaviour from elsewhere, and how
    /// little it would touch others, as a factor of up to 1.
    pub fn merit(&self, traffic: &Traffic) -> f64 {
        let of_the_key = match self.keying(traffic).kind {
            KeyKind::Address | KeyKind::Name => 1.0,
            KeyKind::Network => 0.92,
            KeyKind::WideNetwork => 0.75,
        };
        let of_the_scope = if self.routes.is_empty() { 0.96 } else { 1.0 };
        let of_the_count = if self.failures.is_empty() { 0.97 } else { 1.0 };
        of_the_key * of_the_scope * of_the_count
    }

    fn expression(&self) -> String {
        let each = Vec::from_iter(self.routes.iter().map(|route| expression_for(route)));
        match &each[..] {
            [only] => format!("^{only}$"),
            several => format!("^({})$", several.join("|")),
        }
        .replace("/.*$", "/")
    }

    /// Each key's rows that the rule applies to, in time order.
    pub fn rows_by_key(&self, traffic: &Traffic, is_wanted: impl Fn(u32) -> bool) -> Vec<Vec<u32>> {
        let expression = Regex::new(&format!("(?-u){}", self.expression()))
            .expect("it is made of escaped words");
        let names = &traffic.routes.names;
        let matches = |route| self.routes.is_empty() || expression.is_match(names.name(route));
        let is_in_scope = Vec::from_iter((0..names.len() as KeyId).map(matches));
        let applies = |&row: &u32| {
            is_in_scope[traffic.route(row) as usize]
                && self
                    .method
                    .is_none_or(|method| traffic.writing_method(row) == Some(method))
                && is_wanted(row)
        };
        let keying = self.keying(traffic);
        let rows = keying
            .keys()
            .map(|key| Vec::from_iter(keying.rows_of(key).iter().copied().filter(applies)));
        rows.filter(|rows| !rows.is_empty()).collect()
    }

    pub fn counts(&self, traffic: &Traffic, row: u32) -> bool {
        self.failures.is_empty() || self.failures.contains(&traffic.statuses[row as usize])
    }

    pub fn conditions(&self) -> Result<Vec<Condition>> {
        let has_identifiers =
            |route: &[u8]| segments(route).any(|segment| segment == ANY || segment == THE_REST);
        let path = match &self.routes[..] {
            [] => None,
            [only] if !has_identifiers(only) => Some(Filter::exactly("path", only)?),
            _ => Some(Filter::matching("path", &self.expression())?),
        };
        let method = self
            .method
            .map(|method| Filter::exactly("method", method.as_bytes()));
        let filters = path.into_iter().chain(method.transpose()?);
        Ok(filters
            .map(|filter| Condition::new(filter, Place::default()))
            .collect())
    }

    pub fn count_if(&self) -> Result<Vec<Condition>> {
        let statuses = Vec::from_iter(self.failures.iter().map(u16::to_string));
        let text = match &statuses[..] {
            [] => return Ok(Vec::new()),
            [only] => format!("status={only}"),
            several => format!("status in {}", several.join(",")),
        };
        Ok(vec![Condition::new(text.parse()?, Place::default())])
    }

    /// A name for the rule, such as `products-by-network`.
    pub fn name(&self, traffic: &Traffic) -> String {
        let words = self.routes.iter().take(1).flat_map(|route| segments(route));
        let is_a_word = |segment: &&[u8]| segment.iter().any(u8::is_ascii_alphabetic);
        let word = words
            .filter(is_a_word)
            .last()
            .unwrap_or(if self.routes.is_empty() {
                b"all"
            } else {
                b"pages"
            });
        let plain = |&byte: &u8| {
            if byte.is_ascii_alphanumeric() {
                char::from(byte)
            } else {
                '-'
            }
        };
        let word = String::from_iter(word.iter().map(plain).take(24));
        let what = if self.failures.is_empty() {
            ""
        } else {
            "-failures"
        };
        format!(
            "{word}{what}-by-{}",
            self.keying(traffic).noun().replace(' ', "-")
        )
    }

    /// What is counted, as in "failed POST requests (401)".
    pub fn what_is_counted(&self) -> String {
        let requests = self
            .method
            .map_or("requests".into(), |method| format!("{method} requests"));
        match &self.failures[..] {
            [] => requests,
            statuses => format!("failed {requests} ({})", alternatives(statuses)),
        }
    }

    /// Where it is counted, as in " to /login". It is empty for the whole site.
    pub fn where_it_is_counted(&self) -> String {
        let routes = self
            .routes
            .iter()
            .map(|route| shortened(&printable(route), 60));
        match &self.routes[..] {
            [] => String::new(),
            _ => format!(" to {}", alternatives(routes)),
        }
    }
}
