//! The lessons on the page: each one's question, and its run under the settings that a learner gives.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::controls::{Control, Settings};
use crate::backend::{STORES, Servers};
use crate::model::text::quoted;
use crate::model::{Error, Result, Silent, bad_input};
use crate::report::{lesson_html, views};
use crate::run::{StoreChoice, StoreUse, budget_for, load};
use crate::scenario::{BUILT_INS, BuiltIn, Scenario};
use crate::study::whole_run::WholeRun;
use crate::trace::Budget;

/// Anyone in a class can ask for a run, so none may take the machine's memory.
const MOST_BYTES: u64 = 256 << 20;

/// What the page shows of a lesson before it is run.
#[derive(Serialize)]
pub struct Question<'a> {
    name: &'a str,
    title: &'a str,
    description: &'a str,
    question: &'a str,
    /// In the order of the alphabet, so that their order gives nothing away.
    choices: Vec<&'a str>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attempt {
    lesson: String,
    settings: Settings,
}

#[derive(Clone, Serialize)]
pub struct Answer {
    html: String,
    /// The right choice. There is none once the settings have changed.
    right: Option<String>,
    controls: Vec<Control>,
    /// The command that gives the same run, if flags can say all that was changed.
    command: Option<String>,
}

pub struct Lessons {
    scenarios: Vec<Scenario>,
    /// The answer of each lesson as it is written, since a whole class asks for it at once.
    /// Holding this lock also ensures that one run goes on at a time.
    as_written: Mutex<BTreeMap<String, Answer>>,
}

impl Lessons {
    /// The built-in lessons. One of the user's own comes first, or replaces its namesake.
    pub fn new(own: Option<Scenario>) -> Result<Self> {
        let mut scenarios: Vec<Scenario> = BUILT_INS
            .iter()
            .map(BuiltIn::scenario)
            .collect::<Result<_>>()?;
        if let Some(own) = own {
            match scenarios.iter_mut().find(|other| other.name == own.name) {
                Some(namesake) => *namesake = own,
                None => scenarios.insert(0, own),
            }
        }
        Ok(Self {
            scenarios,
            as_written: Mutex::default(),
        })
    }

    pub(super) fn questions(&self) -> Vec<Question<'_>> {
        self.scenarios.iter().filter_map(question_of).collect()
    }

    pub(super) fn answer(&self, attempt: &Attempt) -> Result<Answer> {
        let mut lessons = self.scenarios.iter().filter(|one| one.lesson.is_some());
        let written = lessons
            .find(|scenario| scenario.name == attempt.lesson)
            .ok_or_else(|| bad_input!("there is no lesson {}", quoted(&attempt.lesson)))?;
        let mut as_written = self.as_written.lock().expect("no run panics");
        if !attempt.settings.is_empty() {
            return answer_of(written, &attempt.settings);
        }
        if !as_written.contains_key(&written.name) {
            as_written.insert(written.name.clone(), answer_of(written, &attempt.settings)?);
        }
        Ok(as_written[&written.name].clone())
    }
}

fn question_of(scenario: &Scenario) -> Option<Question<'_>> {
    let lesson = scenario.lesson.as_ref()?;
    let choices = lesson.choices.iter();
    let mut choices = Vec::from_iter(choices.flat_map(|choices| choices.all()));
    choices.sort_unstable();
    Some(Question {
        name: &scenario.name,
        title: &scenario.title,
        description: &scenario.description,
        question: &lesson.question,
        choices,
    })
}

fn answer_of(written: &Scenario, settings: &Settings) -> Result<Answer> {
    let scenario = &settings.applied_to(written)?;
    let choice = StoreChoice {
        kind: STORES[0],
        usage: StoreUse::IfConvenient,
        servers: Servers::default(),
    };
    let budget = choice.budget(budget_for(
        scenario.variants.iter(),
        Budget::of_a_trace(MOST_BYTES),
    ));
    let loaded = &load(
        scenario,
        budget.whole_for("a lesson on the page", 0),
        &Silent,
    )?;
    let whole = WholeRun::of(scenario, loaded, &choice, None, &Silent)?;
    whole.require_agreement()?;
    let report = views::whole_run(scenario, loaded, &whole, true)?;
    let lesson = scenario.lesson.as_ref();
    let choices = lesson
        .filter(|lesson| lesson.answer.is_some() && whole.run.expectations_missed.is_empty())
        .and_then(|lesson| lesson.choices.as_ref());
    Ok(Answer {
        html: lesson_html(&report).map_err(|cause| Error::writing("the page", cause))?,
        right: choices.map(|choices| choices.right.clone()),
        controls: Control::all_of(scenario),
        command: settings.command(&written.name),
    })
}
