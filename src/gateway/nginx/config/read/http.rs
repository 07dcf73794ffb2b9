//! Reads the `http` block, which holds everything else.

use super::reader::Reader;
use super::server::add_server;
use super::settings::{Settings, read_settings};
use super::unseen::{early_status_doubt, slash_merging};
use super::variables::{read_input, source_of};
use super::zones::read_zones;
use crate::gateway::ConfigurationOptions;
use crate::gateway::nginx::config::{Configuration, Servers};
use crate::gateway::nginx::parse::{Directive, Expanded};
use crate::model::{Place, Result, bad_input};

/// Bounding the variables bounds how deeply maps can use one another, which protects the stack.
const MOST_VARIABLES: usize = 500;

pub fn read_http(
    title: &str,
    expanded: &Expanded,
    options: &ConfigurationOptions,
) -> Result<Configuration> {
    // A file that is made to be included in the `http` block is read as that block.
    let http = expanded
        .directives
        .iter()
        .find(|directive| directive.name == "http");
    let reader = &mut Reader {
        http: http.map_or(&expanded.directives, Directive::children),
        assumed: options.assumed.clone(),
        leaves_out_limit_conn: options.takes_only_rates,
        ..Reader::default()
    };
    let keys = read_zones(reader)?;
    let whole_file = Place {
        name: title.into(),
        line: String::new(),
    };
    // A `set` matters only if its variable is used, and may itself use other variables. So the
    // servers are read again until no more variables turn up.
    let (servers, sources) = loop {
        let known = (reader.variables.len(), reader.assigned_names.len());
        let servers = read_servers(reader, &whole_file)?;
        let mut sources = Vec::new();
        while let Some((name, place)) = reader.variables.get(sources.len()).cloned() {
            if sources.len() == MOST_VARIABLES {
                return Err(place.blame(format!(
                    "the limits depend on over {MOST_VARIABLES} variables: use fewer"
                )));
            }
            sources.push(source_of(reader, &name, &place)?);
        }
        if known == (reader.variables.len(), reader.assigned_names.len()) {
            break (servers, sources);
        }
    };
    if reader.routes.iter().all(|route| route.uses.is_empty()) {
        let lack = if options.takes_only_rates {
            "no limit_req, and this command takes only limits on a rate"
        } else {
            "no limit_req or limit_conn, so it limits nothing"
        };
        return Err(bad_input!(
            "{title} has {lack}. If other files hold the servers, \
             give the main file or the output of `nginx -T`"
        ));
    }

    let (merges_slashes, if_slashes_double) = slash_merging(reader);
    let if_answered_early = early_status_doubt(reader, &whole_file);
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
        read_input(reader, name, &place, without_it)
    };
    Ok(Configuration {
        address: input(
            "remote_addr",
            &["binary_remote_addr"],
            "each key is assumed to be one address",
        ),
        target: input(
            "request_uri",
            &["uri"],
            "every request is assumed to be for /",
        ),
        host: input(
            "host",
            &[],
            "the variable is assumed to be the server's name",
        ),
        port: input("server_port", &[], "the variable is assumed to be empty"),
        method: input("request_method", &[], "the variable is assumed to be empty"),
        status: input("status", &[], "the variable is assumed to be empty"),
        merges_slashes,
        if_slashes_double,
        if_answered_early,
        always_in_doubt: Vec::new(),
        servers,
        sources,
        keys,
        unlogged: std::mem::take(&mut reader.unlogged),
        zones: std::mem::take(&mut reader.zones),
        routes: std::mem::take(&mut reader.routes),
        fields: std::mem::take(&mut reader.fields),
        doubts: std::mem::take(&mut reader.doubts),
    })
}

fn read_servers(reader: &mut Reader, whole_file: &Place) -> Result<Servers> {
    let mut servers = Servers::default();
    reader.unlogged.clear();
    let is_a_server =
        |directive: &&Directive| directive.name == "server" && directive.block.is_some();
    if !reader.http.iter().any(|directive| is_a_server(&directive)) {
        add_server(
            reader,
            &mut servers,
            reader.http,
            whole_file,
            &Settings::default(),
        )?;
        return Ok(servers);
    }
    let settings = read_settings(reader, reader.http, &Settings::default())?;
    for server in reader.http.iter().filter(is_a_server) {
        add_server(
            reader,
            &mut servers,
            server.children(),
            &server.place,
            &settings,
        )?;
    }
    Ok(servers)
}
