//! Policies of several rules.

use std::str::FromStr;

use crate::model::{Error, Result};
use crate::policy::Policy;
use crate::scenario::parse_policy;

/// Several limits that decide each request together. It parses from the text of a policy file.
///
/// ```
/// use ratesim::{Algorithm, Rules, Trace, simulate_rules};
///
/// let rules: Rules = r#"
///     [[rule]]
///     name = "login"
///     where = "path=/login"
///     limit = "2/1m"
///
///     [[rule]]
///     name = "everyone"
///     scope = "global"
///     limit = "4/1m"
/// "#
/// .parse()?;
///
/// let mut trace = Trace::builder_for(&[&rules])?;
/// for (client, path) in [("alice", "/login"), ("bob", "/search")] {
///     for _ in 0..3 {
///         trace.push_with_fields(0, client, 1, &[("path", path)])?;
///     }
/// }
/// assert!(trace.push_with_fields(0, "eve", 1, &[("pth", "/login")]).is_err());
///
/// // Alice's third login is refused and charges nothing, which leaves room for two of Bob's.
/// let summary = simulate_rules(&trace.build()?, Algorithm::SlidingLog, &rules)?;
/// assert_eq!((summary.accepted, summary.keys_throttled), (4, 2));
/// assert_eq!((summary.rules[0].applied, summary.rules[0].rejected), (3, 1));
/// assert_eq!((summary.rules[1].applied, summary.rules[1].rejected), (6, 1));
/// # Ok::<(), ratesim::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Rules(pub(super) Policy);

impl FromStr for Rules {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_policy("policy", text).map(Self)
    }
}

impl Rules {
    /// Makes limits on each client's own key from text such as `10/1s+1000/1h`. Each is named by
    /// its text.
    pub fn stacked(limits: &str) -> Result<Self> {
        Policy::stacked(&limits.parse()?).map(Self)
    }
}
