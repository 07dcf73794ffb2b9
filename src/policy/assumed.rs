//! The user's word on what a log and a configuration leave open, as `--assume` gives it.

use std::str::FromStr;

use crate::model::parse::{scaled_decimal, word_enum};
use crate::model::text::{alternatives, shell_word};
use crate::model::time::{MAX_DURATION, SECOND};
use crate::model::{Error, Message, Micros, Result, bad_input};
use crate::option_name::OptionName;
use crate::trace::field::filter::compile;

word_enum! {
    /// Something that the inputs can leave open, other than the value of a variable.
    pub enum Point {
        Addresses = "addresses",
        Auth = "auth",
        BadRequests = "bad_requests",
        Dashes = "dashes",
        Errors = "errors",
        Files = "files",
        Filtered = "filtered",
        LimitConn = "limit_conn",
        MergeSlashes = "merge_slashes",
        Order = "order",
        Redirects = "redirects",
        RequestTime = "request_time",
        Scripts = "scripts",
        Times = "times",
        Unlogged = "unlogged",
        XAccelRedirect = "x_accel_redirect",
    }
}

impl Point {
    /// The words that settle the point. The first is the likeliest.
    fn words(self) -> &'static [&'static str] {
        match self {
            Self::Addresses => &["as-logged", "proxy"],
            Self::Auth => &["by-status"],
            Self::BadRequests => &["limited", "early"],
            Self::Dashes => &["text", "empty"],
            Self::Errors | Self::Redirects | Self::Unlogged | Self::XAccelRedirect => &["none"],
            Self::Files => &["by-extension", "none"],
            Self::Filtered => &["exempt"],
            Self::LimitConn => &["on", "off"],
            Self::MergeSlashes => &["on", "off"],
            Self::Order => &["longest-first", "as-logged"],
            Self::RequestTime => &["0"],
            Self::Scripts => &["harmless"],
            Self::Times => &["exact"],
        }
    }

    /// The flag that accepts the likeliest reading.
    pub fn flag(self) -> Message {
        assumption_flag(&self.to_string(), self.words()[0])
    }

    fn check(self, value: &str) -> Result<()> {
        match self {
            _ if self.words().contains(&value) => Ok(()),
            Self::Files => compile(value).map(drop),
            Self::RequestTime if seconds(value).is_some() => Ok(()),
            Self::RequestTime => Err(bad_input!("write seconds, as in request_time=0.25")),
            _ => Err(bad_input!("{self} takes {}", alternatives(self.words()))),
        }
    }
}

/// Writes the flag, as in `--assume host=api.example.com`.
pub fn assumption_flag(name: &str, value: &str) -> Message {
    let assumption = shell_word(format!("{name}={value}"));
    OptionName::Assume.set_to(assumption).into()
}

fn seconds(text: &str) -> Option<Micros> {
    let duration = Micros(scaled_decimal(text, SECOND.0)?);
    (duration <= MAX_DURATION).then_some(duration)
}

/// The value of a [`Point`] or of a gateway's variable, written as `host=api.example.com`.
#[derive(Debug, Clone)]
pub struct Assumption {
    name: String,
    value: String,
}

impl FromStr for Assumption {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed = || bad_input!("write a name and its value, as in host=api.example.com");
        let (name, value) = text.split_once('=').ok_or_else(malformed)?;
        let name = name.trim_start_matches('$').to_ascii_lowercase();
        if let Ok(point) = name.parse::<Point>() {
            point.check(value)?;
        }
        Ok(Self {
            name,
            value: value.into(),
        })
    }
}

/// All the assumptions. If two have one name, the later one counts.
#[derive(Debug, Clone, Default)]
pub struct Assumed(pub Vec<Assumption>);

impl Assumed {
    pub fn value_of(&self, name: &str) -> Option<&str> {
        let found = self.0.iter().rfind(|assumption| assumption.name == name);
        found.map(|assumption| assumption.value.as_str())
    }

    pub fn on(&self, point: Point) -> Option<&str> {
        self.value_of(&point.to_string())
    }

    /// The place of the user's word among the point's own, of which 0 is the likeliest.
    pub fn answer(&self, point: Point) -> Option<usize> {
        let value = self.on(point)?;
        point.words().iter().position(|word| *word == value)
    }

    pub fn request_time(&self) -> Option<Micros> {
        seconds(self.on(Point::RequestTime)?)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|assumption| assumption.name.as_str())
    }

    /// The first name that means something only to a gateway's configuration.
    pub fn about_a_gateway(&self) -> Option<&str> {
        let of_any_trace = [
            Point::Filtered,
            Point::Order,
            Point::RequestTime,
            Point::Times,
        ];
        self.names().find(|name| {
            !name
                .parse()
                .is_ok_and(|point| of_any_trace.contains(&point))
        })
    }
}
