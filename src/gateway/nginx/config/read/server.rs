//! Reads a `server`, with the addresses, ports and names that it answers to.

use std::net::{IpAddr, Ipv4Addr};

use super::location::read_block;
use super::origins::origins_in;
use super::reader::Reader;
use super::settings::{Settings, read_settings};
use super::text::read_pattern;
use crate::gateway::nginx::config::{Block, BlockLimits, Form, Listener, Server, Servers};
use crate::gateway::nginx::parse::Directive;
use crate::model::random::stable_hash;
use crate::model::text::quoted;
use crate::model::{Place, Result, message};
use crate::policy::{Point, assumption_flag};

/// One `listen` line.
struct Listen<'a> {
    address: Option<IpAddr>,
    port: &'a str,
    has_tls: bool,
    is_default: bool,
}

impl<'a> Listen<'a> {
    fn read(words: &[&'a str]) -> Self {
        let written = words.first().copied().unwrap_or("80");
        let is_a_port = |text: &str| text.parse::<u16>().is_ok();
        let (host, port) = match written.rsplit_once(':') {
            _ if written.starts_with("unix:") => ("", written),
            _ if is_a_port(written) => ("*", written),
            Some((host, port)) if is_a_port(port) => (host, port),
            _ => (written, "80"),
        };
        let has = |options: [&str; 2]| words.iter().any(|word| options.contains(word));
        Self {
            address: match host {
                "*" => Some(Ipv4Addr::UNSPECIFIED.into()),
                "localhost" => Some(Ipv4Addr::LOCALHOST.into()),
                _ => host.trim_matches(['[', ']']).parse().ok(),
            },
            port,
            has_tls: has(["ssl", "quic"]),
            is_default: has(["default_server", "default"]),
        }
    }
}

pub fn add_server<'a>(
    reader: &mut Reader<'a>,
    all: &mut Servers,
    directives: &'a [Directive],
    place: &Place,
    outer: &Settings,
) -> Result<()> {
    let named = |name| Directive::named(directives, name);
    let with_places = |directive: &'a Directive| {
        directive
            .arguments
            .iter()
            .map(|name| (name.as_str(), &directive.place))
    };
    let mut names: Vec<(&str, &Place)> = named("server_name").flat_map(with_places).collect();
    if names.is_empty() {
        names.push(("", place));
    }
    let mut listens: Vec<Listen> = named("listen")
        .map(|line| Listen::read(&line.words()))
        .collect();
    if listens.is_empty() {
        listens.push(Listen::read(&[]));
    }
    for listen in &listens {
        add_to_listener(reader, all, listen, &names)?;
    }

    reader.server = directives;
    let settings = read_settings(reader, directives, outer)?;
    let merges_slashes = settings.merges_slashes;
    let block = read_block(reader, directives, settings, false)?;
    let (mut limits, mut hidden_limits, mut origins) =
        (vec![block.limits], Vec::new(), origins_in(&block));
    block.for_each_location(&mut |form, location| {
        limits.push(location.limits);
        if location.is_internal || matches!(form, Form::Named(_)) {
            hidden_limits.push(location.limits);
        }
        origins.extend(origins_in(location));
    });
    for list in [&mut limits, &mut hidden_limits] {
        list.sort_unstable();
        list.dedup();
    }
    let behind_an_upstream = Some(limits_behind_an_upstream(&block, directives))
        .filter(|limits| !limits.is_empty())
        .map(|limits| (limits, reader.open(Point::XAccelRedirect, place)));
    origins.sort();
    origins.dedup();
    let name = match names[0].0 {
        expression if expression.starts_with('~') => expression.into(),
        plain => plain.trim_start_matches('.').to_ascii_lowercase(),
    };
    let ports = Vec::from_iter(listens.iter().map(|listen| listen.port)).join(" ");
    let mut identity = stable_hash(format!("{name} {ports}").as_bytes());
    while all.servers.iter().any(|twin| twin.identity == identity) {
        identity = identity.wrapping_add(1);
    }
    all.servers.push(Server {
        identity,
        if_guessed: doubt_about(reader, &name, &listens, place),
        name,
        names: names.iter().map(|&(name, _)| name.into()).collect(),
        block,
        merges_slashes,
        limits,
        hidden_limits,
        behind_an_upstream,
        origins,
    });
    Ok(())
}

/// The limits of the internal locations that no line leads to, as is usual for downloads.
fn limits_behind_an_upstream(server: &Block, directives: &[Directive]) -> Vec<BlockLimits> {
    let lines = directives.iter().flat_map(Directive::with_all_inside);
    let simple_lines = lines.filter(|line| line.block.is_none());
    let words = Vec::from_iter(simple_lines.flat_map(Directive::words));
    let mut limits = Vec::new();
    server.for_each_location(&mut |form, location| {
        if (location.is_internal || matches!(form, Form::Named(_)))
            && location.limits != BlockLimits::default()
            && !limits.contains(&location.limits)
            && !words.iter().any(|word| leads_to(form, word))
        {
            limits.push(location.limits);
        }
    });
    limits
}

/// Whether the word, up to its query or its first variable, is a path of this location.
fn leads_to(form: &Form, word: &str) -> bool {
    let path = word.split(['?', '$']).next().unwrap_or_default();
    match form {
        Form::Exact(own) | Form::Named(own) => path == own,
        Form::Prefix(start, _) => word.starts_with(start),
        Form::Regex(pattern) => pattern.regex.is_match(path.as_bytes()).unwrap_or(false),
    }
}

/// The server is the next that `all` will get.
fn add_to_listener(
    reader: &mut Reader,
    all: &mut Servers,
    listen: &Listen,
    names: &[(&str, &Place)],
) -> Result<()> {
    let is_the_same =
        |known: &Listener| known.address == listen.address && known.port == listen.port;
    let index = all
        .listeners
        .iter()
        .position(is_the_same)
        .unwrap_or(all.listeners.len());
    if index == all.listeners.len() {
        all.listeners.push(Listener {
            address: listen.address,
            port: listen.port.into(),
            ..Listener::default()
        });
    }
    let server = all.servers.len();
    let listener = &mut all.listeners[index];
    listener.servers.push(server);
    listener.has_tls |= listen.has_tls;
    listener.default = listener.default.or(listen.is_default.then_some(server));
    for &(name, place) in names {
        let lower_case = name.to_ascii_lowercase();
        if let Some(expression) = name.strip_prefix('~') {
            let pattern = read_pattern(reader, expression, lower_case != name, place)?;
            listener.patterns.push((pattern, server));
        } else if !listener.wildcards.add(&lower_case, server) {
            listener.by_name.entry(lower_case.into()).or_insert(server);
        }
    }
    Ok(())
}

/// The doubt's flags choose this server for every request.
fn doubt_about(reader: &mut Reader, name: &str, listens: &[Listen], place: &Place) -> usize {
    let listen = listens
        .iter()
        .find(|listen| listen.has_tls)
        .unwrap_or(&listens[0]);
    let is_a_host = !name.is_empty() && !name.contains(['*', '~']);
    let mut flags = message![
        assumption_flag(if is_a_host { "host" } else { "server_name" }, name),
        " ",
        assumption_flag("server_port", listen.port)
    ];
    if let Some(address) = listen.address.filter(|address| !address.is_unspecified()) {
        flags = message![
            flags,
            " ",
            assumption_flag("server_addr", &address.to_string())
        ];
    }
    let text = format!(
        "The log does not say which server took a request, as $host and $server_port would. It is \
         taken to be {} on port {}",
        quoted(name),
        listen.port
    );
    reader.doubt(place, text, flags)
}
