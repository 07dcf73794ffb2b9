//! Scenario in, result out.

use super::*;
use crate::backend::Servers;
use crate::backend::redis::REDIS;
use crate::model::Silent;
use crate::trace::Budget;

fn run_of(policies: &str) -> Run {
    let traffic = "[[traffic]]\ntype = 'steady'\nrate = '10/1s'\nduration = '1s'";
    let scenario = Scenario::from_text("test", &format!("{policies}\n{traffic}")).unwrap();
    let loaded = load(&scenario, Budget::default(), &Silent).unwrap();
    let no_store = StoreChoice {
        kind: &REDIS,
        usage: StoreUse::Never,
        servers: Servers::default(),
    };
    run(&scenario, &loaded, &no_store, None, &Silent).unwrap()
}

#[test]
fn a_limit_alone_has_a_result_for_its_one_rule() {
    let run = run_of("policy = { limit = '4/1s', algorithms = 'sliding-log' }");
    let rule = &run.series[0].rules[0];
    assert_eq!(
        [rule.audit.requests(), rule.rejected, rule.refused.count()],
        [10, 6, 1]
    );
}

#[test]
fn a_later_policy_is_compared_with_the_first() {
    let variant = |name: &str, limit: &str| {
        format!(
            "[[variant]]\nname = '{name}'\nrule = [{{ name = 'a', limit = '{limit}', algorithm = 'sliding-log' }}]\n"
        )
    };
    let run = run_of(&(variant("old", "10/1s") + &variant("new", "9/1s")));
    let change = run.worst_change().unwrap();
    assert_eq!([change.from, change.to], [0, 1]);
    assert_eq!(
        [
            change.counts[0].newly_throttled,
            change.counts[0].newly_free
        ],
        [1, 0]
    );
}
