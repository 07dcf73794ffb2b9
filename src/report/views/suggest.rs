//! `ratesim suggest`.

use serde::Serialize;

use super::doubts::add_doubts;
use super::survey::{add_survey, name_and_route, name_of, who_stands_out};
use super::{about, json_key, short_key, traffic_line};
use crate::model::Micros;
use crate::model::text::{count, listed, percent, plural, shortened};
use crate::model::time::approximate;
use crate::report::Report;
use crate::report::document::{Block, Table};
use crate::report::plots::ranked::ranked_peaks;
use crate::run::Loaded;
use crate::scenario::{Scenario, policy_text};
use crate::study::suggest::{Checked, Draft, Goal, HEAVY, Part, SuggestedRule, Tally, Tried};
use crate::study::survey::Findings;

/// What the policy is called that no gateway holds back.
pub const FREE: &str = "with Redis";
const MOST_HURT_NAMED: usize = 3;

pub struct Suggestion<'a> {
    pub found: &'a Findings,
    pub draft: &'a Draft,
    pub checked: &'a Checked,
    pub goal: Goal,
    /// What the other policies that were replayed are called, in their order.
    pub others: &'a [String],
    /// The gateway that the rules keep to, if they keep to one.
    pub product: Option<&'static str>,
}

#[derive(Serialize)]
struct SuggestResult<'a> {
    text: &'a str,
    rules: Vec<RuleResult<'a>>,
    later_from_us: Option<Micros>,
    results: Vec<PolicyResult<'a>>,
}

#[derive(Serialize)]
struct RuleResult<'a> {
    name: &'a str,
    description: &'a str,
    suspect: Option<usize>,
    raised_from: Option<u64>,
}

#[derive(Serialize)]
struct PolicyResult<'a> {
    policy: &'a str,
    earlier: PartResult,
    later: Option<PartResult>,
}

#[derive(Serialize)]
struct PartResult {
    suspects: Vec<Counted>,
    spared: Counted,
    keys_throttled: u64,
    most_throttled: Vec<HurtResult>,
}

#[derive(Serialize)]
struct Counted {
    requests: u64,
    rejected: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    rejected_range: Option<[u64; 2]>,
}

#[derive(Serialize)]
struct HurtResult {
    key: String,
    offered: u64,
    rejected: u64,
}

impl Counted {
    fn of(tried: &Tried, half: usize, tally: impl Fn(&Part) -> Tally) -> Self {
        let Tally { requests, rejected } = tally(tried.likeliest(half));
        Self {
            requests,
            rejected,
            rejected_range: tried.estimate(half, |part| tally(part).rejected).range(),
        }
    }

    fn range_of_shares(&self) -> Option<[String; 2]> {
        let range = self
            .rejected_range?
            .map(|rejected| percent(rejected, self.requests));
        Some(range).filter(|[least, most]| least != most)
    }

    fn share(&self) -> String {
        let share = percent(self.rejected, self.requests);
        match self.range_of_shares() {
            _ if self.requests == 0 => "-".into(),
            Some([least, most]) => format!("{share} ({least} to {most})"),
            None => share,
        }
    }
}

impl PartResult {
    fn of(tried: &Tried, half: usize) -> Self {
        let part = tried.likeliest(half);
        let hurt = |(key, tally): &(Vec<u8>, Tally)| HurtResult {
            key: json_key(key),
            offered: tally.requests,
            rejected: tally.rejected,
        };
        Self {
            suspects: (0..part.by_suspect.len())
                .map(|suspect| Counted::of(tried, half, |part| part.by_suspect[suspect]))
                .collect(),
            spared: Counted::of(tried, half, |part| part.spared),
            keys_throttled: part.clients_hurt,
            most_throttled: part.most_hurt.iter().map(hurt).collect(),
        }
    }
}

impl PolicyResult<'_> {
    /// The later part, or the whole log if it has none.
    fn shown(&self) -> &PartResult {
        self.later.as_ref().unwrap_or(&self.earlier)
    }
}

/// Returns the report, and the text of the policy.
pub fn suggest<'a>(
    scenario: &Scenario,
    loaded: &Loaded,
    suggestion: &Suggestion,
) -> (Report<'a>, String) {
    let Suggestion {
        found,
        draft,
        checked,
        ..
    } = *suggestion;
    let requests = loaded.workload.facts.requests;
    let names = ["suggested"]
        .into_iter()
        .chain(suggestion.others.iter().map(String::as_str));
    let results = Vec::from_iter(
        names
            .zip([&checked.suggested].into_iter().chain(&checked.others))
            .map(|(policy, tried)| PolicyResult {
                policy,
                earlier: PartResult::of(tried, 0),
                later: draft.later_from.map(|_| PartResult::of(tried, 1)),
            }),
    );
    let text = suggestion.text(&results[0]);

    let mut report = about(scenario, loaded);
    report.title = format!("A policy for {}", scenario.title);
    report.intro.push(Block::Paragraph(traffic_line(loaded)));
    report.settings.push(("target".into(), suggestion.target()));
    let in_words = || {
        Block::Bullets(
            draft
                .rules
                .iter()
                .map(|rule| rule.in_words.clone())
                .collect(),
        )
    };
    let verdict = || Block::Paragraph(suggestion.verdict(&results[0]));
    report.answer.sentences = vec![
        in_words(),
        verdict(),
        Block::Note(suggestion.heading(loaded) + ":"),
    ];
    report.answer.table = Some(suggestion.table(&results));
    report.tables = who_stands_out(found, requests);
    report.tables.extend([
        Block::Heading("The policy".into()),
        in_words(),
        Block::Heading(suggestion.heading(loaded)),
        Block::Table(suggestion.table(&results)),
        verdict(),
    ]);
    report.tables.extend(
        suggestion
            .cautions(&results)
            .into_iter()
            .map(Block::Paragraph),
    );
    report.details = add_survey(&mut report, found, requests);
    add_doubts(&mut report, &checked.doubts);
    // A doubt that moves a count by too little to show in any share is left to the JSON.
    let a_doubt_shows = results
        .iter()
        .map(PolicyResult::shown)
        .flat_map(|part| part.suspects.iter().chain([&part.spared]))
        .any(|counted| counted.range_of_shares().is_some());
    if !a_doubt_shows {
        report.doubts.clear();
    }
    report.conclusion = vec![
        Block::Heading("The policy file".into()),
        Block::Code(text.clone()),
    ];
    let written = draft.policy.rules().iter().zip(&draft.rules);
    report.charts.extend(
        written
            .clone()
            .filter_map(|(written, rule)| ranked_peaks(&written.name, rule)),
    );
    let rules = written.map(|(written, rule)| RuleResult {
        name: &written.name,
        description: &rule.in_words,
        suspect: rule.against,
        raised_from: rule.raised_from,
    });
    report.set_result(&SuggestResult {
        text: &text,
        rules: rules.collect(),
        later_from_us: draft.later_from,
        results,
    });
    (report, text)
}

impl Suggestion<'_> {
    fn target(&self) -> String {
        format!(
            "at most {} of spared requests refused, and {} of any client that has {HEAVY} or more",
            self.goal.share, self.goal.share_of_a_heavy_client
        )
    }

    fn heading(&self, loaded: &Loaded) -> String {
        let facts = &loaded.workload.facts;
        match self.draft.later_from {
            Some(from) => format!(
                "Refused in the last {}, with limits chosen on the first {}",
                approximate(facts.end - from),
                approximate(from - facts.start)
            ),
            None => "Refused in the whole log".into(),
        }
    }

    fn table(&self, results: &[PolicyResult]) -> Table {
        let names = results.iter().map(|result| {
            if results.len() == 1 {
                "refused".into()
            } else {
                shortened(result.policy, 22)
            }
        });
        let mut table = Table::new(
            1,
            ["".into(), "requests".to_owned()].into_iter().chain(names),
        );
        let mut add_row = |name: String, counted: &dyn Fn(&PartResult) -> &Counted| {
            let shares = results.iter().map(|result| counted(result.shown()).share());
            table.push(
                [name, count(counted(results[0].shown()).requests)]
                    .into_iter()
                    .chain(shares),
            );
        };
        for (place, suspect) in self.found.suspects.iter().enumerate() {
            add_row(name_of(suspect), &|part| &part.suspects[place]);
        }
        add_row(
            if self.found.suspects.is_empty() {
                "everyone"
            } else {
                "everyone else"
            }
            .into(),
            &|part| &part.spared,
        );
        table
    }

    /// Says whom the policy stops and whom it hurts.
    fn verdict(&self, result: &PolicyResult) -> String {
        let part = result.shown();
        let stopped = Counted {
            requests: part.suspects.iter().map(|counted| counted.requests).sum(),
            rejected: part.suspects.iter().map(|counted| counted.rejected).sum(),
            rejected_range: None,
        };
        let stops = match stopped.requests {
            _ if self.found.suspects.is_empty() => {
                "No client stands out, so this is a plain ceiling.".into()
            }
            0 => "No suspect shows in the later part.".into(),
            _ => format!("It refuses {} of the suspects' requests.", stopped.share()),
        };
        let client = |hurt: &HurtResult| {
            format!(
                "{} ({} of {})",
                short_key(hurt.key.as_bytes()),
                count(hurt.rejected),
                count(hurt.offered)
            )
        };
        let hurts = match part.spared.rejected {
            0 if self.found.suspects.is_empty() => "It refuses nobody.".into(),
            0 => "It hurts nobody else.".into(),
            rejected => format!(
                "It refuses {} of {} that it should spare, above all {}.",
                plural(rejected, "request"),
                plural(part.keys_throttled, "client"),
                listed(part.most_throttled.iter().take(MOST_HURT_NAMED).map(client))
            ),
        };
        format!("{stops} {hurts}")
    }

    fn cautions(&self, results: &[PolicyResult]) -> Vec<String> {
        let Self { found, draft, .. } = *self;
        let mut cautions = Vec::new();
        if draft.later_from.is_none() {
            cautions.push("The log is too short to hold a part back, so these figures are from the traffic that the limits were chosen on. Give a few days if you can.".into());
        }
        for (written, rule) in draft.policy.rules().iter().zip(&draft.rules) {
            cautions.extend(rule.raised_from.map(|first| {
                format!("At {}, the rule {} missed the target, and was raised with the whole log in view. So the later part is no test of it.", count(first), written.name)
            }));
        }
        for (place, suspect) in found.suspects.iter().enumerate() {
            let parts = [Some(&results[0].earlier), results[0].later.as_ref()]
                .into_iter()
                .flatten();
            let (rejected, requests) = parts
                .map(|part| &part.suspects[place])
                .fold((0, 0), |sum, counted| {
                    (sum.0 + counted.rejected, sum.1 + counted.requests)
                });
            if 2 * rejected < requests {
                cautions.push(format!(
                    "No rule was found that refuses most of {} and spares the rest.",
                    name_and_route(suspect, found)
                ));
            } else if draft.is_late[place] {
                cautions.push(format!(
                    "{} shows only in the later part, so its rule was chosen with it in view.",
                    name_of(suspect)
                ));
            }
        }
        cautions.extend(self.product.map(|product| {
            format!("These rules keep to what {product} can express. The column \"{FREE}\" shows what that costs.")
        }));
        if !found.suspects.is_empty() {
            cautions.push("A suspect may be a customer. `ratesim inspect --client KEY` shows what it sent, and --spare overrules this.".into());
        }
        cautions
    }

    fn text(&self, result: &PolicyResult) -> String {
        let why = |rule: &SuggestedRule| match rule.against {
            Some(place) => {
                let (suspect, counted) =
                    (&self.found.suspects[place], &result.shown().suspects[place]);
                let outcome = match counted.requests {
                    0 => String::new(),
                    _ => format!(
                        " The policy refuses {} of that suspect's requests.",
                        percent(counted.rejected, counted.requests)
                    ),
                };
                format!(
                    "It holds back the like of {}, which {}.{outcome}",
                    short_key(&suspect.names[0]),
                    suspect.evidence
                )
            }
            None => "It is a ceiling, at twice what the clients need.".into(),
        };
        let rules = &self.draft.rules;
        let remark =
            |place: usize| Some(format!("{} {}", rules[place].in_words, why(&rules[place])));
        let heading = format!(
            "Suggested by ratesim, for {}. Run it with the same flags for reading the log.",
            self.target()
        );
        policy_text(&heading, &self.draft.policy, remark)
    }
}
