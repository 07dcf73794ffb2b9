//! Formats numbers and users' text for display.

use super::random::stable_hash;

use std::fmt::Write;
use std::path::Path;

/// Escapes control characters and invalid bytes, so that the text cannot act on a terminal or break
/// XML.
pub fn printable(bytes: impl AsRef<[u8]>) -> String {
    let mut text = String::new();
    for chunk in bytes.as_ref().utf8_chunks() {
        for character in chunk.valid().chars() {
            let reorders = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if character.is_control() || reorders || matches!(character, '\u{fffe}' | '\u{ffff}') {
                text.extend(character.escape_default());
            } else {
                text.push(character);
            }
        }
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text
}

/// Quotes text so that a shell reads it as one word.
pub fn shell_word(text: impl AsRef<str>) -> String {
    shlex::try_quote(text.as_ref())
        .unwrap_or_default()
        .into_owned()
}

/// Formats a path for a message, with unsafe characters escaped.
pub fn path_name(path: &Path) -> String {
    printable(path.as_os_str().as_encoded_bytes())
}

/// The folder that can be left out of an absolute path when it is shown beside `others`. Two files
/// of one name keep their last folder, which tells them apart.
pub fn needless_folder(
    path: &Path,
    mut others: impl Iterator<Item = impl AsRef<Path>>,
) -> Option<&Path> {
    let has_a_namesake = others
        .any(|other| other.as_ref() != path && other.as_ref().file_name() == path.file_name());
    let folder = path.ancestors().nth(1 + usize::from(has_a_namesake));
    folder.filter(|_| path.is_absolute())
}

/// Shortens text to at most `most` characters. The middle is cut out, since keys tend to differ at
/// one end.
pub fn shortened(text: &str, most: usize) -> String {
    let characters: Vec<char> = text.chars().collect();
    if characters.len() <= most {
        return text.to_owned();
    }
    let tail = most / 3;
    characters[..most - tail - 1]
        .iter()
        .chain(&['…'])
        .chain(&characters[characters.len() - tail..])
        .collect()
}

/// Escapes and shortens a name. A hash stands for what is left out, so that names which differ
/// only there still look different.
pub fn short_name(name: impl AsRef<[u8]>, most: usize) -> String {
    const DIGITS: usize = 4;
    let text = printable(&name);
    let characters: Vec<char> = text.chars().collect();
    if characters.len() <= most {
        return text;
    }
    let kept = most - DIGITS - 2;
    let start = String::from_iter(&characters[..kept - kept / 3]);
    let end = String::from_iter(&characters[characters.len() - kept / 3..]);
    format!(
        "{start}…{:0DIGITS$x}…{end}",
        stable_hash(name.as_ref()) >> 48
    )
}

/// Escapes, shortens and quotes a user's value for a message.
pub fn quoted(bytes: impl AsRef<[u8]>) -> String {
    format!("\"{}\"", shortened(&printable(bytes), 60))
}

/// Returns a remark such as ` (did you mean "limit"?)`, or nothing if no known word is near enough
/// to be what the user meant.
pub fn did_you_mean<T: AsRef<str>>(word: &str, known: impl IntoIterator<Item = T>) -> String {
    const LONGEST_WORD: usize = 100;
    if word.len() > LONGEST_WORD {
        return String::new();
    }
    let word = word.to_lowercase();
    let most_edits = (word.chars().count() / 3).max(1);
    let edits = |other: &T| strsim::osa_distance(&word, &other.as_ref().to_lowercase());
    known
        .into_iter()
        .map(|other| (edits(&other), other))
        .filter(|&(edits, _)| edits <= most_edits)
        .min_by_key(|&(edits, _)| edits)
        .map(|(_, nearest)| format!(" (did you mean {}?)", quoted(nearest.as_ref())))
        .unwrap_or_default()
}

/// Formats `1234567` as `1,234,567`.
pub fn count(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// Formats a count with its noun, as in `1 key` and `2 keys`.
pub fn plural(number: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        count(number),
        if number == 1 { "" } else { "s" }
    )
}

/// Rounds to three significant digits, but keeps every digit before the decimal point.
pub fn significant(value: f64) -> String {
    if value >= 99.95 || value <= 0.0 {
        return count(value.round() as u64);
    }
    let decimals = (2 - value.log10().floor() as i32).clamp(1, 9) as usize;
    format!("{value:.decimals$}")
        .trim_end_matches('0')
        .trim_end_matches('.')
        .to_owned()
}

/// Formats numbers from ten thousand up with three digits and a suffix: `9,999`, `12.3k`, `4.5M`.
pub fn compact(value: f64) -> String {
    let suffixes = [
        (1e15, 1e15, "P"),
        (1e12, 1e12, "T"),
        (1e9, 1e9, "G"),
        (1e6, 1e6, "M"),
        (1e4, 1e3, "k"),
    ];
    match suffixes.into_iter().find(|&(least, ..)| value >= least) {
        Some((_, unit, suffix)) => format!("{}{suffix}", significant(value / unit)),
        None => significant(value),
    }
}

pub fn percent(part: u64, whole: u64) -> String {
    let shown = significant(100.0 * part as f64 / whole.max(1) as f64);
    if shown == "100" && part < whole {
        ">99.9%".into()
    } else {
        format!("{shown}%")
    }
}

pub fn bytes(size: u64) -> String {
    bytesize::ByteSize(size).display().si().to_string()
}

/// Joins items as in a sentence: `a`, `a and b`, or `a, b and c`.
pub fn listed<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    joined(
        items.into_iter().map(|item| item.as_ref().to_owned()),
        "and",
    )
}

/// Joins choices as in a sentence: `a`, `a or b`, or `a, b or c`.
pub fn alternatives(choices: impl IntoIterator<Item = impl ToString>) -> String {
    joined(choices.into_iter().map(|choice| choice.to_string()), "or")
}

fn joined(items: impl Iterator<Item = String>, conjunction: &str) -> String {
    let items: Vec<String> = items.collect();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => {
            format!("{} {conjunction} {last}", rest.join(", "))
        }
        _ => items.concat(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_and_invalid_bytes_become_escapes() {
        assert_eq!(printable(b"a\x1b[31m\n\xff"), "a\\u{1b}[31m\\n\\xff");
        assert_eq!(printable("ключ 鍵\u{202e}"), "ключ 鍵\\u{202e}");
    }

    #[test]
    fn numbers_keep_three_digits() {
        assert_eq!(
            [0.00312, 1.5, 10.0, 59.44, 1234.5].map(significant),
            ["0.00312", "1.5", "10", "59.4", "1,235"]
        );
        assert_eq!(
            [percent(1, 3), percent(99_999, 100_000), percent(0, 0)],
            ["33.3%", ">99.9%", "0%"]
        );
    }
}
