//! Turns the directives of the `http` block into a [`Configuration`].
//!
//! Each of the other files here adds to [`Reader`] the part that reads its own directives.

use fancy_regex::Regex;
use foldhash::{HashMap, HashSet};

use super::files::Expanded;
use super::router::Configuration;
use super::server::Servers;
use super::settings::Settings;
use super::syntax::Directive;
use super::unseen::Unlogged;
use super::zones::{Key, Zone};
use crate::gateway::{self, Assumption};
use crate::model::text::{count, quoted};
use crate::model::{Place, Result, bad_input};
use crate::rules::{Route, Rulebook};
use crate::trace::extras::Doubt;

/// Maps may use one another this deep at the most, so the stack is safe.
const MOST_VARIABLES: usize = 500;

#[derive(Default)]
pub struct Reader<'a> {
    pub http: &'a [Directive],
    pub assumed: &'a [Assumption],
    pub leaves_out_limit_conn: bool,
    pub zones: Vec<Zone>,
    pub routes: Vec<Route>,
    /// Each variable that can bear on a limit, and where it is first used.
    pub variables: Vec<(String, Place)>,
    pub assigned_names: HashSet<String>,
    pub fields: Vec<String>,
    pub regexes: HashMap<(String, bool), Option<Regex>>,
    pub unlogged: Vec<Unlogged>,
    doubts: Vec<Doubt>,
    doubt_numbers: HashMap<(String, String), usize>,
}

pub fn read(
    title: &str,
    expanded: &Expanded,
    options: &gateway::Configuration,
) -> Result<Configuration> {
    // A file that is made to be included in the `http` block is taken for that block.
    let http = expanded
        .directives
        .iter()
        .find(|directive| directive.name == "http");
    let mut reader = Reader {
        http: http.map_or(&expanded.directives, Directive::children),
        assumed: options.assumed,
        leaves_out_limit_conn: options.takes_only_rates,
        ..Reader::default()
    };
    let keys = reader.read_zones()?;
    let whole_file = Place {
        name: title.into(),
        line: String::new(),
    };
    // A `set` matters only if its variable is used, and may itself use others. So the servers are
    // read again until no more variables turn up.
    let (servers, sources) = loop {
        let known = (reader.variables.len(), reader.assigned_names.len());
        let servers = reader.read_servers(&whole_file)?;
        let mut sources = Vec::new();
        while let Some((name, place)) = reader.variables.get(sources.len()).cloned() {
            if sources.len() == MOST_VARIABLES {
                return Err(place.blame(format!(
                    "the limits depend on over {MOST_VARIABLES} variables: use fewer"
                )));
            }
            sources.push(reader.source_of(&name, &place)?);
        }
        if known == (reader.variables.len(), reader.assigned_names.len()) {
            break (servers, sources);
        }
    };
    if reader.routes.iter().all(|route| route.uses.is_empty()) {
        let lack = match options.takes_only_rates {
            true => "no limit_req, and this command takes only limits on a rate",
            false => "no limit_req or limit_conn, so it limits nothing",
        };
        return Err(bad_input!(
            "{title} has {lack}. If other files hold the servers, \
             give the main file or the output of `nginx -T`"
        ));
    }

    let (merges_slashes, if_slashes_double) = reader.slash_merging();
    let if_answered_early = reader.early_status_doubt(&whole_file);
    let mut input = |name: &str, also_known_as: &[&str], without_it| {
        let is_it = |(known, _): &&(String, Place)| {
            known == name || also_known_as.contains(&known.as_str())
        };
        let place = reader
            .variables
            .iter()
            .find(is_it)
            .map_or(&whole_file, |(_, place)| place)
            .clone();
        reader.input(name, &place, without_it)
    };
    Ok(Configuration {
        address: input(
            "remote_addr",
            &["binary_remote_addr"],
            "each key is taken for one address",
        ),
        target: input(
            "request_uri",
            &["uri"],
            "every request is taken to be for /",
        ),
        host: input("host", &[], "it is taken to be the server's name"),
        port: input("server_port", &[], "it is taken to be empty"),
        method: input("request_method", &[], "it is taken to be empty"),
        status: input("status", &[], "it is taken to be empty"),
        merges_slashes,
        if_slashes_double,
        if_answered_early,
        always_in_doubt: expanded
            .doubts
            .iter()
            .map(|doubt| reader.doubt(&doubt.place, doubt.text.clone(), true))
            .collect(),
        servers,
        sources,
        keys,
        unlogged: reader.unlogged,
        zones: reader.zones,
        routes: reader.routes,
        fields: reader.fields,
        doubts: reader.doubts,
    })
}

impl Reader<'_> {
    /// Returns the different keys that the zones have.
    fn read_zones(&mut self) -> Result<Vec<Key>> {
        let (mut texts, mut keys) = (Vec::<String>::new(), Vec::new());
        let http = self.http;
        let named = |name| http.iter().filter(move |directive| directive.name == name);
        let of_connections = (!self.leaves_out_limit_conn).then(|| named("limit_conn_zone"));
        for directive in named("limit_req_zone").chain(of_connections.into_iter().flatten()) {
            let zone = Zone::read(directive, |text| {
                if !texts.iter().any(|known| known == text) {
                    keys.push(self.template(text, &directive.place)?);
                    texts.push(text.into());
                }
                Ok(texts.iter().take_while(|known| *known != text).count())
            })?;
            if let Some(earlier) = self.zones.iter().find(|earlier| earlier.name == zone.name) {
                return Err(zone.place.blame(format!(
                    "the zone {} is declared at {} too: remove one",
                    quoted(&zone.name),
                    earlier.place
                )));
            }
            if self.zones.len() == Rulebook::MOST_RULES {
                return Err(zone.place.blame(format!(
                    "there are over {} zones: use fewer",
                    count(Rulebook::MOST_RULES as u64)
                )));
            }
            self.zones.push(zone);
        }
        Ok(keys)
    }

    fn read_servers(&mut self, whole_file: &Place) -> Result<Servers> {
        let mut servers = Servers::default();
        self.unlogged.clear();
        let is_a_server =
            |directive: &&Directive| directive.name == "server" && directive.block.is_some();
        if !self.http.iter().any(|directive| is_a_server(&directive)) {
            self.add_server(&mut servers, self.http, whole_file, &Settings::default())?;
            return Ok(servers);
        }
        let settings = self.settings(self.http, &Settings::default())?;
        for server in self.http.iter().filter(is_a_server) {
            self.add_server(&mut servers, server.children(), &server.place, &settings)?;
        }
        Ok(servers)
    }

    /// Numbers a route. Blocks that limit alike share one.
    pub fn route(&mut self, route: Route) -> usize {
        self.routes
            .iter()
            .position(|known| *known == route)
            .unwrap_or_else(|| {
                self.routes.push(route);
                self.routes.len() - 1
            })
    }

    pub fn doubt(&mut self, place: &Place, text: String, is_a_directive: bool) -> usize {
        *self
            .doubt_numbers
            .entry((place.name.clone(), text.clone()))
            .or_insert_with(|| {
                self.doubts.push(Doubt {
                    place: place.clone(),
                    text,
                    is_a_directive,
                });
                self.doubts.len() - 1
            })
    }
}
