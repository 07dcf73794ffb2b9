//! One or more limits on one key, written as `10/1s+1000/1h`.

use std::str::FromStr;

use crate::model::parse::deserialize_from_text;
use crate::model::text::printable;
use crate::model::{Error, Rate, Result, bad_input};

const MOST_LIMITS: usize = 16;

/// Each limit's text, which is its name, and its rate. There is at least one.
#[derive(Debug, Clone, PartialEq)]
pub struct Stack(pub Vec<(String, Rate)>);

impl From<Rate> for Stack {
    fn from(rate: Rate) -> Self {
        Self(vec![(rate.to_string(), rate)])
    }
}

impl FromStr for Stack {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut limits: Vec<(String, Rate)> = Vec::new();
        for part in text.strip_prefix('+').unwrap_or(text).split('+') {
            let rate: Rate = part.parse()?;
            if limits.iter().any(|&(_, earlier)| earlier == rate) {
                return Err(bad_input!("{rate} is given twice: give each limit once"));
            }
            if limits.len() == MOST_LIMITS {
                return Err(bad_input!(
                    "at most {MOST_LIMITS} limits stack with +: write a policy file for more"
                ));
            }
            limits.push((printable(part.trim()), rate));
        }
        Ok(Self(limits))
    }
}

deserialize_from_text!(Stack);
