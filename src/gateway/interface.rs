//! What ratesim must know of a gateway.

use super::unread::Unread;
use super::writing::{Order, Written};
use super::{Configuration, Deployment, Feature};
use crate::algorithm::Algorithm;
use crate::model::{Micros, Result};
use crate::policy::{Policy, WrittenRule};

pub trait Gateway: Sync {
    /// Its name in prose.
    fn product(&self) -> &'static str;

    fn features(&self) -> &'static [Feature];

    fn has(&self, feature: Feature) -> bool {
        self.features().contains(&feature)
    }

    /// The algorithm for a rule that names none.
    fn usual_algorithm(&self, _rule: &WrittenRule) -> Algorithm {
        Algorithm::TokenBucket
    }

    /// Changes a pinned rule to what the gateway will really count. Returns what it cannot express,
    /// each as the rest of a sentence that starts with the rule.
    fn count(&self, rule: &mut WrittenRule, has_costs: bool) -> Vec<String>;

    /// Says which rules the gateway cannot have together, if there are such.
    fn clash(&self, _book: &Policy) -> Option<String> {
        None
    }

    fn write(&self, order: &Order) -> Result<Written>;

    /// Puts lines of comment above a text that `write` has made.
    fn with_heading(&self, lines: &[String], text: &str) -> String {
        super::writing::under_comments("#", lines, text)
    }

    /// The step between the limits that it holds exactly over this window. `tune --for` takes only
    /// a gateway that has one, since `tune` does not count natively.
    fn limit_step(&self, _window: Micros) -> Option<u64> {
        None
    }

    /// Reads a configuration as a policy. Returns `None` if the file is not this gateway's.
    fn read(&self, _configuration: &Configuration) -> Option<Result<Policy>> {
        None
    }

    /// Reads a configuration in order to patch it. Returns `None` if the file is not this gateway's.
    fn deployment(&self, _configuration: &Configuration) -> Option<Result<Box<dyn Deployment>>> {
        None
    }

    /// How to recognise its configuration, if `read` cannot read that.
    fn unread(&self) -> Option<&'static Unread> {
        None
    }
}
