//! `export`: a policy as a gateway's configuration, with what that would have done to some traffic.

mod counted;
mod fields;
mod prediction;
mod servers;

pub use self::counted::{as_counted, pinned};
pub use self::fields::fields_of;
pub use self::prediction::Prediction;
use crate::algorithm::Algorithm;
use crate::gateway::writing::{Fields, Order, Written, algorithm_of};
use crate::gateway::{Feature, Platform};
use crate::model::random::stable_hash;
use crate::model::{Result, bad_input};
use crate::option_name::OptionName;
use crate::policy::Policy;
use crate::scenario::Variant;
use crate::trace::Workload;

pub struct Question {
    pub platform: Platform,
    /// The policy, and the fleet that is to enforce it.
    pub variant: Variant,
    /// The algorithm for the rules that name none.
    pub algorithm: Option<Algorithm>,
    pub name: Option<String>,
    pub is_dry_run: bool,
    pub sets_status: bool,
    pub wants_a_caller: bool,
    pub listen: Option<String>,
    pub upstream: Option<String>,
}

pub struct Export {
    /// The policy that each server is given: as written, and as the server counts it.
    pub asked: Policy,
    pub counted: Policy,
    pub name: String,
    pub written: Written,
}

impl Question {
    /// Exports the policy with no further choices.
    pub fn plain(platform: Platform, variant: Variant, algorithm: Option<Algorithm>) -> Self {
        Self {
            platform,
            variant,
            algorithm,
            name: None,
            is_dry_run: false,
            sets_status: true,
            wants_a_caller: false,
            listen: None,
            upstream: None,
        }
    }

    /// Finds what the gateway cannot do whatever the traffic, so that none need be read first.
    pub fn check(&self) -> Result<()> {
        if self.is_dry_run && !self.platform.has(Feature::DryRun) {
            return Err(bad_input!([
                self.platform.product(),
                " has no dry run. The closest choice is a prediction from a log: drop ",
                OptionName::DryRun
            ]));
        }
        as_counted(&self.for_each_server()?.0, self.platform, false).map(drop)
    }

    /// Each server's policy, and a sentence on what the servers allow together.
    fn for_each_server(&self) -> Result<(Policy, Option<String>)> {
        let policy = pinned(&self.variant.policy, self.platform, self.algorithm)?;
        servers::share_out(policy, self.variant.fleet.as_ref(), self.platform)
    }

    pub fn export(&self, fields: &Fields, workload: Option<&Workload>) -> Result<Export> {
        let (asked, about_servers) = self.for_each_server()?;
        let has_costs = !fields.selection.cost.is_empty();
        let counted = as_counted(&asked, self.platform, has_costs)?;
        let name = self
            .name
            .clone()
            .unwrap_or_else(|| usual_name(&asked, fields));
        let mut written = self.platform.write(&Order {
            product: self.platform.product(),
            features: self.platform.features(),
            policy: &asked,
            set: &counted.following(Algorithm::TokenBucket),
            workload,
            name: &name,
            fields,
            is_dry_run: self.is_dry_run,
            sets_status: self.sets_status,
            wants_a_caller: self.wants_a_caller,
            listen: self.listen.as_deref().unwrap_or("127.0.0.1:8080"),
            upstream: self.upstream.as_deref().unwrap_or("127.0.0.1:8000"),
        })?;
        written.notes.extend(about_servers);
        Ok(Export {
            asked,
            counted,
            name,
            written,
        })
    }
}

/// A limit with no name gets a hash of what it does, so that different limits never share state.
fn usual_name(policy: &Policy, fields: &Fields) -> String {
    if !policy.is_unnamed() {
        return "ratesim".into();
    }
    let (rule, selection) = (policy.lead(), &fields.selection);
    let limit = format!(
        "{} {} {} {:?} {:?} {:?} {:?}",
        algorithm_of(rule),
        rule.quota,
        rule.scope().mixes_clients() || fields.has_no_keys,
        selection.describe_key(),
        selection.describe_filters(),
        selection.cost,
        fields.key_variables
    );
    format!("ratesim_{:06x}", stable_hash(limit.as_bytes()) >> 40)
}
