//! A rule as the configuration of something that can enforce it.

use crate::algorithm::Algorithm;
use crate::backend::Rule;
use crate::model::parse::word_enum;
use crate::model::text::{count, quoted, significant};
use crate::model::time::{MINUTE, SECOND, seconds};
use crate::model::{Micros, Policy, Result, bad_input};

word_enum! {
    pub enum Platform {
        Nginx = "nginx",
        Redis = "redis",
    }
}

pub struct Export {
    pub platform: Platform,
    /// What was asked for.
    pub rule: Rule,
    pub text: String,
    /// What the platform will really enforce.
    pub enforced: Policy,
    pub differences: Vec<String>,
}

/// nginx keeps a rate in thousandths of a request a second, so only multiples of 3r/m are exact.
/// This is the smallest limit for each `window` that is such a multiple.
pub fn nginx_step(window: Micros) -> u64 {
    let (mut divisor, mut rest) = (window, MINUTE / 3);
    while rest > 0 {
        (divisor, rest) = (rest, divisor % rest);
    }
    window / divisor
}

/// How nginx is to tell clients apart.
#[derive(Clone, Copy)]
pub enum Clients<'a> {
    ByAddress,
    ByVariables(&'a str),
    Together,
}

impl<'a> Clients<'a> {
    /// The zone's key, and what it means.
    fn zone_key(self) -> Result<(&'a str, &'static str)> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"$_:".contains(&byte);
        match self {
            Self::ByAddress => Ok((
                "$binary_remote_addr",
                "Each client address has its own limit. If your clients are told apart otherwise, give --zone-key.",
            )),
            Self::ByVariables(key) if key.starts_with('$') && key.bytes().all(is_plain) => {
                Ok((key, "nginx does not limit a request whose key is empty."))
            }
            Self::ByVariables(key) => Err(bad_input!(
                "--zone-key {} must be nginx variables, such as '$http_x_api_key'",
                quoted(key)
            )),
            Self::Together => Ok(("all", "All clients share this one limit.")),
        }
    }
}

pub fn nginx(rule @ Rule { algorithm, policy }: Rule, clients: Clients) -> Result<Export> {
    if !algorithm.has_burst() {
        return Err(bad_input!(
            "nginx cannot express {algorithm}: choose token-bucket or leaky-bucket, or --for redis"
        ));
    }
    let (zone_key, about_keys) = clients.zone_key()?;
    let scaled = u128::from(policy.limit) * u128::from(MINUTE);
    let (exact_minutely, window) = (scaled as f64 / policy.window as f64, u128::from(policy.window));
    let minutely = ((scaled + window / 2) / window) as u64;
    if scaled < window || minutely > 60_000_000 || policy.burst > 1_000_000_000 {
        return Err(bad_input!(
            "nginx cannot express {policy}: its rates go from 1r/m to a million a second, with a burst up to 10^9. \
             Use --for redis"
        ));
    }
    let thousandths = minutely * 1000 / 60;
    let enforced = Policy::new(thousandths, 1000 * SECOND)?.with_burst(policy.burst)?;
    let is_exact = u128::from(thousandths) * window == u128::from(policy.limit) * u128::from(1000 * SECOND);
    let mut differences = Vec::new();
    if !is_exact {
        differences.push(format!(
            "nginx takes whole requests a minute and cuts the rate to 0.001 a second: it allows {} a minute (one per \
             {} s), not {}. `ratesim tune --for nginx` keeps to rates that are exact.",
            thousandths as f64 * 60.0 / 1000.0,
            seconds(1_000_000 / thousandths * 1000),
            significant(exact_minutely)
        ));
    }
    if thousandths > policy.burst * 100_000 {
        differences.push(format!(
            "nginx's clock ticks in milliseconds, so it accepts at most {} in each: at this rate a larger burst is safer.",
            count(policy.burst)
        ));
    }
    differences
        .push("A zone is one nginx server's: N servers let each client through N times as often.".into());
    differences.push(about_keys.into());
    differences.push("nginx counts every request where limit_req applies, and each as 1.".into());

    let rate =
        if minutely.is_multiple_of(60) { format!("{}r/s", minutely / 60) } else { format!("{minutely}r/m") };
    // nginx refuses burst=0.
    let burst = if policy.burst > 1 { format!(" burst={}", policy.burst - 1) } else { String::new() };
    let nodelay = if algorithm.queues() { "" } else { " nodelay" };
    let text = format!(
        "# In the http block. 10 MB holds about 80,000 clients.\n\
         limit_req_zone {zone_key} zone=ratesim:10m rate={rate};\n\n\
         # There too, or in a server or location. nginx admits its burst and one more: {} at once.\n\
         limit_req zone=ratesim{burst}{nodelay};\n\
         limit_req_status 429;\n",
        count(policy.burst)
    );
    Ok(Export {
        platform: Platform::Nginx,
        rule,
        text,
        enforced: if is_exact { policy } else { enforced },
        differences,
    })
}

pub fn redis(rule @ Rule { algorithm, policy }: Rule, is_global: bool) -> Export {
    let (whose, key) =
        if is_global { ("one key for all clients", "all") } else { ("the client's name", "{CLIENT}") };
    let Policy { limit, window, burst, sub_windows } = policy;
    let parts =
        if algorithm == Algorithm::SubWindow { format!(" \"\" \"\" {sub_windows}") } else { String::new() };
    let text = format!(
        "-- For each request, with {whose} and the cost, where sha is the SHA-1 of this text:\n\
         --   EVALSHA sha 1 limit:{algorithm}:{key} {limit} {window} {burst} 1{parts}\n--\n{}",
        algorithm.script()
    );
    let must_wait =
        "The script only books a place in the queue: the caller must hold each request for its delay_us.";
    Export {
        platform: Platform::Redis,
        rule,
        text,
        enforced: policy,
        differences: algorithm.queues().then(|| must_wait.into()).into_iter().collect(),
    }
}
