//! `ratesim script`.

use clap::Args;

use super::args::{PolicyFileArgs, word};
use super::console::Console;
use crate::algorithm::Algorithm;
use crate::model::{Quota, Result, bad_input};
use crate::policy::Stack;
use crate::scenario::Overrides;

/// Print the Redis script of an algorithm or of a policy, the very one that replays run
#[derive(Args)]
#[command(
    mut_arg("policies", |flag| flag.help("Print one script for all the rules of this file")),
    after_help = "Examples:
  ratesim script token-bucket > limit.lua
  ratesim script sliding-log --limit 10/1s+1000/1h
  ratesim script --policy policy.toml"
)]
pub struct Script {
    /// The algorithm. With --policy, it is for the rules that name none
    #[arg(value_parser = word::<Algorithm>())]
    algorithm: Option<Algorithm>,
    /// The same, as other commands take it
    #[arg(long = "algorithm", value_parser = word::<Algorithm>(), conflicts_with = "algorithm", hide = true)]
    algorithm_flag: Option<Algorithm>,
    /// Print one script for these stacked limits
    #[arg(
        long,
        value_name = "N/WINDOW+…",
        conflicts_with = "policies",
        help_heading = "Policy"
    )]
    limit: Option<Stack>,
    #[command(flatten)]
    files: PolicyFileArgs,
}

impl Script {
    pub fn run(self, console: &Console) -> Result<()> {
        let text = self.text()?;
        console.print(|out| out.write_all(text.as_bytes()))
    }

    fn text(self) -> Result<String> {
        self.files.require_single()?;
        let algorithm = self.algorithm.or(self.algorithm_flag);
        let no_algorithm = || bad_input!("name an algorithm, as in `ratesim script token-bucket`");
        if self.limit.is_none() && self.files.policies.is_empty() {
            return Ok(algorithm.ok_or_else(no_algorithm)?.script());
        }
        let overrides = Overrides {
            limits: self.limit.into_iter().collect(),
            policies: self.files.policies,
            ..Overrides::default()
        };
        let policy = overrides.variant_of(Quota::stand_in(None)?)?.policy;
        if policy.is_unnamed() {
            return Err(bad_input!(
                "the script for one limit takes that limit as its arguments: drop --limit, or let \
                 `ratesim export --for redis` write them out"
            ));
        }
        let pinned = policy.lead().algorithm.filter(|_| policy.is_all_pinned());
        let unpinned = algorithm.or(pinned).ok_or_else(|| {
            no_algorithm().at(format!(
                "not every rule of {} has an algorithm",
                policy.label()
            ))
        })?;
        Ok(policy.following(unpinned).script())
    }
}
