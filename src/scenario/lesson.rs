//! The teaching text of a scenario.

use serde::{Deserialize, Serialize};

use super::Scenario;

#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Lesson {
    pub question: String,
    /// The written answer. It is dropped when flags change the results that it describes.
    pub answer: Option<String>,
    pub next: Option<String>,
    pub chart: Option<LeadChart>,
    #[serde(skip_serializing)]
    pub choices: Option<Choices>,
}

/// The predictions that the playground offers before it runs the lesson.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Choices {
    pub right: String,
    wrong: Vec<String>,
}

impl Choices {
    pub fn all(&self) -> impl Iterator<Item = &str> {
        self.wrong.iter().chain([&self.right]).map(String::as_str)
    }
}

impl Scenario {
    pub fn lead_chart(&self) -> Option<&LeadChart> {
        self.lesson.as_ref()?.chart.as_ref()
    }

    /// Drops the written answer and the expectations, after a change that may make them untrue.
    pub fn set_aside_what_it_claims(&mut self) {
        if let Some(lesson) = &mut self.lesson {
            lesson.answer = None;
        }
        for variant in &mut self.variants {
            variant.expectations.clear();
        }
    }
}

/// The chart that makes a lesson's point. A file gives it by its name.
#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(from = "String", into = "String")]
pub enum LeadChart {
    OfRun(String),
    /// A chart that is drawn only if the scenario's sweep is run too. The string names what the
    /// sweep varies.
    OfSweep(String),
}

impl LeadChart {
    const SWEEP_PREFIX: &str = "sweep-";

    pub fn name(&self) -> String {
        match self {
            Self::OfRun(name) => name.clone(),
            Self::OfSweep(subject) => format!("{}{subject}", Self::SWEEP_PREFIX),
        }
    }
}

impl From<String> for LeadChart {
    fn from(name: String) -> Self {
        match name.strip_prefix(Self::SWEEP_PREFIX) {
            Some(subject) => Self::OfSweep(subject.into()),
            None => Self::OfRun(name),
        }
    }
}

impl From<LeadChart> for String {
    fn from(chart: LeadChart) -> Self {
        chart.name()
    }
}
