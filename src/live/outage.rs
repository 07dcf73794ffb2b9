//! Freezes or kills a private server for the middle third of a steady load, and then brings it
//! back.

use std::ops::Range;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::gateway::{TTL, all_at_once, sleep_until};
use crate::algorithm::Limiter;
use crate::backend::OnFailure;
use crate::backend::redis::{Deployment, Keyspace, Link, Script};
use crate::model::parse::word_enum;
use crate::model::{Micros, Rate, Result};
use crate::policy::{Rule, RuleSet, Scope};

const KEY: &[u8] = b"client";

word_enum! {
    pub enum Fault {
        Freeze = "freeze",
        Kill = "kill",
    }
}

#[derive(Clone, Copy)]
pub struct OutagePlan {
    pub rule: Rule,
    pub gateways: usize,
    pub rate: Rate,
    pub duration: Micros,
    pub timeout: Micros,
    pub fault: Fault,
    pub on_failure: OnFailure,
}

#[derive(Serialize)]
pub struct Outage {
    pub fault: Fault,
    pub on_failure: OnFailure,
    pub timeout_us: Micros,
    /// When the fault began and ended, measured from the start of the experiment.
    pub from_us: Micros,
    pub until_us: Micros,
    /// The time from the end of the fault to Redis's next decision, if it made one.
    pub recovery_us: Option<Micros>,
    pub before: Tally,
    pub during: Tally,
    pub after: Tally,
    #[serde(skip)]
    pub plan: OutagePlan,
    #[serde(skip)]
    requests: Vec<Sent>,
}

struct Sent {
    due: Micros,
    answered: Micros,
    accepted: bool,
    /// This is false if Redis gave no answer in time, so that the gateway followed `on_failure`.
    is_decided_by_redis: bool,
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Tally {
    pub accepted: u64,
    pub rejected: u64,
    pub policy_accepted: u64,
    pub policy_rejected: u64,
}

impl Tally {
    fn of(requests: &[Sent], stretch: Range<Micros>) -> Self {
        let mut tally = Self::default();
        for request in requests.iter().filter(|sent| stretch.contains(&sent.due)) {
            *match (request.is_decided_by_redis, request.accepted) {
                (true, true) => &mut tally.accepted,
                (true, false) => &mut tally.rejected,
                (false, true) => &mut tally.policy_accepted,
                (false, false) => &mut tally.policy_rejected,
            } += 1;
        }
        tally
    }
}

impl Outage {
    fn new(plan: OutagePlan, down: Range<Micros>, requests: Vec<Sent>) -> Self {
        let decided = requests.iter().filter(|sent| sent.is_decided_by_redis);
        let waits = decided.filter_map(|sent| sent.answered.checked_sub(down.end));
        Self {
            fault: plan.fault,
            on_failure: plan.on_failure,
            timeout_us: plan.timeout,
            from_us: down.start,
            until_us: down.end,
            recovery_us: waits.min(),
            before: Tally::of(&requests, Micros::ZERO..down.start),
            after: Tally::of(&requests, down.end..plan.duration),
            during: Tally::of(&requests, down),
            plan,
            requests,
        }
    }

    /// Counts the outcomes of the requests that were due in `stretch`.
    pub fn tally(&self, stretch: Range<Micros>) -> Tally {
        Tally::of(&self.requests, stretch)
    }
}

/// Runs the experiment. `deployment` must be private, since its server is frozen or killed.
pub fn outage(deployment: &mut Deployment, plan: OutagePlan) -> Result<Outage> {
    let keyspace = Keyspace::new(TTL)?;
    let shard = deployment.topology.shard_of(KEY);
    let script = Script::load(
        &mut deployment.connect(shard)?,
        RuleSet::of_one(plan.rule, Scope::Key),
        None,
    )?;
    let node = &deployment.topology.shards[shard];
    let key = keyspace.name(KEY);
    let timeout = Duration::from(plan.timeout);
    let links: Vec<Option<Link>> = (0..plan.gateways)
        .map(|_| Link::open(node, timeout).ok())
        .collect();
    let start = Instant::now() + Duration::from_millis(20);
    let at = |offset: Micros| start + Duration::from(offset);
    let one_gateway = |index: usize, mut link: Option<Link>| {
        let mut sent = Vec::new();
        let mut own_state = plan.rule.algorithm.new_state();
        let own_quota = match plan.on_failure {
            OnFailure::Split => plan.rule.quota.share(index, plan.gateways),
            _ => plan.rule.quota,
        };
        let mut fall_back = |now: Micros| match plan.on_failure {
            OnFailure::Open => true,
            OnFailure::Closed => false,
            OnFailure::Local | OnFailure::Split => {
                own_quota.limit > 0 && own_state.admit(&own_quota, now, 1).is_some()
            }
        };
        for due in (index as u64..plan.rate.count_in(plan.duration))
            .step_by(plan.gateways)
            .map(|number| plan.rate.time_of(number))
        {
            sleep_until(at(due))?;
            // After a failure, reconnect only if this request has not already spent its whole
            // timeout waiting behind the failed one.
            if link.is_none() && at(due).elapsed() < timeout {
                link = Link::open(node, timeout).ok();
            }
            let decision = link
                .as_mut()
                .and_then(|link| script.decide(link, &key).ok());
            link = link.filter(|_| decision.is_some());
            sent.push(Sent {
                due,
                answered: Micros::from(start.elapsed()),
                accepted: decision.map_or_else(|| fall_back(due), |decision| decision.accepted),
                is_decided_by_redis: decision.is_some(),
            });
        }
        Ok(sent)
    };
    let server = &mut deployment.private[shard];
    let (down, sent) = std::thread::scope(|scope| {
        let load = scope.spawn(|| all_at_once(links, one_gateway));
        // The fault is caused from this thread because, on Linux, a restarted server is killed when
        // the thread that started it ends.
        let mut inflict = || -> Result<_> {
            sleep_until(at(plan.duration / 3))?;
            if plan.fault == Fault::Freeze {
                server.set_frozen(true)
            } else {
                server.kill()
            }
            let from = Micros::from(start.elapsed());
            sleep_until(at(plan.duration * 2 / 3))?;
            if plan.fault == Fault::Freeze {
                server.set_frozen(false)
            } else {
                server.restart()?
            }
            Ok(from..Micros::from(start.elapsed()))
        };
        (inflict(), load.join().expect("no gateway's thread panics"))
    });
    Ok(Outage::new(
        plan,
        down?,
        sent?.into_iter().flatten().collect(),
    ))
}
