use rand::RngExt;

use super::*;
use crate::testing::{cases, one_of};

const POLICY: &str = "[policy]\nlimit = '3/10s'\n";
const TRAFFIC: &str = "[[traffic]]\ntype = 'steady'\nrate = '1/s'\nduration = '9s'\n";

fn parse(text: &str) -> Result<Scenario> {
    format::parse("name", "s.toml", text, &|path| Source::File(path.into()))
}

#[test]
fn a_mistake_is_named_with_its_line() {
    // Each is added after six good lines, the last four of them a traffic table.
    for (addition, line, words) in [
        ("durration = '1s'", 7, "unknown key `durration`"),
        ("start = '5'", 7, "\"5\" is not a duration"),
        (
            "keys = { type = 'zipf', count = 0 }",
            7,
            "number of keys must be from 1",
        ),
        (
            "cost = { type = 'uniform', min = 5, max = 1 }",
            7,
            "`min` must not be above `max`",
        ),
        (
            "[[traffic]]\ntype = 'poisson'\nrate = '1000000/1ms'\nduration = '1d'",
            9,
            "the most is 100M",
        ),
        (
            "[[traffic]]\ntype = 'waves'",
            8,
            "is not one of poisson, bursty",
        ),
        (
            "[[traffic]]\ntype = 'file'\npath = 'absent.csv'",
            9,
            "cannot read absent.csv",
        ),
        ("[polcy]", 7, "unknown key \"polcy\""),
        (
            "[fleet]\ngateways = 10001",
            7,
            "gateways must be from 1 to 10,000",
        ),
        (
            "[fleet]\nstore = 'local'\noutage = [{ from = '1s', until = '2s' }]",
            7,
            "nothing that can fail",
        ),
        (
            "[fleet]\nstore = 'racy'\ntoken_bucket_clock = 'naive'",
            7,
            "cannot go with the racy store",
        ),
        ("[expect]\ngcra.accepted = 1", 8, "gcra does not run"),
        (
            "[expect.sliding-log]\naccepted = [9, 1]",
            8,
            "the range is empty",
        ),
        (
            "[expect.sliding-log]\nattempts = 1",
            8,
            "only a fleet has attempts",
        ),
        (
            "[[variant]]\nname = 'a'\npolicy.burst = 0",
            9,
            "the burst must be from 1",
        ),
        (
            "[[variant]]\nname = 'a'\n[[variant]]\nname = 'a'",
            10,
            "a name of its own",
        ),
        ("[sweep]\nlimit = '9..1'", 8, "a range must rise"),
    ] {
        let error = parse(&format!("{POLICY}{TRAFFIC}{addition}\n"))
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with(&format!("s.toml:{line}: ")) && error.contains(words),
            "{error}"
        );
    }
    let error = parse(&format!("format = 2\nnew_key = 1\n{POLICY}{TRAFFIC}")).unwrap_err();
    assert!(error.to_string().contains("upgrade ratesim"), "{error}");
}

#[test]
fn a_variant_lays_its_keys_over_the_scenarios() {
    let variants = "[fleet]\ngateways = 4\n[[variant]]\nname = 'a'\npolicy.burst = 9\n\
                    [[variant]]\nname = 'b'\nfleet.store = 'local'\n";
    let scenario = parse(&format!("{POLICY}{TRAFFIC}{variants}")).unwrap();
    let describe = |variant: &Variant| {
        format!(
            "{}; {}",
            variant.quota(),
            variant.fleet.as_ref().unwrap().summary()
        )
    };
    assert_eq!(
        scenario.variants.iter().map(describe).collect::<Vec<_>>(),
        [
            "3/10s burst 9; 4 gateways, round-robin routing, shared store",
            "3/10s; 4 gateways, round-robin routing, local store"
        ]
    );
}

#[test]
fn sweep_values_are_lists_and_ranges() {
    for (text, values) in [
        ("limit=50,10,10", &[10, 50][..]),
        ("limit=10..40:10", &[10, 20, 30, 40]),
        ("burst=1..100:x10", &[1, 10, 100]),
        ("keys=1..10", &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]),
        ("sync-interval=1ms,1s", &[1000, 1_000_000]),
    ] {
        assert_eq!(text.parse::<Axis>().unwrap().values, values, "{text}");
    }
    for text in [
        "limit",
        "size=1",
        "limit=",
        "limit=1..9:0",
        "limit=0..9:x2",
        "limit=1..9999:1",
        "load=0",
        "skew=5",
    ] {
        assert!(text.parse::<Axis>().is_err(), "{text}");
    }
}

#[test]
fn any_value_in_any_place_is_read_or_refused_by_name() {
    let values = [
        "0",
        "-1",
        "1e400",
        "nan",
        "''",
        "'0s'",
        "'229d'",
        "[]",
        "{}",
        "true",
        "9223372036854775807",
        "2026-01-01",
    ];
    for (case, mut random) in cases(3000) {
        let mut lines: Vec<String> = BUILT_INS[case as usize % BUILT_INS.len()]
            .text
            .lines()
            .map(String::from)
            .collect();
        let index = random.random_range(0..lines.len());
        let key = lines[index].split_once(" = ").map(|(key, _)| key);
        lines[index] = key
            .map(|key| format!("{key} = {}", one_of(&mut random, &values)))
            .unwrap_or_default();
        let error = parse(&lines.join("\n"))
            .err()
            .map(|error| error.to_string());
        assert!(
            error
                .as_ref()
                .is_none_or(|error| error.starts_with("s.toml")),
            "case {case}: {error:?}"
        );
    }
}
