//! Tells a file's format and fields from its first lines.

use std::collections::HashMap;

use super::access_log::COMBINED_FIELDS;
use super::delimited::lines;
use super::known::{Form, Format, LOG_FORMATS, LogFormat};
use super::layout::{FileLayout, MOST_JSON_FIELDS, Syntax};
use super::pasted_format::PastedFormat;
use super::template::{Extent, Template, pieces_of};
use super::w3c::Directives;
use super::{access_log, header, json, other_lines, w3c};
use crate::logs::options::ReadOptions;
use crate::logs::times::dates::looks_like_time;
use crate::model::text::{plural, printable, quoted};
use crate::model::{Result, bad_input};
use crate::option_name::OptionName;
use crate::trace::extras::OwnFormat;

/// How many lines a format is judged by.
const JUDGED_LINES: usize = 2000;

/// Works out a file's layout from a sample. If the sample starts part-way through the file,
/// `earlier` is the layout up to there.
pub fn recognise(
    sample: &[u8],
    options: &ReadOptions,
    earlier: Option<&FileLayout>,
) -> Result<FileLayout> {
    if let Some(pattern) = &options.pattern {
        let groups = pattern
            .0
            .capture_names()
            .map(|name| name.unwrap_or_default().into())
            .collect();
        return Ok(FileLayout::new(
            Syntax::Pattern(pattern.0.clone()),
            groups,
            "lines by pattern",
        ));
    }
    if let Some(pasted) = &options.log_format {
        return by_pasted_format(pasted, sample);
    }
    if let Some(FileLayout {
        syntax: Syntax::W3c(directives),
        format: Some(format),
        ..
    }) = earlier
    {
        return w3c_log(format, sample, directives.clone());
    }
    let delimiter = options.delimiter.map(|delimiter| delimiter as u8);
    let is_allowed = |format: &&LogFormat| match options.format {
        Some(Format::Log(name)) => format.name == name,
        _ => true,
    };
    let formats: Vec<&'static LogFormat> = LOG_FORMATS.iter().filter(is_allowed).collect();
    let kind = match options.format {
        Some(Format::Csv | Format::Tsv) => Kind::Table,
        Some(Format::Json) => Kind::Json,
        None if delimiter.is_some() || options.no_header => Kind::Table,
        Some(Format::Log(_)) if !formats[0].has_named_fields() => {
            most_fitting(
                formats.iter().copied().map(Kind::Text),
                &judged_lines(sample),
            )
            .0
        }
        _ => detect(sample, &formats, options),
    };
    let mut layout = match kind {
        Kind::Text(format) => return text_log(format, sample),
        Kind::Json => json_lines(sample)?,
        Kind::Table => {
            let delimiter = delimiter.or((options.format == Some(Format::Tsv)).then_some(b'\t'));
            delimited(sample, header::find(sample, delimiter, options)?)
        }
    };
    let marked = formats
        .iter()
        .find(|format| format.is_marked_by(&layout.fields, kind == Kind::Json));
    layout.format = marked
        .or(formats
            .first()
            .filter(|_| matches!(options.format, Some(Format::Log(_)))))
        .copied();
    if let Some(format) = layout.format {
        layout.description = format!("{}, as {}", format.title, layout.description);
    }
    Ok(layout)
}

/// The layout by a gateway's own format, if that fits most of the lines, from end to end. The user's
/// word on the format comes first.
pub fn by_own_format(own: &OwnFormat, sample: &[u8], options: &ReadOptions) -> Option<FileLayout> {
    if options.says_the_format() {
        return None;
    }
    let format = PastedFormat::of_nginx(own.text.trim(), own.leaves_absent_empty);
    let lines = judged_lines(sample);
    let fitting = lines
        .iter()
        .filter(|line| format.template.fits_exactly(line));
    if 2 * fitting.count() <= lines.len() {
        return None;
    }
    Some(FileLayout {
        description: format!("the log_format {}", quoted(&own.name)),
        ..by_pasted_format(&format, sample).ok()?
    })
}

/// Works out the layout of a lookup table, whose header names a field of the trace.
pub fn recognise_lookup(sample: &[u8], is_a_field: &dyn Fn(&str) -> bool) -> Result<FileLayout> {
    let lines = judged_lines(sample);
    if 2 * count_fitting(Kind::Json, &lines) > lines.len() {
        return json_lines(sample);
    }
    Ok(delimited(
        sample,
        header::naming_a_field(sample, is_a_field)?,
    ))
}

/// Whether the sample is all a server's own lines, so that it says nothing about the format of the
/// requests.
pub fn holds_no_request(sample: &[u8], options: &ReadOptions) -> bool {
    let fits_the_format_given = |line: &[u8]| {
        options
            .log_format
            .iter()
            .any(|pasted| pasted.template.split(line, Extent::Whole, &mut Vec::new()))
    };
    options.pattern.is_none()
        && other_lines::are_all_a_servers_own(lines(sample))
        && !lines(sample).any(fits_the_format_given)
        && !header::names_the_time(sample, options)
}

/// How a file's records are written.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Table,
    Json,
    Text(&'static LogFormat),
}

fn judged_lines(sample: &[u8]) -> Vec<&[u8]> {
    lines(sample)
        .filter(|line| !other_lines::is_a_known_message(line))
        .take(JUDGED_LINES)
        .collect()
}

fn detect(sample: &[u8], formats: &[&'static LogFormat], options: &ReadOptions) -> Kind {
    let lines = judged_lines(sample);
    let kinds = formats.iter().copied().map(Kind::Text).chain([Kind::Json]);
    let (kind, fitting) = most_fitting(kinds, &lines);
    // A few of a table's lines may fit by chance, and a log may have other lines among its records.
    let is_table =
        fitting == 0 || (2 * fitting < lines.len() && header::names_the_time(sample, options));
    if is_table { Kind::Table } else { kind }
}

/// Returns the kind that fits the most lines, and how many it fits. The earlier kind wins a tie.
fn most_fitting(kinds: impl DoubleEndedIterator<Item = Kind>, lines: &[&[u8]]) -> (Kind, usize) {
    let counted = kinds.rev().map(|kind| (kind, count_fitting(kind, lines)));
    counted
        .max_by_key(|&(_, fitting)| fitting)
        .unwrap_or((Kind::Table, 0))
}

fn count_fitting(kind: Kind, lines: &[&[u8]]) -> usize {
    let count = |fits: &dyn Fn(&[u8]) -> bool| lines.iter().filter(|line| fits(line)).count();
    match kind {
        Kind::Json => {
            count(&|line| line.starts_with(b"{") && line[1..].trim_ascii_start().starts_with(b"\""))
        }
        Kind::Text(LogFormat {
            form: Form::Combined,
            ..
        }) => count(&access_log::is_combined),
        Kind::Text(LogFormat {
            form: Form::W3c, ..
        }) if count(&w3c::declares_fields) > 0 => lines.len(),
        Kind::Text(LogFormat {
            form: Form::Template { text, known_by },
            ..
        }) => {
            let template = Template::new(pieces_of(text));
            let fields = template.fields_through(known_by);
            count(&|line| {
                let mut places = Vec::new();
                template.split(line, Extent::First(fields), &mut places)
                    && template
                        .time_column()
                        .is_some_and(|time| looks_like_time(&line[places[time].clone()]))
            })
        }
        _ => 0,
    }
}

/// Builds the layout for a format that the user pasted. At least one line must fit it whole, or a
/// wrong format would make every line look merely cut off.
fn by_pasted_format(pasted: &PastedFormat, sample: &[u8]) -> Result<FileLayout> {
    let template = &pasted.template;
    let fields = template.names();
    let lines = judged_lines(sample);
    let fits = |line: &[u8], extent| template.split(line, extent, &mut Vec::new());
    if !lines.iter().any(|line| fits(line, Extent::Whole)) {
        let fitting_fields = |line: &[u8]| {
            (1..=fields.len())
                .take_while(|&first| fits(line, Extent::First(first)))
                .count()
        };
        let closest = lines
            .iter()
            .rev()
            .max_by_key(|line| fitting_fields(line))
            .copied()
            .unwrap_or_default();
        let place = match fields.get(fitting_fields(closest)) {
            Some(field) => format!("stops fitting the format at the field {}", quoted(field)),
            None => "goes on after its last field".into(),
        };
        return Err(bad_input!([
            format!(
                "no line is in this format: {} {place}. Give ",
                quoted(closest)
            ),
            OptionName::LogFormat,
            " the one that wrote this file"
        ]));
    }
    let left_empty = (0..fields.len())
        .filter(|_| pasted.leaves_absent_empty)
        .collect();
    let layout = FileLayout::new(
        Syntax::Template {
            template: template.clone(),
            sure_after: None,
        },
        fields,
        "the log format given",
    );
    Ok(FileLayout {
        time_format: pasted.time_format.clone(),
        time_is_end: pasted.time_is_end,
        left_empty,
        has_only_final_paths: pasted.has_only_final_paths,
        ..layout
    })
}

fn text_log(format: &'static LogFormat, sample: &[u8]) -> Result<FileLayout> {
    let (syntax, fields) = match format.form {
        Form::W3c => return w3c_log(format, sample, Directives::default()),
        Form::Template { text, known_by } => {
            let template = Template::new(pieces_of(text));
            let fields = template.names();
            let sure_after = Some(template.fields_through(known_by));
            (
                Syntax::Template {
                    template,
                    sure_after,
                },
                fields,
            )
        }
        _ => (
            Syntax::Combined,
            COMBINED_FIELDS.iter().map(|&name| name.into()).collect(),
        ),
    };
    let mut layout = FileLayout::new(syntax, fields, format.title);
    layout.format = Some(format);
    if format.form == Form::Combined {
        let lines = judged_lines(sample);
        layout.request_time_column = access_log::request_time_column(&lines);
        layout.first_extra = access_log::first_extra(&lines);
    }
    Ok(layout)
}

fn w3c_log(format: &'static LogFormat, sample: &[u8], earlier: Directives) -> Result<FileLayout> {
    let (directives, rows_start) = Directives::at_first_row(sample, earlier);
    if directives.fields.is_empty() {
        return Err(bad_input!("a W3C log needs its #Fields: line"));
    }
    let zone = directives
        .offset
        .as_ref()
        .map(|offset| offset.parse())
        .transpose();
    let zone = zone.map_err(|error: crate::Error| error.at("#GMT-Offset"))?;
    let fields = directives.fields.clone();
    Ok(FileLayout {
        format: Some(format),
        rows_start,
        zone,
        ..FileLayout::new(Syntax::W3c(directives), fields, format.title)
    })
}

fn delimited(sample: &[u8], found: header::Header) -> FileLayout {
    let mut description = match found.delimiter {
        b',' => "CSV".to_owned(),
        b'\t' => "tab-separated text".to_owned(),
        other => format!("text separated by \"{}\"", other as char),
    };
    if found.titles > 0 {
        description += &format!(
            " ({} above the header left out)",
            plural(found.titles as u64, "line")
        );
    }
    if found.rows_start > found.end {
        description += " with a row of units";
    }
    let header = lines(&sample[..found.end])
        .last()
        .unwrap_or_default()
        .to_vec();
    let syntax = Syntax::Delimited {
        delimiter: found.delimiter,
        header,
    };
    FileLayout {
        rows_start: found.rows_start,
        time_unit: found.time_unit,
        ..FileLayout::new(syntax, found.names, &description)
    }
}

fn json_lines(sample: &[u8]) -> Result<FileLayout> {
    let mut layout = FileLayout::new(Syntax::JsonLines, Vec::new(), "JSON");
    let mut columns = HashMap::<Vec<u8>, usize>::new();
    let mut scratch = Vec::new();
    let mut too_deep = false;
    let mut has_an_object = false;
    for line in lines(sample) {
        let walked = json::walk(line, &mut scratch, |path, text| {
            if columns.len() < MOST_JSON_FIELDS && !columns.contains_key(path) {
                columns.insert(path.to_vec(), columns.len());
                layout.fields.push(printable(path));
            }
            if text == b"\"\""
                && let Some(column) = columns.get(path)
                && !layout.left_empty.contains(column)
            {
                layout.left_empty.push(*column);
            }
        });
        has_an_object |= walked != Err(json::Flaw::Malformed);
        too_deep |= walked == Err(json::Flaw::TooDeep);
    }
    if has_an_object && !columns.is_empty() {
        Ok(layout)
    } else if too_deep {
        Err(bad_input!(
            "the JSON is nested deeper than the limit of 128. Flatten it"
        ))
    } else {
        Err(bad_input!([
            "no line is a valid JSON object with fields. Mend the lines, or check ",
            OptionName::Format
        ]))
    }
}
