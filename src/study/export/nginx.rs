//! Writes a rule as nginx's `limit_req` configuration.

use super::nginx_key::ZoneKey;
use super::order::{Export, Order};
use crate::fleet::{Fleet, Sharing};
use crate::model::text::{count, significant};
use crate::model::time::{MINUTE, SECOND, seconds};
use crate::model::{Micros, OptionName, Policy, Result, bad_input};
use crate::rules::Rule;

/// nginx keeps a rate in thousandths of a request a second, so only multiples of 3r/m are exact.
/// This is the smallest limit for each `window` that is such a multiple.
pub fn nginx_step(window: Micros) -> u64 {
    let mut divisor = window;
    let mut rest = MINUTE / 3;
    while rest > Micros::ZERO {
        (divisor, rest) = (rest, divisor % rest);
    }
    window / divisor
}

pub fn export(order: &Order) -> Result<Export> {
    let Rule { algorithm, policy } = order.rule;
    if !algorithm.has_burst() {
        return Err(bad_input!([
            "nginx cannot express {algorithm}: choose token-bucket or leaky-bucket, or ",
            OptionName::For,
            " redis"
        ]));
    }
    if !order.selection.cost.is_empty() {
        return Err(bad_input!([
            "nginx counts requests, and this traffic has costs: use ",
            OptionName::For,
            " redis"
        ]));
    }
    let name = order.name();
    let key = ZoneKey::of(order, &name)?;
    let (intended, about_servers) = on_each_server(policy, order.fleet.as_ref())?;
    let rate = NginxRate::nearest_to(intended)?;
    let enforced = rate.enforces(intended)?;
    let mut differences = Vec::new();
    if enforced != intended {
        differences.push(rate.describe_rounding(intended));
    }
    if rate.thousandths_a_second() > intended.burst * 100_000 {
        differences.push(format!(
            "nginx's clock ticks in milliseconds, so it accepts at most {} in each: at this rate \
             a larger burst is safer.",
            count(intended.burst)
        ));
    }
    differences.push(about_servers);
    differences.extend(key.notes.iter().cloned());

    // nginx refuses burst=0.
    let burst = if intended.burst > 1 {
        format!(" burst={}", intended.burst - 1)
    } else {
        String::new()
    };
    let nodelay = if algorithm.queues() { "" } else { " nodelay" };
    let mut text = format!(
        "# In the http block. 10 MB holds about 80,000 keys of up to 48 bytes, or 40,000 of up to \
         176.\n{}limit_req_zone {} zone={name}:10m rate={rate};\n\n# There too, or in a server or \
         location. nginx admits its burst and one more: {} at once.\nlimit_req \
         zone={name}{burst}{nodelay};\n",
        key.maps,
        key.expression,
        count(intended.burst)
    );
    if order.sets_status {
        text += "# nginx allows this once in a block, so export a second limit for it with \
                 --no-status.\nlimit_req_status 429;\n";
    }
    if order.is_dry_run {
        text += "limit_req_dry_run on;\n";
    }
    Ok(Export {
        text,
        enforced,
        intended,
        fleet: order.fleet.clone().map(|fleet| Fleet {
            store: Sharing::Local,
            ..fleet
        }),
        unlimited_key: key.when_empty,
        assumes_addresses: key.assumes_addresses,
        differences,
    })
}

/// The policy that each server is given, and a sentence on what the servers then allow together.
fn on_each_server(policy: Policy, fleet: Option<&Fleet>) -> Result<(Policy, String)> {
    let Some(fleet) = fleet else {
        let note = "A zone is one nginx server's, so N servers let a client through up to N times \
                    as often. --gateways N predicts that.";
        return Ok((policy, note.into()));
    };
    let servers = fleet.gateway_count() as u64;
    let note = format!(
        "This is for each of {} nginx servers, with {} routing. Each counts alone",
        count(servers),
        fleet.routing
    );
    match fleet.store {
        Sharing::Local => Ok((
            policy,
            format!(
                "{note}, so together they allow up to {} times the limit. --store split divides \
                 it among them.",
                count(servers)
            ),
        )),
        Sharing::Split => {
            let too_slow = |_| {
                bad_input!([
                    "nginx cannot express a share of {policy}: its slowest rate is 1r/m. Use ",
                    OptionName::For,
                    " redis"
                ])
            };
            let share = Policy::per(policy.limit, policy.window * servers).map_err(too_slow)?;
            Ok((
                share.with_burst(policy.burst.div_ceil(servers))?,
                format!("{note}, against its share of the rate and the burst."),
            ))
        }
        store => Err(bad_input!([
            "nginx servers count alone, so they cannot be the {store} store: give ",
            OptionName::Store,
            " local or split"
        ])),
    }
}

/// nginx takes a whole number of requests a minute.
pub(super) struct NginxRate {
    pub a_minute: u64,
}

impl NginxRate {
    pub fn nearest_to(policy: Policy) -> Result<Self> {
        let scaled = u128::from(policy.limit) * u128::from(MINUTE);
        let window = u128::from(policy.window);
        let a_minute = ((scaled + window / 2) / window) as u64;
        if scaled < window || a_minute > 60_000_000 || policy.burst > 1_000_000_000 {
            return Err(bad_input!([
                "nginx cannot express {policy}: its rates go from 1r/m to a million a second, \
                 with a burst up to 10^9. Use ",
                OptionName::For,
                " redis"
            ]));
        }
        Ok(Self { a_minute })
    }

    fn thousandths_a_second(&self) -> u64 {
        self.a_minute * 1000 / 60
    }

    /// Returns the policy that nginx really enforces at this rate, which is `intended` if rounding
    /// loses nothing.
    pub fn enforces(&self, intended: Policy) -> Result<Policy> {
        let thousandths = self.thousandths_a_second();
        let is_exact = u128::from(thousandths) * u128::from(intended.window)
            == u128::from(intended.limit) * u128::from(1000 * SECOND);
        if is_exact {
            Ok(intended)
        } else {
            Policy::per(thousandths, 1000 * SECOND)?.with_burst(intended.burst)
        }
    }

    pub fn describe_rounding(&self, intended: Policy) -> String {
        let thousandths = self.thousandths_a_second();
        format!(
            "nginx allows {} a minute (one per {} s), not {}: it takes whole requests a minute, \
             and rounds that down to a multiple of 0.001 a second. `ratesim tune --for nginx` \
             keeps to rates that are exact.",
            thousandths as f64 * 60.0 / 1000.0,
            seconds(Micros(1_000_000 / thousandths * 1000)),
            significant(intended.limit as f64 * MINUTE.as_f64() / intended.window.as_f64())
        )
    }
}

impl std::fmt::Display for NginxRate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.a_minute.is_multiple_of(60) {
            true => write!(f, "{}r/s", self.a_minute / 60),
            false => write!(f, "{}r/m", self.a_minute),
        }
    }
}
