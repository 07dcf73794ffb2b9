//! Values that are written the same way in a flag and in a scenario file.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::de::{self, Deserialize, Deserializer, Visitor};

/// Reads a TOML string or number through the type's `FromStr`, which its flag uses too.
pub fn from_text<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    input: D,
) -> Result<T, D::Error> {
    struct Text<T>(std::marker::PhantomData<T>);
    impl<'de, T: FromStr<Err: Display>> Visitor<'de> for Text<T> {
        type Value = T;
        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("text in quotes")
        }
        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            text.parse().map_err(E::custom)
        }
        /// TOML hands over a date that has no quotes as a table.
        fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<T, A::Error> {
            let date =
                toml::value::Datetime::deserialize(de::value::MapAccessDeserializer::new(table));
            self.visit_str(
                &date
                    .map_err(|_| de::Error::custom("write text in quotes, not a table"))?
                    .to_string(),
            )
        }
        fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
            self.visit_str(&number.to_string())
        }
        fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
            self.visit_str(&number.to_string())
        }
        fn visit_f64<E: de::Error>(self, number: f64) -> Result<T, E> {
            self.visit_str(&number.to_string())
        }
    }
    input.deserialize_any(Text(std::marker::PhantomData))
}

macro_rules! deserialize_from_text {
    ($($name:ty),+) => {$(
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> std::result::Result<Self, D::Error> {
                $crate::model::parse::from_text(input)
            }
        }
    )+};
}

/// Declares an enum whose values are words, with one spelling for flags, TOML, JSON and messages.
macro_rules! word_enum {
    ($(#[$meta:meta])* $visibility:vis enum $name:ident {
        $($(#[$value_meta:meta])* $value:ident = $word:literal,)+
    }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        $visibility enum $name { $($(#[$value_meta])* $value,)+ }

        impl $crate::model::parse::Words for $name {
            const WORDS: &[&str] = &[$($word),+];
        }

        impl std::str::FromStr for $name {
            type Err = $crate::model::Error;
            fn from_str(text: &str) -> $crate::model::Result<Self> {
                match text {
                    $($word => Ok(Self::$value),)+
                    _ => Err($crate::model::parse::unknown_word::<Self>(text)),
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self { $(Self::$value => $word,)+ })
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, out: S) -> std::result::Result<S::Ok, S::Error> {
                out.collect_str(self)
            }
        }

        $crate::model::parse::deserialize_from_text!($name);
    };
}

pub(crate) use {deserialize_from_text, word_enum};

pub trait Words {
    const WORDS: &[&str];

    fn all() -> impl Iterator<Item = Self>
    where
        Self: FromStr,
    {
        Self::WORDS.iter().filter_map(|word| word.parse().ok())
    }
}

pub fn unknown_word<T: Words>(text: &str) -> super::Error {
    super::bad_input!(
        "{} is not one of {}{}",
        super::text::quoted(text),
        T::WORDS.join(", "),
        super::text::did_you_mean(text, T::WORDS)
    )
}

/// Reads a decimal such as `12.345` and multiplies it by `unit`, rounding down. It uses no floats,
/// so it adds no error.
pub fn scaled_decimal(text: &str, unit: u64) -> Option<u64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let all_digits = whole
        .bytes()
        .chain(fraction.bytes())
        .all(|byte| byte.is_ascii_digit());
    if !all_digits || whole.len() + fraction.len() == 0 {
        return None;
    }
    let fraction = &fraction[..fraction.len().min(18)];
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    (digits.checked_mul(unit.into())? / 10u128.pow(fraction.len() as u32))
        .try_into()
        .ok()
}

/// Strips the thousands separators from a number such as `1,250,000` or `12,50,000`. Returns `None`
/// if it has none, or if they are misplaced.
pub fn ungrouped(number: &str, separators: &[char]) -> Option<String> {
    let separator = number.chars().find(|mark| separators.contains(mark))?;
    let groups: Vec<&str> = number.split(separator).collect();
    let [first, middle @ .., last] = &groups[..] else {
        return None;
    };
    let is_grouped = (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && (middle.iter().all(|group| group.len() == 3)
            || middle.iter().all(|group| group.len() == 2))
        && last.len() == 3;
    Some(groups.concat())
        .filter(|digits| is_grouped && digits.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Parses a whole number, which may have separators or a suffix: `1,000`, `1_000`, `800k` or
/// `1.5M`.
pub fn amount(text: &str) -> Option<u64> {
    const SUFFIXES: [(char, usize); 4] = [('k', 3), ('K', 3), ('M', 6), ('G', 9)];
    let text = text.trim().replace('_', "");
    let suffixed = SUFFIXES
        .iter()
        .find_map(|&(suffix, zeros)| Some((text.strip_suffix(suffix)?, zeros)));
    let Some((number, zeros)) = suffixed else {
        return ungrouped(&text, &[',']).unwrap_or(text).parse().ok();
    };
    let decimals = number
        .split_once('.')
        .map_or(0, |(_, fraction)| fraction.len());
    scaled_decimal(number, 10u64.pow(zeros as u32)).filter(|_| decimals <= zeros)
}

/// A part of a whole, written as a percentage.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Share {
    billionths: u64,
}

impl Share {
    const WHOLE: u64 = 1_000_000_000;

    pub const NONE: Self = Self { billionths: 0 };

    /// A multiple of this share, up to the whole.
    pub fn times(self, factor: u64) -> Self {
        Self {
            billionths: (self.billionths * factor).min(1_000_000_000),
        }
    }

    pub fn fraction(self) -> f64 {
        self.billionths as f64 / Self::WHOLE as f64
    }

    pub fn of_rounded_up(self, total: u64) -> u64 {
        total
            - Self {
                billionths: Self::WHOLE - self.billionths,
            }
            .of(total)
    }

    /// This share of `total`, rounded down.
    pub fn of(self, total: u64) -> u64 {
        (u128::from(total) * u128::from(self.billionths) / u128::from(Self::WHOLE)) as u64
    }
}

impl FromStr for Share {
    type Err = super::Error;
    fn from_str(text: &str) -> super::Result<Self> {
        let percent = if text == "0" {
            Some(text)
        } else {
            text.strip_suffix('%')
        };
        match percent.and_then(|percent| scaled_decimal(percent.trim(), Self::WHOLE / 100)) {
            Some(billionths) if billionths <= Self::WHOLE => Ok(Self { billionths }),
            _ => Err(super::bad_input!(
                "write a share from 0% to 100% with its sign, such as 1% or 0.05%"
            )),
        }
    }
}

impl Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}%",
            self.billionths as f64 / (Self::WHOLE / 100) as f64
        )
    }
}
