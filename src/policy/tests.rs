//! A policy's shape, and how a rule's way of counting enters the decision.

use super::*;
use crate::algorithm::native::{Bounds, Native, NativeState, Packed};
use crate::algorithm::{Algorithm, Info, KeyState, Kind, Limiter, Reasoning};
use crate::model::{Clock, Micros, Quota};
use crate::scenario::parse_policy;

fn policy(settings: &str) -> Policy {
    parse_policy("test", &format!("[[rule]]\nname = 'a'\n{settings}")).unwrap()
}

#[test]
fn a_policy_is_plain_by_its_shape_and_not_by_how_it_was_written() {
    for settings in ["", "scope = 'global'", "burst = 2\nalgorithm = 'gcra'"] {
        assert!(
            policy(&format!("limit = '5/1s'\n{settings}")).is_plain(),
            "{settings}"
        );
    }
    let second_rule = "[[rule]]\nname = 'b'\nlimit = '9/1m'";
    for settings in [
        "where = 'a=b'",
        "key = 'a'",
        "prefix = 24",
        "cost = 2",
        "ban = '1m'",
        second_rule,
    ] {
        assert!(
            !policy(&format!("limit = '5/1s'\n{settings}")).is_plain(),
            "{settings}"
        );
    }
    assert!(!policy("concurrent = 5").is_plain());
}

#[test]
fn each_script_is_given_the_arguments_that_its_heading_lists() {
    let arguments = |settings: &str| {
        let set = policy(&format!("limit = '5/1s'\n{settings}")).following(Algorithm::Gcra);
        let mut all = Vec::new();
        let claims = [Claim::alone(&set.terms[0], 2)];
        set.script_arguments(&claims, None, Some(Micros(7)), None, &mut |text| {
            all.push(text.to_owned())
        });
        all.join(",")
    };
    assert_eq!(arguments("burst = 3"), "5,1000000,3,2,7,,60,1");
    assert_eq!(arguments("ban = '1m'"), "7,,a,2");
}

/// Counts every request that it hears of, and never forgets one.
#[derive(Clone, Default)]
struct Tally(u64);

impl KeyState for Tally {
    const INFO: Info = Info {
        name: "tally",
        kind: Kind::Window,
        bound: |quota| quota.limit,
        bound_formula: "L",
        key_bytes: 8,
        entry_bytes: 0,
        lua: "",
        redis_layout: "",
    };
}

impl Limiter for Tally {
    fn remaining(&self, quota: &Quota, _: Micros) -> u64 {
        quota.limit.saturating_sub(self.0)
    }

    fn charge(&mut self, _: &Quota, _: Micros, cost: u64) -> Micros {
        self.0 += cost;
        Micros::ZERO
    }

    fn note_refusal(&mut self, _: &Quota, _: Micros) {
        self.0 += 1;
    }

    fn ready_at(&self, _: &Quota, _: Micros, _: u64) -> Micros {
        Micros::MAX
    }

    fn describe(&self, _: &Quota, _: Micros, _: u64, _: Clock) -> Reasoning {
        Reasoning {
            state: self.0.to_string(),
            arithmetic: String::new(),
            gauge: Vec::new(),
        }
    }
}

impl NativeState for Tally {
    const IS_CHARGED_FIRST: bool = true;
    const NOTES_REFUSALS: bool = true;

    fn bounds(quota: &Quota) -> Bounds {
        Bounds::exactly(Algorithm::FixedWindow, *quota)
    }
}

impl From<Packed> for Tally {
    fn from(packed: Packed) -> Self {
        Self(packed[0])
    }
}

impl From<Tally> for Packed {
    fn from(tally: Tally) -> Self {
        [tally.0, 0, 0]
    }
}

#[test]
fn the_decision_follows_the_habits_that_a_gateway_declares() {
    static TALLY: Native = Native::of::<Tally>();
    let mut policy = policy("limit = '2/1s'\n[[rule]]\nname = 'places'\nconcurrent = 1");
    policy.rules_mut()[0].counting = Counting::Natively(&TALLY);
    let set = policy.following(Algorithm::FixedWindow);
    let place = Claim {
        rule: 1,
        duration: Micros(10),
        ..Claim::alone(&set.terms[1], 1)
    };
    let claims = [Claim::alone(&set.terms[0], 1), place];
    let mut accounts = Tables::<Account>::for_rules(2);
    let decide = |_| {
        let refusing = admit(&claims, &mut accounts, Micros::ZERO)
            .err()
            .map(|refusal| refusal.rule);
        let state = &accounts.get(&claims[0]).state;
        (
            refusing,
            state
                .describe(&set.terms[0].quota, Micros::ZERO, 1, Clock::Relative)
                .state,
        )
    };
    // The second request finds no place but stays charged, and the third is refused but noted.
    let expected = [(None, "1"), (Some(1), "2"), (Some(0), "3")];
    assert_eq!(
        [(); 3].map(decide),
        expected.map(|(rule, count)| (rule, count.to_owned()))
    );
}
