//! The names that people give to a column of times, and the units that those names hold.

use super::dates::TimeUnit;
use crate::trace::field::names::folded;

/// Usual names of the time, in groups. The first group with a match decides.
pub const TIME_NAMES: &[&[&str]] = &[
    &["startutc", "edgestarttimestamp"],
    &[
        "time",
        "timestamp",
        "ts",
        "datetime",
        "epoch",
        "unixtime",
        "unixtimestamp",
        "epochtime",
    ],
    &[
        "starttime",
        "eventtime",
        "arrivaltime",
        "arrival",
        "createdat",
        "requestedat",
        "receivedat",
        "timegenerated",
    ],
    &["msec"],
    &["timeiso8601"],
    &["timelocal"],
    &["date", "t"],
];

const UNIT_WORDS: &[(&str, Option<TimeUnit>)] = &[
    ("milliseconds", Some(TimeUnit::Milliseconds)),
    ("microseconds", Some(TimeUnit::Microseconds)),
    ("nanoseconds", Some(TimeUnit::Nanoseconds)),
    ("seconds", Some(TimeUnit::Seconds)),
    ("millis", Some(TimeUnit::Milliseconds)),
    ("micros", Some(TimeUnit::Microseconds)),
    ("nanos", Some(TimeUnit::Nanoseconds)),
    ("secs", Some(TimeUnit::Seconds)),
    ("sec", Some(TimeUnit::Seconds)),
    ("ms", Some(TimeUnit::Milliseconds)),
    ("us", Some(TimeUnit::Microseconds)),
    ("µs", Some(TimeUnit::Microseconds)),
    ("ns", Some(TimeUnit::Nanoseconds)),
    ("s", Some(TimeUnit::Seconds)),
    ("utc", None),
];

/// Splits a name such as `time_ms`, `Time (ms)`, `timeMs` or `TIMEMS` into its folded stem and the
/// unit that it ends in.
pub fn stem_and_unit(name: &str) -> (String, Option<TimeUnit>) {
    let whole = folded(name);
    let last_word = name
        .rsplit(|c: char| !c.is_alphanumeric())
        .find(|word| !word.is_empty())
        .unwrap_or(name);
    let last_hump = &last_word[last_word.rfind(char::is_uppercase).unwrap_or(0)..];
    let is_usual = |stem: &str| TIME_NAMES.iter().any(|group| group.contains(&stem));
    let split = UNIT_WORDS
        .iter()
        .filter(|_| !is_usual(&whole))
        .find_map(|&(word, unit)| {
            let stem = whole.strip_suffix(word)?;
            let set_apart = folded(last_word) == word || (folded(last_hump) == word && word != "s");
            // "timestamps" is a plural, and says nothing of seconds.
            (set_apart || is_usual(stem))
                .then(|| (stem.to_owned(), unit.filter(|_| set_apart || word != "s")))
        });
    split.unwrap_or((whole, None))
}

pub fn unit_in_name(name: &str) -> Option<TimeUnit> {
    stem_and_unit(name).1
}

/// Reads the time's cell in a row of units. Returns `Some(None)` if it names a kind of time, such
/// as "date", but no unit.
pub fn unit_in_cell(cell: &str) -> Option<Option<TimeUnit>> {
    const KINDS: &[&str] = &["", "date", "datetime", "timestamp", "iso8601", "rfc3339"];
    let word = folded(cell);
    let unit = ["unix", "epoch"]
        .iter()
        .fold(word.as_str(), |rest, prefix| {
            rest.trim_start_matches(prefix)
        });
    let is_a_kind = KINDS.contains(&unit) || word.contains("yyyy") || word.contains("hhmm");
    let named = UNIT_WORDS.iter().find(|(known, _)| {
        *known == unit || known.strip_suffix('s') == Some(unit) && unit.len() > 3
    });
    named.map(|&(_, unit)| unit).or(is_a_kind.then_some(None))
}

pub fn is_time_name(name: &str) -> bool {
    TIME_NAMES
        .iter()
        .any(|group| group.contains(&stem_and_unit(name).0.as_str()))
}
