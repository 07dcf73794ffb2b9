//! `ratesim suggest`.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::args::PolicyFileArgs;
use super::console::Console;
use super::input::{InputArgs, load_to_survey, load_wanting, require_files};
use super::output::OutputArgs;
use crate::algorithm::Algorithm;
use crate::export;
use crate::gateway::Platform;
use crate::model::parse::Share;
use crate::model::{Quota, Result};
use crate::policy::{Classes, Policy, WrittenRule};
use crate::report::views::{self, FREE, Suggestion};
use crate::run::budget_for;
use crate::scenario::{Overrides, Scenario, Variant};
use crate::study::suggest::{Abilities, Draft, Goal, check, draft};
use crate::study::survey::{self, Findings};
use crate::study::tune::can_express;
use crate::trace::field::Filter;

/// Propose a whole policy for a log, and try it on a later part that it has not seen
#[derive(Args)]
#[command(
    mut_arg("policies", |flag| flag.help("Today's policy file or nginx.conf, to show beside the suggestion")),
    after_help = "Examples:
  ratesim suggest access.log* > policy.toml
  ratesim suggest access.log* --spare ip=198.51.100.7 --stop 'ip in 203.0.113.0/24' > policy.toml
  ratesim suggest access.log* --for nginx --policy nginx.conf > policy.toml"
)]
pub struct Suggest {
    /// The share of spared requests that may be refused. Of any one heavy client's, it is ten times
    /// this
    #[arg(long, value_name = "SHARE", default_value = "0.1%")]
    max_rejected: Share,
    /// Traffic that is no suspect, written as for --where. Repeat it for more
    #[arg(long, value_name = "CONDITION")]
    spare: Vec<Filter>,
    /// Traffic to stop, beside the suspects. Repeat it for more
    #[arg(long, value_name = "CONDITION")]
    stop: Vec<Filter>,
    /// Keep to what this platform can express
    #[arg(long = "for", value_name = "PLATFORM", value_parser = PossibleValuesParser::new(Platform::all().map(|platform| platform.name)).try_map(|name| name.parse::<Platform>()))]
    platform: Option<Platform>,
    #[command(flatten)]
    files: PolicyFileArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    input: InputArgs,
}

/// The algorithm for a policy of today's that names none.
const USUAL: Algorithm = Algorithm::SlidingCounter;

impl Suggest {
    pub fn run(self, console: &Console) -> Result<()> {
        self.files.require_single()?;
        let classes = Classes {
            by: None,
            spare: self.spare.clone(),
            stop: self.stop.clone(),
        };
        let overrides = self.files.added_to(Overrides {
            classes,
            ..Overrides::default()
        });
        let (mut scenario, _) = self
            .input
            .scenario(overrides, Some(Quota::stand_in(None)?))?;
        require_files(&scenario, "suggest")?;
        let output = self.output.prepare(&scenario, &self.input.inputs)?;
        let goal = Goal {
            share: self.max_rejected,
            share_of_a_heavy_client: self.max_rejected.times(10),
        };
        let (found, mut suggested, free) = self.draft(&scenario, goal, console)?;

        let today = scenario.variants[0].policy.clone();
        let today = (!self.files.policies.is_empty()).then(|| ("today".to_owned(), today));
        let (names, others): (Vec<_>, Vec<_>) = today
            .into_iter()
            .chain(free.map(|free| (FREE.to_owned(), free.policy)))
            .unzip();
        // The first variant stays, since synthetic traffic may follow its limit.
        let variant = |policy: &Policy| Variant::of(policy.clone(), &[USUAL]);
        scenario.variants = Vec::from_iter(
            [&scenario.variants[0].policy, &suggested.policy]
                .into_iter()
                .chain(&others)
                .map(variant),
        );
        let mut wants = scenario.wants()?;
        survey::add_keys_to(&mut wants, &scenario.looked_up_fields()?)?;
        let budget = budget_for(scenario.variants.iter(), self.input.max_memory);
        let loaded = load_wanting(&scenario, wants, budget, console)?;
        let others = Vec::from_iter(others.iter().map(|policy| policy.following(USUAL)));
        let checked = check(
            &mut suggested,
            &others,
            &found.members,
            goal,
            &loaded.scales(&scenario),
            console,
        )?;

        let product = self.gateway().map(|platform| platform.product());
        let suggestion = Suggestion {
            found: &found,
            draft: &suggested,
            checked: &checked,
            goal,
            others: &names,
            product,
        };
        let (report, text) = views::suggest(&scenario, &loaded, &suggestion);
        output.deliver_text(&text, &report, console)
    }

    /// The platform, unless it is one that can express anything.
    fn gateway(&self) -> Option<Platform> {
        self.platform
            .filter(|platform| platform.name != Platform::MOST_ABLE.name)
    }

    /// Returns what was found and the rules. For a gateway, it also returns the rules that could be
    /// had without it.
    fn draft(
        &self,
        scenario: &Scenario,
        goal: Goal,
        console: &Console,
    ) -> Result<(Findings, Draft, Option<Draft>)> {
        let loaded = load_to_survey(scenario, self.input.max_memory, console)?;
        let survey = survey::survey(&loaded.workload, &scenario.classes, console)?;
        let free = draft(
            &survey,
            goal,
            &Abilities {
                algorithm: USUAL,
                can_express: &|_| true,
            },
            console,
        )?;
        let Some(platform) = self.gateway() else {
            return Ok((survey.into_findings(), free, None));
        };
        let algorithm = if can_express(platform, USUAL, false) {
            USUAL
        } else {
            Algorithm::TokenBucket
        };
        let fields = export::fields_of(Some((scenario, &loaded)), &self.input.reading())?;
        let export = |policy: Policy| {
            let question =
                export::Question::plain(platform, Variant::of(policy, &[algorithm]), None);
            question.export(&fields, None).map(drop)
        };
        let is_exported = |rule: &WrittenRule| {
            export(Policy::new(String::new(), vec![rule.clone()], Vec::new())).is_ok()
        };
        let kept = draft(
            &survey,
            goal,
            &Abilities {
                algorithm,
                can_express: &is_exported,
            },
            console,
        )?;
        export(kept.policy.clone())?;
        Ok((survey.into_findings(), kept, Some(free)))
    }
}
