//! A gateway that has no room for a new key forgets the one that it saw longest ago. When that key
//! comes back, it starts afresh.
//!
//! Which keys are forgotten depends only on the order of the requests. So it is worked out once, and
//! each key gets a new account every time that it is forgotten with something still counted.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::algorithm::Algorithm;
use crate::model::text::{count, plural, quoted};
use crate::model::time::MICROSECOND;
use crate::model::{Message, Micros, Result, message};
use crate::policy::{KeyColumn, Room, RuleId, RuleSet, Selector, accounts_of};
use crate::scenario::Variant;
use crate::trace::extras::Leaning;
use crate::trace::{Columns, KeyId, KeyTable, Workload};

/// Adds the accounts to the trace. Returns a warning for each rule that forgets keys under the
/// likeliest reading.
pub(super) fn forget_keys(workload: &mut Workload, variants: &[Variant]) -> Result<Vec<Message>> {
    let mut warnings = Vec::new();
    for variant in variants {
        let Some(routing) = variant.policy.routing() else {
            continue;
        };
        let gateways = variant
            .fleet
            .as_ref()
            .map_or(1, |fleet| fleet.gateway_count() as u64);
        let likeliest = variant.policy.following(Algorithm::TokenBucket);
        let others = Leaning::ALL.map(|leaning| likeliest.leaning(leaning, &workload.legend));
        for (index, set) in [likeliest]
            .into_iter()
            .chain(others.into_iter().flatten())
            .enumerate()
        {
            let rooms = (0..).zip(routing.rooms.iter()).filter_map(|(rule, room)| {
                // Each gateway sees only its share of the requests, so together they remember longer.
                let bytes = (*room)?.bytes.saturating_mul(gateways);
                Some((rule, Room { bytes, ..(*room)? }))
            });
            let own = forget_under(&set, rooms, workload)?;
            warnings.extend(own.into_iter().filter(|_| index == 0));
        }
    }
    Ok(warnings)
}

fn forget_under(
    set: &RuleSet,
    rooms: impl Iterator<Item = (RuleId, Room)>,
    workload: &mut Workload,
) -> Result<Vec<Message>> {
    let legend = Arc::clone(&workload.legend);
    let selector = Selector::new(set, &legend);
    let mut warnings = Vec::new();
    for (rule, room) in rooms {
        let accounts = accounts_of(set, rule, &legend).expect("the policy has routes");
        let is_met = legend
            .profiles()
            .any(|profile| selector.rules_for(profile).contains(&rule));
        if !is_met || legend.key_of_accounts(accounts).is_some() {
            continue;
        }
        let zone = format!(
            "the zone {} of {}",
            quoted(set.name_of(rule)),
            set.policy.label()
        );
        let capacity = room.bytes / (room.bytes_for_a_key)(0);
        if !may_forget_a_counted_key(&selector, rule, room, workload)? {
            continue;
        }
        // Which keys are forgotten depends on the order of all the requests.
        let (columns, _) = workload
            .in_memory()
            .map_err(|error| error.at(format!("{zone} may be too small for the keys")))?;
        let Some(forgotten) = follow(&selector, rule, room, columns) else {
            continue;
        };
        warnings.push(message![format!(
            "{zone} has room for about {}, and meets {}. It forgets a key that is still counted {}, \
             which lets more through: make it larger",
            plural(capacity, "key"),
            count(forgotten.keys),
            plural(forgotten.times, "time")
        )]);
        workload.add_accounts(accounts, forgotten.names, &forgotten.account_of_row);
    }
    Ok(warnings)
}

/// How long a key can stay counted after its last request.
fn longest_count(selector: &Selector, rule: RuleId) -> Micros {
    let quota = selector.set.terms[usize::from(rule)].quota;
    // A gateway's rounding can make a bucket drain a little more slowly.
    2 * quota.rate().time_of(quota.burst)
}

/// A counted key is forgotten only if the keys that came since fill the room. This cuts time into
/// spans that outlast any count, and looks for two neighbours with so many keys. It needs no order
/// among the clients, and so works on a trace that is on disk.
fn may_forget_a_counted_key(
    selector: &Selector,
    rule: RuleId,
    room: Room,
    workload: &Workload,
) -> Result<bool> {
    const MOST_SPANS: u64 = 1 << 16;
    let column = selector.key_column(rule);
    let size_of = |names: &KeyTable, key| (room.bytes_for_a_key)(names.name(key).len());
    let size_of_all = |names: &KeyTable| {
        (0..names.len() as KeyId)
            .map(|key| size_of(names, key))
            .sum()
    };
    let no_clients = KeyTable::default();
    let bytes_of_all: u64 = match workload.in_memory() {
        Ok((columns, _)) => size_of_all(selector.names(column, &columns.names)),
        Err(_) if column == KeyColumn::Clients => u64::MAX,
        Err(_) => size_of_all(selector.names(column, &no_clients)),
    };
    if bytes_of_all <= room.bytes {
        return Ok(false);
    }
    let (start, length) = (
        workload.facts.start,
        workload.facts.end - workload.facts.start,
    );
    let span = longest_count(selector, rule).max(length / MOST_SPANS) + MICROSECOND;
    let mut bytes_in_span = vec![0; (length / span) as usize + 2];
    workload.for_each_part(|part| {
        let names = selector.names(column, &part.names);
        for client in part.keys() {
            // A key that several clients share is counted for each, which errs on the safe side.
            let mut counted = None;
            for (row, &time) in part.places(client).zip(part.requests(client).times) {
                let key = column.key(&part.extras, row, client);
                let index = ((time - start) / span) as usize;
                if selector.rules_for(part.extras.profile(row)).contains(&rule)
                    && counted.replace((key, index)) != Some((key, index))
                {
                    bytes_in_span[index] += size_of(names, key);
                }
            }
        }
        Ok(())
    })?;
    Ok(bytes_in_span
        .windows(2)
        .any(|pair| pair[0] + pair[1] > room.bytes))
}

struct Forgotten {
    names: KeyTable,
    account_of_row: Vec<KeyId>,
    keys: u64,
    times: u64,
}

#[derive(Clone, Default)]
struct Key {
    last_row: Option<usize>,
    is_remembered: bool,
    /// How often it has been forgotten while it was counted.
    losses: u32,
    account: KeyId,
}

/// Returns `None` if no key is forgotten while it is counted.
fn follow(selector: &Selector, rule: RuleId, room: Room, columns: &Columns) -> Option<Forgotten> {
    let column = selector.key_column(rule);
    let names = selector.names(column, &columns.names);
    let size_of = |key: KeyId| (room.bytes_for_a_key)(names.name(key).len());
    let longest_count = longest_count(selector, rule);
    let mut forgotten = Forgotten {
        names: KeyTable::default(),
        account_of_row: vec![0; columns.len()],
        keys: 0,
        times: 0,
    };
    let mut keys = vec![Key::default(); names.len()];
    // A key is here once for each of its requests. All but the last are passed over.
    let mut by_age: VecDeque<(KeyId, usize)> = VecDeque::new();
    let mut bytes = 0;
    for (row, request) in columns.iter().enumerate() {
        if !selector
            .rules_for(columns.extras.profile(row))
            .contains(&rule)
        {
            continue;
        }
        let id = column.key(&columns.extras, row, request.key);
        let key = &mut keys[id as usize];
        if !key.is_remembered {
            bytes += size_of(id);
            match key.last_row {
                None => {
                    forgotten.keys += 1;
                    key.account = forgotten.names.intern(names.name(id));
                }
                Some(last) if request.time - columns.times[last] < longest_count => {
                    forgotten.times += 1;
                    key.losses += 1;
                    let suffix = format!(" (afresh {})", key.losses);
                    key.account = forgotten
                        .names
                        .intern(&[names.name(id), suffix.as_bytes()].concat());
                }
                Some(_) => {}
            }
        }
        key.is_remembered = true;
        key.last_row = Some(row);
        forgotten.account_of_row[row] = key.account;
        by_age.push_back((id, row));
        while bytes > room.bytes
            && let Some((oldest, row)) = by_age.pop_front()
        {
            let key = &mut keys[oldest as usize];
            if key.last_row == Some(row) {
                key.is_remembered = false;
                bytes -= size_of(oldest);
            }
        }
    }
    (forgotten.times > 0).then_some(forgotten)
}
