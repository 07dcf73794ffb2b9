//! `export`: a policy as a gateway's configuration, with what that would have done to some traffic.

mod counted;
mod fields;
mod prediction;
mod read_back;
mod servers;
mod source;

pub use self::counted::{as_counted, pinned};
use self::counted::{count_natively, refusal};
pub use self::fields::fields_of;
pub use self::prediction::Prediction;
pub use self::source::{Source, translate};
use crate::algorithm::Algorithm;
use crate::gateway::writing::{Choices, Fields, Obstacles, Order, Written, algorithm_of};
use crate::gateway::{Deployment, Feature, Platform};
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
    pub choices: Choices,
    /// The configuration that the policy was translated from, if it was.
    pub source: Option<Source>,
    /// The user's own files, if the export is to be a patch for them.
    pub deployment: Option<Box<dyn Deployment>>,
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
            choices: Choices::default(),
            source: None,
            deployment: None,
        }
    }

    /// Finds what is wrong with the choices, before any traffic is read.
    pub fn check(&self) -> Result<()> {
        if self.choices.is_dry_run && !self.platform.has(Feature::DryRun) {
            return Err(bad_input!([
                self.platform.product(),
                " has no dry run. The closest choice is a prediction from a log: drop ",
                OptionName::DryRun
            ]));
        }
        self.for_each_server().map(drop)
    }

    /// Each server's policy, and a sentence on what the servers allow together.
    fn for_each_server(&self) -> Result<(Policy, Option<String>)> {
        let policy = pinned(&self.variant.policy, self.platform, self.algorithm)?;
        servers::share_out(policy, self.variant.fleet.as_ref(), self.platform)
    }

    pub fn export(&self, fields: &Fields, workload: Option<&Workload>) -> Result<Export> {
        let (asked, about_servers) = self.for_each_server()?;
        let has_costs = !fields.selection.cost.is_empty();
        let (counted, of_counting) = count_natively(&asked, self.platform, has_costs)?;
        let name = self.choices.name.clone();
        let name = name.unwrap_or_else(|| usual_name(&asked, fields, self.platform));
        let obstacles = Obstacles::default();
        let order = Order {
            product: self.platform.product(),
            features: self.platform.features(),
            policy: &asked,
            set: &counted.following(Algorithm::TokenBucket),
            // A rule that was replaced would not fit the trace.
            workload: workload.filter(|_| of_counting.is_empty()),
            name: &name,
            fields,
            choices: &self.choices,
            obstacles: &obstacles,
        };
        let written = match &self.deployment {
            Some(deployment) => deployment.patch(&order),
            None => self.platform.write(&order),
        };
        let others = obstacles.into_list();
        if !of_counting.is_empty() || !others.is_empty() {
            return Err(refusal(&asked, self.platform, of_counting, others));
        }
        let mut written = written?;
        let changes = self.source.iter().flat_map(|source| source.changes.clone());
        written.notes.splice(..0, changes);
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
/// So does a policy for a gateway that would drop one of two exports with the same names in silence.
fn usual_name(policy: &Policy, fields: &Fields, platform: Platform) -> String {
    let hashed = |text: String| format!("ratesim_{:06x}", stable_hash(text.as_bytes()) >> 40);
    if !policy.is_unnamed() {
        if !platform.has(Feature::Routers) {
            return "ratesim".into();
        }
        let conditions = policy.rules().iter().flat_map(|rule| &rule.conditions);
        let rules = policy.rules().iter().map(|rule| rule.describe());
        let all = rules.chain(conditions.map(|condition| condition.text.clone()));
        return hashed(all.chain(fields.selection.describe_filters()).collect());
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
    hashed(limit)
}
