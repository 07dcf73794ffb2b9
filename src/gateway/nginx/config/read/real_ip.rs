//! Reads `set_real_ip_from`, `real_ip_header` and `real_ip_recursive`.

use std::sync::Arc;

use super::reader::Reader;
use super::values::switch_of;
use super::variables::read_input;
use crate::gateway::nginx::config::RealIp;
use crate::gateway::nginx::parse::Directive;
use crate::model::Result;
use crate::model::text::quoted;
use crate::trace::field::networks::{Networks, parse_network};

pub fn read_real_ip(
    reader: &mut Reader,
    directives: &[Directive],
    outer: &RealIp,
) -> Result<RealIp> {
    let mut real_ip = outer.clone();
    let named = |name| Directive::named(directives, name);
    if named("set_real_ip_from").next().is_some() {
        let mut trusted = Networks::default();
        real_ip.trusts_unix_sockets = false;
        for directive in named("set_real_ip_from") {
            let networks = match directive.words()[..] {
                ["unix:"] => {
                    real_ip.trusts_unix_sockets = true;
                    Vec::new()
                }
                ["localhost"] => vec!["127.0.0.1", "::1"],
                [network] => vec![network],
                _ => return Err(directive.malformed("set_real_ip_from 10.0.0.0/8;")),
            };
            for network in networks {
                let is_a_name = || {
                    let name = quoted(network);
                    directive.place.blame(format!(
                        "ratesim looks up no names: write the address of {name}"
                    ))
                };
                trusted.insert(parse_network(network).ok_or_else(is_a_name)?, ());
            }
        }
        real_ip.trusted = Arc::new(trusted);
    }
    for directive in named("real_ip_recursive") {
        real_ip.is_recursive = switch_of(directive)?;
    }
    for directive in named("real_ip_header") {
        real_ip.header_name = match directive.words()[..] {
            ["proxy_protocol"] => "proxy_protocol_addr".into(),
            [header] => format!("http_{}", header.to_ascii_lowercase().replace('-', "_")),
            _ => return Err(directive.malformed("real_ip_header X-Forwarded-For;")),
        };
    }
    let trusts_any = real_ip.trusts_unix_sockets || !real_ip.trusted.is_empty();
    let own_line = named("real_ip_header")
        .chain(named("set_real_ip_from"))
        .next();
    if let Some(line) = own_line.filter(|_| trusts_any) {
        let name = if real_ip.header_name.is_empty() {
            "http_x_real_ip"
        } else {
            &real_ip.header_name
        };
        real_ip.header = Some(read_input(reader, name, &line.place));
        reader.found.real_ip = Some(real_ip.clone());
    }
    Ok(real_ip)
}
