//! Reads the `http` block, which holds everything else.

use super::faults::faults;
use super::reader::{Found, Reader};
use super::server::add_server;
use super::settings::{Settings, read_settings};
use super::variables::{read_input, source_of};
use super::zones::{read_zones, stand_in_zone};
use crate::gateway::ConfigurationOptions;
use crate::gateway::nginx::config::{Configuration, Inputs, Open, Rates, Servers, Source};
use crate::gateway::nginx::parse::{Directive, Expanded};
use crate::model::parse::Words;
use crate::model::random::stable_hash;
use crate::model::text::{did_you_mean, quoted};
use crate::model::{Place, Result, bad_input};
use crate::policy::Point;
use crate::trace::extras::{OwnFormat, field_names};

/// Bounding the variables bounds how deeply maps can use one another, which protects the stack.
const MOST_VARIABLES: usize = 500;
/// A trace has no room to mark more routes than this, and refuses a configuration that has.
const MOST_ROUTES: usize = 10_000;

pub fn read_http(
    title: &str,
    expanded: &Expanded,
    options: &ConfigurationOptions,
) -> Result<Configuration> {
    // A file that is made to be included in the `http` block is read as that block.
    let http = Directive::named(&expanded.directives, "http").next();
    let mut reader = Reader {
        http: http.map_or(&expanded.directives, Directive::children),
        assumed: options.assumed.clone(),
        own_fields: options.fields.clone(),
        leaves_out_limit_conn: options.takes_only_rates,
        ..Reader::default()
    };
    let whole_file = &Place {
        name: title.into(),
        line: String::new(),
    };
    let mut keys = read_zones(&mut reader)?;
    let (servers, sources) = read_servers_and_variables(&mut reader, whole_file)?;
    let limits = &mut reader.found.limits;
    if limits.routes.iter().all(|route| route.uses.is_empty()) && !options.is_compared {
        let lack = if options.takes_only_rates {
            "no limit_req, and this command takes only limits on a rate"
        } else {
            "no limit_req or limit_conn, so it limits nothing"
        };
        return Err(bad_input!(
            "{title} has {lack}. If other files hold the servers, give the main file or the output \
             of `nginx -T`"
        ));
    }
    if reader.found.has_auth_requests {
        limits.add_variants(Rates::in_an_auth_request);
    }
    if reader.found.has_mirrors {
        limits.add_variants(Rates::in_a_mirror);
    }
    limits.add_mixed_routes(MOST_ROUTES);
    let mut faults = faults(&reader, &keys, &sources);
    if reader.zones.is_empty() {
        reader.zones.push(stand_in_zone(&mut keys, whole_file)?);
        faults.push((0, format!("{title} has no limits.")));
    }

    let if_redirected = reader.open(Point::Redirects, whole_file);
    Ok(Configuration {
        inputs: read_inputs(&mut reader, whole_file),
        idle_assumptions: idle_assumptions(&reader, title),
        files: reader.files()?,
        if_answered_early: reader.open(Point::BadRequests, whole_file),
        if_slashes_merge: reader.open(Point::MergeSlashes, whole_file),
        if_address_was_replaced: reader.open(Point::Addresses, whole_file),
        if_places_count: reader.open(Point::LimitConn, whole_file),
        if_denied: reader.open(Point::Auth, whole_file),
        if_led_inside: Open {
            question: stable_hash(b"internal"),
            ..if_redirected
        },
        if_redirected,
        log_formats: Directive::named(reader.http, "log_format")
            .filter_map(read_log_format)
            .collect(),
        servers,
        sources,
        variable_names: reader.variables.into_iter().map(|(name, _)| name).collect(),
        keys,
        faults,
        real_ip: reader.found.real_ip,
        leaves_out_limits: reader.found.has_limit_conn,
        unlogged: reader.found.unlogged,
        limits: reader.found.limits,
        zones: reader.zones,
        fields: reader.fields,
        doubts: reader.doubts,
    })
}

/// A `set` matters only if its variable is used, and may itself use other variables. So the servers
/// are read again until no more variables turn up.
fn read_servers_and_variables(
    reader: &mut Reader,
    whole_file: &Place,
) -> Result<(Servers, Vec<Source>)> {
    let known = |reader: &Reader| {
        (
            reader.variables.len(),
            reader.assigned_names.len(),
            reader.uses_groups,
        )
    };
    loop {
        let known_before = known(reader);
        let servers = read_servers(reader, whole_file)?;
        let mut sources = Vec::new();
        while let Some((name, place)) = reader.variables.get(sources.len()).cloned() {
            if sources.len() == MOST_VARIABLES {
                return Err(place.blame(format!(
                    "the limits depend on over {MOST_VARIABLES} variables: use fewer"
                )));
            }
            sources.push(source_of(reader, &name, &place)?);
        }
        if known(reader) == known_before {
            return Ok((servers, sources));
        }
    }
}

fn read_servers(reader: &mut Reader, whole_file: &Place) -> Result<Servers> {
    let mut servers = Servers::default();
    reader.found = Found::default();
    let http = reader.http;
    let usual = Settings::usual(reader, whole_file)?;
    let blocks =
        Vec::from_iter(Directive::named(http, "server").filter(|server| server.block.is_some()));
    if blocks.is_empty() {
        add_server(reader, &mut servers, http, whole_file, &usual)?;
        return Ok(servers);
    }
    let settings = read_settings(reader, http, &usual)?;
    for server in blocks {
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

/// The doubt about a missing input points to the first line that uses it, if any does.
fn read_inputs(reader: &mut Reader, whole_file: &Place) -> Inputs {
    let mut input = |name: &str| {
        let first_use = reader.variables.iter().find(|(known, _)| known == name);
        let place = first_use.map_or(whole_file, |(_, place)| place).clone();
        read_input(reader, name, &place)
    };
    Inputs {
        address: input(field_names::ADDRESS),
        peer: input(field_names::PEER),
        forwarded_for: input("http_x_forwarded_for"),
        target: input("request_uri"),
        final_path: input(field_names::FINAL_PATH),
        final_target: input(field_names::FINAL_TARGET),
        method: input("request_method"),
        host: input("host"),
        server_name: input("server_name"),
        server_address: input("server_addr"),
        port: input("server_port"),
        scheme: input("scheme"),
        status: input("status"),
    }
}

/// A warning for each assumed variable that bears on no limit.
fn idle_assumptions(reader: &Reader, title: &str) -> Vec<String> {
    let mut known = Point::WORDS.to_vec();
    known.extend(reader.inputs.iter().map(String::as_str));
    known.sort();
    let is_idle = |name: &&str| !known.contains(name);
    let warning = |name| {
        let (quoted, hint) = (quoted(name), did_you_mean(name, &known));
        format!("the assumption about {quoted} changes nothing in {title}{hint}")
    };
    reader
        .assumed
        .names()
        .filter(is_idle)
        .map(warning)
        .collect()
}

/// nginx joins all the strings after the name.
fn read_log_format(directive: &Directive) -> Option<OwnFormat> {
    let (name, rest) = directive.arguments.split_first()?;
    let escape = rest.first().filter(|word| word.starts_with("escape="));
    Some(OwnFormat {
        name: name.clone(),
        text: rest[usize::from(escape.is_some())..].concat(),
        leaves_absent_empty: escape.is_some_and(|escape| escape != "escape=default"),
    })
}
