//! `ratesim tune --each`.

use crate::algorithm::Algorithm;
use crate::cli::console::Console;
use crate::cli::input::{InputArgs, require_files};
use crate::cli::one_limiter::load_for_one_limiter;
use crate::cli::output::Output;
use crate::model::{Result, bad_input};
use crate::report::views;
use crate::run::{budget_for, load};
use crate::scenario::Scenario;
use crate::study::tune::{Question, each};

/// The one algorithm that the policy is written for.
pub fn algorithm(question: &Question, asked_for: &[Algorithm]) -> Result<Algorithm> {
    match (&question.algorithms[..], asked_for) {
        ([only], _) => Ok(*only),
        (_, []) => Ok(Algorithm::TokenBucket),
        _ => Err(bad_input!("--each writes one policy: give one --algorithm")),
    }
}

pub fn run(
    field: &str,
    scenario: &Scenario,
    question: &Question,
    input: &InputArgs,
    output: &Output,
    console: &Console,
) -> Result<()> {
    // The rules can be written only once the values are known, so the traffic is read twice.
    require_files(scenario, "--each")?;
    let mut scenario = scenario.clone();
    scenario.variants.truncate(1);
    scenario.classes.by = Some(field.into());
    let budget = budget_for(scenario.variants.iter(), input.max_memory);
    let values = each::values(
        &load(&scenario, budget, console)?.workload,
        &scenario.classes,
    )?;
    let split = each::Split::of(question, field, values)?;
    scenario.variants[0].policy = split.policy.clone();
    let loaded = load_for_one_limiter(&scenario, input, console)?;

    let found = each::tune(split, question, &loaded.scales(&scenario), console)?;
    let (report, text) = views::tune_each(&scenario, &loaded, question, &found);
    output.deliver_text(&text, &report, console)
}
