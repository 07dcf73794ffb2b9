//! Tells a file's format and fields from its first lines.

use std::collections::HashSet;

use super::access_log::{self, ALB_FIELDS, COMBINED_FIELDS};
use super::layout::{Layout, Syntax, W3C_FIELDS, lines};
use super::options::{Format, ReadOptions};
use super::{header, json};
use crate::model::text::{plural, printable};
use crate::model::{Result, bad_input};

/// JSON that uses data as member names can have any number of paths.
const MOST_JSON_FIELDS: usize = 5000;

fn detect(sample: &[u8]) -> Result<Format> {
    let first = || lines(sample).take(20);
    let is_json = |line: &[u8]| line.starts_with(b"{") && line[1..].trim_ascii_start().starts_with(b"\"");
    let opening = first().next().unwrap_or_default();
    if matches!(opening, b"[" | b"{") || opening.starts_with(b"[{") {
        return Err(bad_input!(
            "this is one JSON document, not one object a line. Convert it, as with jq -c '.[]'"
        ));
    }
    // Most of the first lines, since a log may begin with a line that rotation cut.
    let mostly =
        |test: &dyn Fn(&[u8]) -> bool| 2 * first().filter(|line| test(line)).count() >= first().count();
    Ok(if first().any(|line| line.starts_with(W3C_FIELDS)) {
        Format::W3c
    } else if is_json(opening) || mostly(&is_json) {
        Format::JsonLines
    } else if access_log::is_combined(opening) || mostly(&access_log::is_combined) {
        Format::Combined
    } else if mostly(&access_log::is_alb) {
        Format::Alb
    } else {
        Format::Csv
    })
}

pub fn recognise(sample: &[u8], options: &ReadOptions) -> Result<Layout> {
    let plain = |syntax, fields, description: &str| Layout {
        syntax,
        fields,
        description: description.into(),
        rows_start: 0,
    };
    let named = |fields: &[&str]| fields.iter().map(|&name| name.into()).collect();
    if let Some(pattern) = &options.pattern {
        let groups = pattern.0.capture_names().map(|name| name.unwrap_or_default().into()).collect();
        return Ok(plain(Syntax::Pattern(pattern.0.clone()), groups, "lines by pattern"));
    }
    let delimiter = options.delimiter.map(|delimiter| delimiter as u8);
    let format = match options.format {
        Some(format) => format,
        None if delimiter.is_some() || options.no_header => Format::Csv,
        None => detect(sample)?,
    };
    match format {
        Format::Csv => delimited(sample, delimiter, options),
        Format::Tsv => delimited(sample, delimiter.or(Some(b'\t')), options),
        Format::JsonLines => Ok(plain(Syntax::JsonLines, json_fields(sample)?, "JSON lines")),
        Format::Common | Format::Combined => {
            Ok(plain(Syntax::Combined, named(COMBINED_FIELDS), "Common or Combined Log Format"))
        }
        Format::Alb => Ok(plain(Syntax::Alb, named(ALB_FIELDS), "AWS ALB log")),
        Format::W3c => {
            let directive = lines(sample).find(|line| line.starts_with(W3C_FIELDS));
            let directive = directive.ok_or_else(|| bad_input!("a W3C log needs its #Fields: line"))?;
            let names = directive[W3C_FIELDS.len()..].split(u8::is_ascii_whitespace);
            let fields = names.filter(|name| !name.is_empty()).map(printable).collect();
            Ok(plain(Syntax::W3c { directive: directive.to_vec() }, fields, "W3C extended log"))
        }
    }
}

fn delimited(sample: &[u8], delimiter: Option<u8>, options: &ReadOptions) -> Result<Layout> {
    let found = header::find(sample, delimiter, options)?;
    let mut description = match found.delimiter {
        b',' => "CSV".to_owned(),
        b'\t' => "tab-separated text".to_owned(),
        other => format!("text separated by \"{}\"", other as char),
    };
    if found.titles > 0 {
        description += &format!(" ({} above the header left out)", plural(found.titles as u64, "line"));
    }
    let header = lines(&sample[..found.rows_start]).last().unwrap_or_default().to_vec();
    let syntax = Syntax::Delimited { delimiter: found.delimiter, header };
    Ok(Layout { syntax, fields: found.names, description, rows_start: found.rows_start })
}

fn json_fields(sample: &[u8]) -> Result<Vec<String>> {
    let (mut fields, mut seen, mut scratch) = (Vec::new(), HashSet::<Vec<u8>>::new(), Vec::new());
    let mut too_deep = false;
    for line in lines(sample) {
        let walked = json::walk(line, &mut scratch, |path, _| {
            if fields.len() < MOST_JSON_FIELDS && !seen.contains(path) {
                seen.insert(path.to_vec());
                fields.push(printable(path));
            }
        });
        too_deep |= walked == Err(json::Flaw::TooDeep);
    }
    match fields.is_empty() {
        true if too_deep => Err(bad_input!("the JSON is nested deeper than the limit of 128. Flatten it")),
        true => Err(bad_input!("no line is a JSON object with fields. Check --format")),
        false => Ok(fields),
    }
}
