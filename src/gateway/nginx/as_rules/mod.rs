//! Writes a configuration's limits as rules with conditions, so that another gateway can be given them.
//!
//! Each use of a zone becomes a rule on the hosts and paths that lead to it. Conditions cannot say
//! all that nginx can, so the result lists what changes.

mod hosts;
mod keys;
mod paths;

use super::config::{Block, Configuration, Instruction};
use crate::algorithm::Algorithm;
use crate::model::text::quoted;
use crate::model::{Place, Result, bad_input};
use crate::policy::{Condition, RuleUse, Translation, WrittenRule};

/// The requests to which one use of a zone applies.
struct Share {
    used: RuleUse,
    paths: Vec<String>,
    servers: Vec<usize>,
    /// Each location that it stands for, as its server's number and its own.
    locations: Vec<(usize, usize)>,
}

pub fn as_rules(configuration: &Configuration) -> Result<Translation> {
    let shares = shares_of(configuration);
    if shares.is_empty() {
        return Err(bad_input!(
            "no limit_req that refuses requests can be found by host and path alone"
        ));
    }
    let mut changes = changes_in(configuration);
    let mut rules: Vec<WrittenRule> = Vec::new();
    for (index, share) in shares.iter().enumerate() {
        let zone = &configuration.zones[usize::from(share.used.rule)];
        let earlier = shares[..index]
            .iter()
            .filter(|other| other.used.rule == share.used.rule);
        let name = match earlier.count() {
            0 => zone.name.clone(),
            others => format!("{} {}", zone.name, others + 1),
        };
        if name != zone.name {
            changes.push(format!(
                "The zone {} becomes several rules, which count apart, so a client may get more.",
                quoted(&zone.name)
            ));
        }
        let key = keys::key_of(configuration, zone)?;
        let texts = hosts::conditions(configuration, &share.servers).into_iter();
        let texts = texts
            .chain(share.paths.iter().cloned())
            .chain(key.conditions);
        let RuleUse { burst, at_once, .. } = share.used;
        let at_once = at_once.filter(|&at_once| at_once < burst);
        let quota = zone
            .quota
            .expect("it is a zone of limit_req")
            .with_burst(burst)?;
        rules.push(WrittenRule {
            algorithm: Some(at_once.map_or(Algorithm::TokenBucket, |_| Algorithm::LeakyBucket)),
            fixed_burst: Some(burst),
            key: key.key,
            conditions: texts
                .map(|text| condition(text, &zone.place))
                .collect::<Result<_>>()?,
            group: Some(group_for(share, &shares[..index], &rules)),
            ..WrittenRule::new(name, quota.with_at_once(at_once.unwrap_or(1))?)
        });
    }
    changes.dedup();
    Ok(Translation { rules, changes })
}

fn condition(text: String, place: &Place) -> Result<Condition> {
    let unfit = |_| {
        place.blame(format!(
            "this zone applies where {}, which only PCRE can read: write its limits as rules, as \
             `ratesim init --policy` shows",
            quoted(&text)
        ))
    };
    Ok(Condition {
        filter: text.parse().map_err(unfit)?,
        place: place.clone(),
        text,
    })
}

/// Rules that share no location never apply together, and a group tells a gateway so.
fn group_for(share: &Share, earlier: &[Share], their_rules: &[WrittenRule]) -> String {
    let is_taken = |group: &String| {
        let mut members = earlier
            .iter()
            .zip(their_rules)
            .filter(|(_, rule)| rule.group.as_ref() == Some(group));
        members.any(|(other, _)| {
            other
                .locations
                .iter()
                .any(|location| share.locations.contains(location))
        })
    };
    let mut groups = (1..).map(|number| format!("layer {number}"));
    groups
        .find(|group| !is_taken(group))
        .expect("the numbers do not end")
}

/// Servers that use a zone on the same paths make one share, unless the key tells servers apart.
fn shares_of(configuration: &Configuration) -> Vec<Share> {
    let mut shares: Vec<Share> = Vec::new();
    for (number, server) in configuration.servers.servers.iter().enumerate() {
        for found in paths::uses_in(configuration, &server.block) {
            let zone = &configuration.zones[usize::from(found.used.rule)];
            let is_alike = |share: &&mut Share| {
                share.used == found.used
                    && share.paths == found.conditions
                    && !keys::is_by_server(configuration, zone)
            };
            let locations = found.locations.iter().map(|&location| (number, location));
            match shares.iter_mut().find(is_alike) {
                Some(share) => {
                    share.servers.push(number);
                    share.locations.extend(locations);
                }
                None => shares.push(Share {
                    locations: locations.collect(),
                    servers: vec![number],
                    used: found.used,
                    paths: found.conditions,
                }),
            }
        }
    }
    shares
}

fn changes_in(configuration: &Configuration) -> Vec<String> {
    let servers = &configuration.servers.servers;
    let mut blocks: Vec<&Block> = servers.iter().map(|server| &server.block).collect();
    for server in servers {
        server
            .block
            .for_each_location(&mut |_, block| blocks.push(block));
    }
    let limits = &configuration.limits;
    let steers = |instruction: &Instruction| {
        matches!(instruction, Instruction::If(..) | Instruction::Rewrite(_))
    };
    let limiting = servers
        .iter()
        .filter(|server| server.limits.iter().any(|limits| limits.rates != 0));
    let changes = [
        (limits.places.len() > 1, "limit_conn is left out."),
        (
            limits.rates.iter().any(|rates| rates.is_dry_run),
            "The limits in a dry run are left out.",
        ),
        (
            limits
                .routes
                .iter()
                .any(|route| !route.uses.is_empty() && route.refusal_status != 429),
            "A refusal has the status 429, and not that of the configuration.",
        ),
        (
            blocks.iter().any(|block| block.script.iter().any(steers)),
            "`if` and `rewrite` are not followed: a request is limited by the path that it came with.",
        ),
        (
            blocks
                .iter()
                .any(|block| block.handling.try_files.is_some()),
            "A request for a file that exists is limited as if try_files had passed it on.",
        ),
        (
            limiting.count() > 1 || configuration.servers.listeners.len() > 1,
            "Servers are told apart by their names alone, and not by address or port.",
        ),
    ];
    let found = changes.into_iter().filter(|&(applies, _)| applies);
    found.map(|(_, change)| change.into()).collect()
}
