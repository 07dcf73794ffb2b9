//! What the traffic, or else the flags, say of the fields that a policy names.

use std::net::IpAddr;

use crate::gateway::writing::Fields;
use crate::logs::{LookupFile, ReadOptions, Selection};
use crate::model::{Result, bad_input};
use crate::run::Loaded;
use crate::scenario::Scenario;
use crate::trace::field::{TrustedProxies, parse_address};

/// `flags` count only where no file was read.
pub fn fields_of(traffic: Option<(&Scenario, &Loaded)>, flags: &ReadOptions) -> Result<Fields> {
    let first_file = traffic.and_then(|(scenario, _)| scenario.recordings().next());
    let options = first_file.map_or(flags, |(_, options)| options);
    Ok(Fields {
        selection: match traffic {
            Some((_, loaded)) => selection_of(loaded)?,
            None => Selection::of_options(options),
        },
        has_no_keys: options.no_key,
        carriers: Vec::new(),
        key_variables: None,
        lookups: options
            .lookup
            .0
            .iter()
            .map(LookupFile::table)
            .collect::<Result<_>>()?,
        sign_of_a_proxy: match traffic {
            Some((_, loaded)) => sign_of_a_proxy(loaded, options.trusted_proxies.as_ref())?,
            None => None,
        },
        proxies: options.trusted_proxies.clone(),
    })
}

/// Fails if the traffic has only the addresses of the proxies that the user has named.
fn sign_of_a_proxy(loaded: &Loaded, proxies: Option<&TrustedProxies>) -> Result<Option<String>> {
    const LEAST_REQUESTS: u64 = 100;
    let (reading, facts) = (&loaded.reading, &loaded.workload.facts);
    let is_of_nearly_all =
        reading.keyed_by_address && facts.busiest_requests * 10 >= facts.requests * 9;
    let busiest = parse_address(&facts.busiest_key).filter(|_| is_of_nearly_all);
    if let Some(proxy) =
        busiest.filter(|&address| proxies.is_some_and(|proxies| proxies.contains(address)))
    {
        return Err(bad_input!(
            "nearly all the traffic has only the address of the proxy {proxy}, so nothing can be \
             predicted for its clients: log X-Forwarded-For, or export with no log"
        ));
    }
    if reading
        .selections
        .iter()
        .any(|selection| selection.shows_a_proxy)
    {
        return Ok(Some("most requests have a forwarded-for list".into()));
    }
    let is_private = |address: &IpAddr| match address {
        IpAddr::V4(address) => address.is_private(),
        IpAddr::V6(address) => address.is_unique_local(),
    };
    let private = busiest
        .filter(is_private)
        .filter(|_| facts.requests >= LEAST_REQUESTS);
    Ok(private.map(|address| format!("nearly all requests come from {address}")))
}

/// One configuration has one key and one filter, so all the traffic must agree on them.
fn selection_of(loaded: &Loaded) -> Result<Selection> {
    let mut selection = match &loaded.reading.selections[..] {
        [] => Selection::default(),
        [only] => only.clone(),
        _ => {
            return Err(bad_input!(
                "the files are keyed or filtered in different ways, so no one configuration fits: \
                 export for each apart"
            ));
        }
    };
    if !loaded.workload.facts.weighted {
        selection.cost.clear();
    } else if selection.cost.is_empty() {
        selection.cost.push("cost".into());
    }
    Ok(selection)
}
