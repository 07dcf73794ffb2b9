//! Reads a `server`, with the ports and names that it answers to.

use super::location::read_block;
use super::reader::Reader;
use super::settings::Settings;
use super::text::read_pattern;
use crate::gateway::nginx::config::{Instruction, Listener, Server, Servers};
use crate::gateway::nginx::parse::Directive;
use crate::model::{Place, Result};

fn port_of(address: &str) -> &str {
    let port = address
        .rsplit(':')
        .next()
        .filter(|port| port.parse::<u16>().is_ok());
    port.unwrap_or(if address.starts_with("unix:") {
        address
    } else {
        "80"
    })
}

pub fn add_server(
    reader: &mut Reader,
    all: &mut Servers,
    directives: &[Directive],
    place: &Place,
    outer: &Settings,
) -> Result<()> {
    let named = |name| Directive::named(directives, name);
    let names: Vec<(&String, &Place)> = named("server_name")
        .flat_map(|directive| {
            directive
                .arguments
                .iter()
                .map(|name| (name, &directive.place))
        })
        .collect();
    let mut ports: Vec<(&str, bool)> = named("listen")
        .filter_map(|listen| {
            let is_default = listen
                .arguments
                .iter()
                .any(|word| word == "default_server" || word == "default");
            Some((port_of(listen.arguments.first()?), is_default))
        })
        .collect();
    if ports.is_empty() {
        ports.push(("80", false));
    }

    let index = all.servers.len();
    for (port, is_default) in ports {
        if !all.listeners.iter().any(|known| known.port == port) {
            all.listeners.push(Listener {
                port: port.into(),
                ..Listener::default()
            });
        }
        let listener = all
            .listeners
            .iter_mut()
            .find(|known| known.port == port)
            .expect("it was added");
        listener.servers.push(index);
        listener.default = listener.default.or(is_default.then_some(index));
        for &(name, place) in &names {
            let lower_case = name.to_ascii_lowercase();
            if let Some(expression) = name.strip_prefix('~') {
                listener.patterns.push((
                    read_pattern(reader, expression, lower_case != *name, place)?,
                    index,
                ));
            } else if !listener.wildcards.add(&lower_case, index) {
                listener.by_name.entry(lower_case.into()).or_insert(index);
            }
        }
        if names.is_empty() {
            listener.by_name.entry(Vec::new()).or_insert(index);
        }
    }
    let block = read_block(reader, directives, outer)?;
    let only_returns = block
        .script
        .iter()
        .any(|instruction| matches!(instruction, Instruction::Return(_)));
    let guess = "the trace lacks the host or the port that would tell which server took a \
                 request, so this server is assumed. Log the host and the port, or give \
                 --assume host=NAME --assume server_port=PORT";
    all.servers.push(Server {
        name: names.first().map_or(String::new(), |(name, _)| {
            name.trim_start_matches('.').to_ascii_lowercase()
        }),
        has_limits: !only_returns
            && block.any(&|block| !reader.routes[block.route].uses.is_empty()),
        if_guessed: reader.doubt(place, guess.into(), false),
        block,
    });
    Ok(())
}
