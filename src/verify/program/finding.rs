//! The ways in which a program departs from an algorithm, in words, and which of them pass.

use serde::Serialize;

use super::imitation::Imitation;
use super::quirk::{Kind, Quirk};
use crate::algorithm::Algorithm;
use crate::model::parse::Words;
use crate::model::text::{did_you_mean, quoted};
use crate::model::time::{MILLISECOND, approximate};
use crate::model::{Micros, Result, bad_input};
use crate::policy::Rule;

/// A float of today's seconds is off by up to 0.12 µs, and a limiter may add up hundreds of them.
pub const ERROR_OF_FLOATS: Micros = Micros(100);
pub const WRONG_WAIT: &str = "wrong-wait";
const OTHER_ALGORITHM: &str = "other-algorithm";
const INEXACT_ARITHMETIC: &str = "inexact-arithmetic";

#[derive(Serialize)]
pub struct Finding {
    pub kind: Kind,
    pub name: String,
    pub text: String,
    /// How far off in time a rounding can be.
    #[serde(skip)]
    pub error: Option<Micros>,
}

impl Finding {
    pub(super) fn new(kind: Kind, name: impl ToString, text: impl Into<String>) -> Self {
        Self {
            kind,
            name: name.to_string(),
            text: text.into(),
            error: None,
        }
    }

    pub(super) fn unrepeatable() -> Self {
        let text = "It answers the same requests differently from run to run. It must take the \
                    time from each request and not from a real clock, and keep nothing between runs.";
        Self::new(Kind::Fault, "unrepeatable", text)
    }

    /// Puts into words how the imitation differs from the reference.
    pub(super) fn all_of(imitation: Option<Imitation>, reference: Rule) -> Vec<Self> {
        let Some(imitation) = imitation else {
            let text = "The fault is not one that ratesim knows by name, so study the requests above. If it \
                        adds up floats, their error may have grown too large: try a slower rate.";
            return vec![Self::new(Kind::Fault, "unknown", text)];
        };
        let mut findings = Vec::new();
        let (meant, found) = (reference.algorithm, imitation.rule.algorithm);
        if found != meant {
            let text = match (meant, found) {
                (Algorithm::FixedWindow, Algorithm::AnchoredWindow) => {
                    "Its window is anchored at the key's first request, and not on the clock. That \
                     is the algorithm anchored-window."
                        .into()
                }
                _ => format!("It follows {found}, and not {meant}."),
            };
            findings.push(Self::new(Kind::Convention, OTHER_ALGORITHM, text));
        }
        for quirk in Quirk::all().filter(|&quirk| imitation.quirks.has(quirk)) {
            let (kind, text) = quirk.told();
            let error = match quirk {
                Quirk::WholeInterval => Some(Micros(1)),
                Quirk::MillisecondClock => Some(MILLISECOND),
                _ => None,
            };
            findings.push(Self {
                error,
                ..Self::new(kind, quirk, text)
            });
        }
        if imitation.tolerance > Micros::ZERO {
            let text = format!(
                "Some answers would be right only up to {} earlier or later, which is what \
                 floating point or a rounded interval does.",
                approximate(imitation.tolerance)
            );
            findings.push(Self {
                error: Some(imitation.tolerance),
                ..Self::new(Kind::Rounding, INEXACT_ARITHMETIC, text)
            });
        }
        findings
    }
}

/// Which differences pass. A fault never does.
#[derive(Default)]
pub struct Leniency {
    /// Whether the rounding of floats fails too.
    pub is_strict: bool,
    /// The names of findings, each checked by [`Self::name_to_allow`].
    pub allowed: Vec<String>,
}

impl Leniency {
    pub fn passes(&self, finding: &Finding) -> bool {
        let is_of_floats = finding.error.is_some_and(|error| error <= ERROR_OF_FLOATS);
        finding.kind != Kind::Fault
            && (is_of_floats && !self.is_strict || self.allowed.contains(&finding.name))
    }

    pub fn name_to_allow(name: &str) -> Result<String> {
        let harmless = Quirk::all().filter(|quirk| quirk.told().0 != Kind::Fault);
        let mut names = Vec::from_iter(harmless.map(|quirk| quirk.to_string()));
        names.extend([OTHER_ALGORITHM, INEXACT_ARITHMETIC, WRONG_WAIT].map(String::from));
        match name.parse::<Quirk>() {
            _ if names.iter().any(|known| known == name) => Ok(name.into()),
            Ok(fault) => Err(bad_input!(
                "{fault} is a fault and no convention: mend the program"
            )),
            Err(_) => Err(bad_input!(
                "{} is not a convention{}. They are: {}",
                quoted(name),
                did_you_mean(name, &names),
                names.join(", ")
            )),
        }
    }
}
