//! A weighted sum of fields, such as `input + 5*output - cached`.

use std::fmt;

use crate::model::parse::{amount, scaled_decimal};
use crate::model::text::quoted;
use crate::model::{MAX_AMOUNT, Result, bad_input};

const MOST_TERMS: usize = 64;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sum {
    pub terms: Vec<Term>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Term {
    /// The weight is a whole number, or billionths in a sum that takes decimals.
    pub weight: i64,
    /// A term with no field is a constant.
    pub field: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Numbers {
    Whole,
    Billionths,
}

impl Sum {
    /// The weight of 1 in a sum that takes decimals.
    pub const BILLION: i64 = 1_000_000_000;

    pub fn of_costs(text: &str) -> Result<Self> {
        let sum = Self::parse(text, Numbers::Whole)?;
        if sum
            .terms
            .iter()
            .any(|term| term.weight.unsigned_abs() > MAX_AMOUNT)
        {
            return Err(bad_input!(
                "a number in a cost is at most 10^12: use a larger unit"
            ));
        }
        Ok(sum)
    }

    pub fn with_decimals(text: &str) -> Result<Self> {
        Self::parse(text, Numbers::Billionths)
    }

    fn parse(text: &str, numbers: Numbers) -> Result<Self> {
        let mut terms = Vec::new();
        for added in text.split('+') {
            for (index, text) in added.split(" - ").enumerate() {
                let mut term = Term::parse(text.trim(), numbers)?;
                term.weight *= if index == 0 { 1 } else { -1 };
                terms.push(term);
            }
        }
        if terms.len() > MOST_TERMS {
            return Err(bad_input!(
                "a sum has at most {MOST_TERMS} terms: use fewer"
            ));
        }
        Ok(Self { terms })
    }

    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.terms.iter().filter_map(|term| term.field.as_deref())
    }

    /// Adds up a sum of costs, given each field's value in turn. The total is never below 0, and
    /// stops growing at 10^12.
    #[inline(always)]
    pub fn total<E>(&self, mut value_of: impl FnMut(usize) -> Result<u64, E>) -> Result<u64, E> {
        let (mut total, mut fields_read) = (0, 0);
        for term in &self.terms {
            let mut value = 1;
            if term.field.is_some() {
                value = value_of(fields_read)?;
                fields_read += 1;
            }
            total += i128::from(term.weight) * i128::from(value);
        }
        Ok(total.clamp(0, MAX_AMOUNT.into()) as u64)
    }

    /// The total of a sum of costs that names no field.
    pub fn as_constant(&self) -> Option<u64> {
        self.total(|_| Err(())).ok()
    }

    /// Whether the sum is one field as it is.
    pub fn is_one_field(&self) -> bool {
        matches!(
            self.terms[..],
            [Term {
                weight: 1,
                field: Some(_)
            }]
        )
    }

    /// Writes a sum of costs for a sentence, as in `"input" + 5 × "output"`.
    pub fn in_words(&self) -> String {
        let mut words = String::new();
        for Term { weight, field } in &self.terms {
            if !words.is_empty() {
                words += if *weight < 0 { " − " } else { " + " };
            }
            words += &match (weight.abs(), field) {
                (1, Some(field)) => quoted(field),
                (weight, Some(field)) => format!("{weight} × {}", quoted(field)),
                (constant, None) => constant.to_string(),
            };
        }
        words
    }

    /// Says what may have been meant, if a name that no field has looks like arithmetic.
    pub fn hint_for_unknown(name: &str) -> Option<&'static str> {
        if name.contains('-') {
            Some("To subtract, put a space on each side of the minus")
        } else if name.contains('/') {
            Some("A sum has no division: multiply the other terms instead")
        } else if name.starts_with(|first: char| first.is_ascii_digit()) {
            Some("To multiply, write 5*field")
        } else {
            None
        }
    }
}

impl Term {
    fn parse(text: &str, numbers: Numbers) -> Result<Self> {
        let has_an_open_bracket = text.matches('(').count() != text.matches(')').count();
        if has_an_open_bracket || text.starts_with('(') {
            return Err(bad_input!(
                "a sum has no brackets: multiply them out, as in 2*input + 2*output"
            ));
        }
        let (mut weight, mut field) = (None, None);
        for factor in text.split('*').map(str::trim) {
            if factor.is_empty() || factor == "-" || factor.ends_with(" -") {
                return Err(bad_input!(
                    "a term is missing: write a field, a number, or a sum such as input + \
                     5*output - cached"
                ));
            }
            if factor.starts_with('-') || factor.ends_with('-') {
                return Err(bad_input!(
                    "{} has a stray minus. Write a field or a whole number from 0. To subtract, put \
                     a space on each side of the minus",
                    quoted(factor)
                ));
            }
            let is_second = match numbers.read(factor)? {
                Some(number) => weight.replace(number).is_some(),
                None => field.replace(factor.to_owned()).is_some(),
            };
            if is_second {
                return Err(bad_input!(
                    "{} is not a number times a field: write a term such as 5*output",
                    quoted(text)
                ));
            }
        }
        let one = if numbers == Numbers::Whole {
            1
        } else {
            Sum::BILLION
        };
        Ok(Self {
            weight: weight.unwrap_or(one),
            field,
        })
    }
}

impl Numbers {
    /// Returns `None` for a field's name.
    fn read(self, text: &str) -> Result<Option<i64>> {
        let number = match self {
            Self::Whole => amount(text),
            Self::Billionths => scaled_decimal(text, Sum::BILLION as u64),
        };
        if let Some(number) = number.and_then(|number| i64::try_from(number).ok()) {
            return Ok(Some(number));
        }
        let has_digits = text.contains(|character: char| character.is_ascii_digit());
        if !has_digits || text.replace(',', ".").parse::<f64>().is_err() {
            return Ok(None);
        }
        let fix = match self {
            Self::Whole => {
                "A cost takes whole numbers from 0 to 10^12. For a fraction, multiply the whole \
                 sum and the limit by 10 or 100"
            }
            Self::Billionths => "Write digits with a point for decimals, up to 10^9",
        };
        Err(bad_input!(
            "{} cannot stand in this sum. {fix}",
            quoted(text)
        ))
    }
}

/// Writes a sum of costs so that it can be read again.
impl fmt::Display for Sum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Term { weight, field }) in self.terms.iter().enumerate() {
            if index > 0 {
                f.write_str(if *weight < 0 { " - " } else { "+" })?;
            }
            match (weight.abs(), field) {
                (1, Some(field)) => f.write_str(field)?,
                (weight, Some(field)) => write!(f, "{weight}*{field}")?,
                (constant, None) => write!(f, "{constant}")?,
            }
        }
        Ok(())
    }
}
