//! Properties of the parsers. Files of each format and saved form are in `tests/files`.

use rand::RngExt;
use serde_json::{Value, json};

use super::format::{json, known};
use super::*;
use crate::model::random::Random;
use crate::model::time::MAX_TIME;
use crate::model::{ErrorKind, MAX_AMOUNT, Micros, Silent};
use crate::testing::{cases, one_of};
use crate::trace::{Budget, Collector, Workload, write_csv};

type Row = (Micros, Vec<u8>, u64);

fn rows_of(workload: &Workload) -> Vec<Row> {
    let columns = workload.in_memory().unwrap().0;
    columns
        .iter()
        .map(|request| {
            (
                request.time,
                columns.names.name(request.key).into(),
                request.cost,
            )
        })
        .collect()
}

/// Reads the bytes as a file. `options` is TOML, as in a scenario's file source.
fn read_bytes(bytes: impl Into<Vec<u8>>, options: &str) -> Result<Vec<Row>> {
    let source = Source::Embedded {
        name: "file",
        bytes: bytes.into().leak(),
    };
    let mut destination = Destination::new(&Default::default(), Budget::default(), false);
    read(
        &[source],
        &toml::from_str(options).unwrap(),
        &mut destination,
        &mut Reading::default(),
        &Silent,
    )?;
    Ok(rows_of(&destination.kept.finish()?))
}

fn awkward_bytes(random: &mut Random, most: usize) -> Vec<u8> {
    (0..random.random_range(1..=most))
        .map(|_| one_of(random, b"ab1,;|\t\"\"'\\ \n\r#={\0\xff\xc3"))
        .collect()
}

#[test]
fn a_written_trace_reads_back_the_same() {
    // The last few span many blocks, with quoted line breaks across their ends.
    for (case, mut random) in cases(203) {
        let length = if case < 200 { 30 } else { 40_000 };
        let mut collector = Collector::new(Budget::default());
        let latest = one_of(&mut random, &[10, 100_000_000, MAX_TIME.0]);
        for _ in 0..length {
            let cost = if case % 2 == 0 {
                1
            } else {
                one_of(&mut random, &[0, 1, 1234, MAX_AMOUNT])
            };
            collector
                .push(
                    Micros(random.random_range(0..=latest)),
                    &awkward_bytes(&mut random, 8),
                    cost,
                )
                .unwrap();
        }
        let workload = collector.finish().unwrap();
        let mut file = Vec::new();
        write_csv(
            &workload.legend,
            workload.in_memory().unwrap().0,
            &[],
            &mut file,
        )
        .unwrap();
        assert!(
            read_bytes(file, "").unwrap() == rows_of(&workload),
            "case {case}"
        );
    }
}

#[test]
fn the_fast_path_for_plain_rows_reads_what_the_general_reader_does() {
    let times = [
        "5",
        "0.25",
        "17.000001",
        "12345678.123456",
        "3.1234567",
        "1e3",
        " 7",
        "+2",
        "\"8\"",
        "9.",
    ];
    let keys = [
        "a",
        "user-1",
        "a-key-of-more-than-sixteen-bytes",
        "鍵",
        "-",
        "b ",
        "\"c,d\"",
        "e!",
    ];
    let costs = ["1", "0", "1234", "1000000000000", "2.0", " 3"];
    let mut all_rows = 0;
    let mut fast_rows = 0;
    for (case, mut random) in cases(300) {
        let ending = one_of(&mut random, &["\n", "\r\n"]);
        let mut cell = |choices: &[&'static str]| {
            let is_plain = random.random_bool(0.8);
            one_of(&mut random, if is_plain { &choices[..4] } else { choices })
        };
        let rows: Vec<String> = (0..50)
            .map(|_| [cell(&keys), cell(&times), cell(&costs)].join(",") + ending)
            .collect();
        let file = format!("key,time,cost{ending}{}", rows.concat());
        // A filter sends every row through the general reader.
        let expected = read_bytes(file.clone(), "where = 'key!=nobody'").unwrap();
        assert!(
            read_bytes(file.clone(), "").unwrap() == expected,
            "case {case}"
        );

        let options = ReadOptions::default();
        let layout = recognise::recognise(file.as_bytes(), &options, None).unwrap();
        let plan = Plan::new(layout, rows.concat().as_bytes(), &options, None).unwrap();
        let mut batch = crate::trace::Batch::default();
        for row in &rows {
            plan.plain_row()
                .unwrap()
                .take_all(row.as_bytes(), 0, &plan.times, &mut batch);
        }
        all_rows += rows.len();
        fast_rows += batch.len();
    }
    assert!(
        (all_rows / 2..all_rows).contains(&fast_rows),
        "{fast_rows} of {all_rows} took the fast path"
    );
}

fn any_json(random: &mut Random, depth: u32) -> Value {
    let length = random.random_range(0..4);
    match random.random_range(if depth == 0 {
        0..1
    } else if depth < 4 {
        0..6
    } else {
        2..6
    }) {
        0 => (0..length)
            .map(|index| (format!("m{index}"), any_json(random, depth + 1)))
            .collect(),
        1 => (0..length).map(|_| any_json(random, depth + 1)).collect(),
        2 => one_of(random, &[json!(true), json!(false), json!(null)]),
        3 => one_of(
            random,
            &[
                json!(0),
                json!(-12),
                json!(0.5),
                json!(1.5e300),
                json!(u64::MAX),
            ],
        ),
        _ => String::from_utf8_lossy(&awkward_bytes(random, 40)).into(),
    }
}

/// The members that are not objects, by their dotted paths.
fn leaves(path: &str, value: &Value) -> Vec<(String, Value)> {
    let Value::Object(members) = value else {
        return vec![(path.trim_start_matches('.').into(), value.clone())];
    };
    members
        .iter()
        .flat_map(|(name, member)| leaves(&format!("{path}.{name}"), member))
        .collect()
}

#[test]
fn the_json_scanner_accepts_and_finds_what_serde_json_does() {
    let junk = [
        "", " ", "\t", ",", ":", "\"", "\\", "\\u12", "{", "}", "[", "]", "0", "-", ".", "e", "+",
        "nul", "x",
    ];
    let mut accepted = 0;
    let mut refused = 0;
    for (case, mut random) in cases(20_000) {
        let value = any_json(&mut random, 0);
        let mut line = value.to_string().into_bytes();
        let mut found = Vec::new();
        let walked = json::walk(&line, &mut Vec::new(), |path, text| {
            let member: Value = serde_json::from_slice(text).unwrap();
            if let Value::String(string) = &member {
                assert_eq!(
                    json::text_of(text).unwrap(),
                    string.as_bytes(),
                    "case {case}"
                );
            }
            found.push((String::from_utf8(path.to_vec()).unwrap(), member));
        });
        assert_eq!((walked, found), (Ok(()), leaves("", &value)), "case {case}");

        let cut = random.random_range(1..line.len());
        assert_eq!(
            json::walk(&line[..cut], &mut Vec::new(), |_, _| {}),
            Err(json::Flaw::CutOff),
            "case {case}"
        );

        line.splice(
            cut..cut + random.random_range(0..2),
            one_of(&mut random, &junk).bytes(),
        );
        let is_json = serde_json::from_slice::<serde::de::IgnoredAny>(&line).is_ok();
        let line_shown = String::from_utf8_lossy(&line);
        if !line_shown.contains("\\x") {
            assert_eq!(
                json::walk(&line, &mut Vec::new(), |_, _| {}).is_ok(),
                is_json,
                "{line_shown}"
            );
            *(if is_json { &mut accepted } else { &mut refused }) += 1;
        }
    }
    assert!(
        accepted > 2000 && refused > 2000,
        "{accepted} accepted, {refused} refused"
    );
}

#[test]
fn records_split_as_the_csv_crate_splits_them() {
    for (case, mut random) in cases(500) {
        let delimiter = one_of(&mut random, b",;|\t");
        let mut builder = csv::WriterBuilder::new();
        builder.delimiter(delimiter).terminator(one_of(
            &mut random,
            &[csv::Terminator::CRLF, csv::Terminator::Any(b'\n')],
        ));
        let mut writer = builder.from_writer(Vec::new());
        for _ in 0..5 {
            writer
                .write_record([0; 3].map(|_| awkward_bytes(&mut random, 12).trim_ascii().to_vec()))
                .unwrap();
        }
        let text = writer.into_inner().unwrap();
        let mut at = 0;
        let mut ends = Vec::new();
        let reader = csv::ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .from_reader(&text[..]);
        for theirs in reader.into_byte_records() {
            let mut cells = Vec::new();
            at = delimited::split_record(&text, at, delimiter, |_, cell| {
                cells.push(cell.into_owned())
            })
            .unwrap();
            assert_eq!(theirs.unwrap(), cells, "case {case}");
            ends.push(at);
        }
        for cut in 0..=text.len() {
            let expected = ends.iter().copied().rfind(|&end| end <= cut);
            assert_eq!(
                delimited::last_record_end(&text[..cut], delimiter),
                expected,
                "case {case} at {cut}"
            );
        }
    }
}

#[test]
fn a_damaged_file_gives_a_trace_or_a_message_and_never_a_panic() {
    let folder =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/files/formats")).unwrap();
    let mut samples: Vec<Vec<u8>> = folder
        .map(|file| std::fs::read(file.unwrap().path()).unwrap())
        .collect();
    samples.sort();
    let options = [
        "",
        "skip_bad_rows = true",
        "prefix = '24,64'",
        "forwarded = 'last'",
        "key = ['path', 'agent']",
    ];
    let mut traces = 0;
    let mut messages = 0;
    for (case, mut random) in cases(4000) {
        let mut bytes = one_of(&mut random, &samples);
        for _ in 0..random.random_range(1..4) {
            let start = random.random_range(0..=bytes.len());
            let end = bytes
                .len()
                .min(start + one_of(&mut random, &[0, 1, 5, 1000]));
            let junk = awkward_bytes(&mut random, 3);
            let junk = one_of(
                &mut random,
                &[
                    &junk[..],
                    b"",
                    b"[",
                    b"]",
                    b"}",
                    b"e99",
                    b"99999999999999999999",
                ],
            );
            bytes.splice(start..end, junk.iter().copied());
        }
        match read_bytes(bytes, one_of(&mut random, &options)) {
            Ok(_) => traces += 1,
            Err(error) => {
                assert!(
                    error.kind() == ErrorKind::BadInput && error.to_string().contains("file"),
                    "case {case}: {error}"
                );
                messages += 1;
            }
        }
    }
    assert!(
        traces > 400 && messages > 400,
        "{traces} traces, {messages} messages"
    );
}

#[test]
fn every_log_format_has_a_sample_that_is_recognised_as_it() {
    let mut recognised = Vec::new();
    for folder in ["formats", "one-client"] {
        for file in std::fs::read_dir(format!(
            "{}/tests/files/{folder}",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap()
        {
            let mut reading = Reading::default();
            let mut destination = Destination::new(&Default::default(), Budget::default(), false);
            let sources = [Source::File(file.unwrap().path())];
            read(
                &sources,
                &ReadOptions::default(),
                &mut destination,
                &mut reading,
                &Silent,
            )
            .unwrap();
            recognised.push(reading.understood.remove(0).0);
        }
    }
    for format in known::LOG_FORMATS {
        let is_it = |how: &String| {
            how.strip_prefix(format.title)
                .is_some_and(|rest| rest.starts_with([';', ',']))
        };
        assert!(recognised.iter().any(is_it), "{}", format.title);
    }
}

#[test]
fn times_are_read_exactly() {
    const NOON: Micros = Micros(1_772_625_600_000_000);
    for (header, cell, options, expected) in [
        ("time", "1772625600.1234569", "", NOON + Micros(123_456)),
        ("time", "1772625600123", "", NOON + Micros(123_000)),
        ("time", "1772625600123456", "", NOON + Micros(123_456)),
        ("time", "1772625600123456999", "", NOON + Micros(123_456)),
        ("time", "1.7726256001234567e9", "", NOON + Micros(123_456)),
        ("time", "0.000001", "", Micros(1)),
        ("time", "1500", "", Micros(1_500_000_000)),
        ("Time (ms)", "1500.5", "", Micros(1_500_500)),
        ("timestamp_ns", "1500", "", Micros(1)),
        ("time_ms", "1500", "time_unit = 'us'", Micros(1500)),
        (
            "time",
            "2026-03-04T13:00:00.5+01:00",
            "",
            NOON + Micros(500_000),
        ),
        ("time", "2026-03-04 12:00:00.97", "", NOON + Micros(970_000)),
        ("time", "04/Mar/2026:06:30:00 -0530", "", NOON),
        (
            "time",
            "2026-03-04 13:00:00",
            "timezone = 'Europe/Berlin'",
            NOON,
        ),
        (
            "time",
            "2026-03-04T12:00:00Z",
            "timezone = 'Asia/Tokyo'",
            NOON,
        ),
        (
            "time",
            "03/04/2026 12:00",
            "time_format = '%m/%d/%Y %H:%M'",
            NOON,
        ),
        ("Date,Time", "2026-03-04,12:00:00", "", NOON),
        (
            "day,at",
            "04.03.2026,12:00:00",
            "time = ['day', 'at']",
            NOON,
        ),
    ] {
        let found = read_bytes(format!("{header},key\n{cell},a\n"), options).unwrap();
        assert_eq!(found[0].0, expected, "{header}: {cell}");
    }
}

#[test]
fn a_cost_may_have_thousands_separators_unless_they_could_be_decimal_marks() {
    for (delimiter, cell, expected) in [
        (',', "1,200", Some(1200)),
        (',', "1,250,000.00", Some(1_250_000)),
        (',', "12,50,000", Some(1_250_000)),
        (',', "1'200", Some(1200)),
        (',', "2.000", Some(2)),
        (';', "1.200", Some(1200)),
        (';', "1\u{a0}250\u{a0}000,00", Some(1_250_000)),
        (';', "2,0", Some(2)),
        (';', "2.000", None),
        (';', "2,000", None),
        (';', "1,200", None),
        (',', "1.200", None),
        (',', "1,20", None),
        (',', "1,200.5", None),
    ] {
        let found = read_bytes(
            format!("time{delimiter}key{delimiter}cost\n1{delimiter}a{delimiter}\"{cell}\"\n"),
            "",
        );
        assert_eq!(
            found.ok().map(|rows| rows[0].2),
            expected,
            "{cell} between {delimiter}"
        );
    }
}

#[test]
fn a_row_of_units_gives_the_times_unit_and_is_no_request() {
    for (units, expected) in [
        ("s,,tokens", Some(1_500_000_000)),
        ("[ms],id,count", Some(1_500_000)),
        ("(Unix microseconds),-,-", Some(1500)),
        (",,tokens", Some(1_500_000_000)),
        ("soon,a,many", None),
        (",a,", None),
        ("s,a,5", None),
    ] {
        let found = read_bytes(format!("time,key,cost\n{units}\n1500,a,2\n"), "");
        assert_eq!(
            found.ok(),
            expected.map(|time| vec![(Micros(time), b"a".into(), 2)]),
            "{units}"
        );
    }
}

#[test]
fn an_error_names_its_line_however_far_into_the_file() {
    let rows = "1,\"two\r\nlines\"\r\n\r\n".repeat(50_000);
    let error =
        read_bytes(format!("time,key\r\n{rows}soon,a\r\n{rows}later,a\r\n"), "").unwrap_err();
    assert!(
        error.to_string().starts_with("file:150002: \"soon\""),
        "{error}"
    );
}

#[test]
fn past_a_stated_limit_a_file_is_refused() {
    let nested = format!(
        "{{\"time\":1,\"key\":\"a\",\"x\":{}1{}}}",
        "[".repeat(200),
        "]".repeat(200)
    );
    let wide: Value = (0..5000)
        .map(|number| (format!("m{number}"), json!(0)))
        .chain([("time".into(), json!(1))])
        .collect();
    for (text, cause) in [
        (wide.to_string(), "Only the first 5,000 fields"),
        (
            format!("time,key\n1,a\n2,{}\n", "k".repeat(2 << 20)),
            "file:3: the line is longer",
        ),
        (
            format!("time,key\n1,\"a\n{}", "2,b\n".repeat(500_000)),
            "file:2: the line is longer",
        ),
        (
            format!("time,key\n1,{}\n", "k".repeat(16 * 1024 + 1)),
            "longer than the 16 KiB",
        ),
        (nested, "nested deeper than the limit of 128"),
    ] {
        let error = read_bytes(text, "").unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(
        read_bytes(format!("time,key\n1,{}\n", "k".repeat(16 * 1024)), "")
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn a_line_over_the_limit_can_be_skipped_wherever_it_stands() {
    let row = "{\"time\":\"2026-03-04T12:00:00Z\",\"key\":\"a\"}\n";
    for rows_before in [0, 1, 40_000] {
        for length in [(1 << 20) + 1, 5 << 20] {
            let text = format!(
                "{}{{\"{}\n{row}",
                row.repeat(rows_before),
                "k".repeat(length - 2)
            );
            assert_eq!(
                read_bytes(text.clone(), "skip_bad_rows = true")
                    .unwrap()
                    .len(),
                rows_before + 1
            );
            let error = read_bytes(text, "").unwrap_err().to_string();
            assert!(
                error.starts_with(&format!("file:{}: the line is longer", rows_before + 1)),
                "{error}"
            );
        }
    }
    let table = format!(
        "time,key\n1,\"{}\"\n2026-03-04T12:00:00Z,a",
        "k".repeat(2 << 20)
    );
    assert_eq!(read_bytes(table, "skip_bad_rows = true").unwrap().len(), 1);
    let longest = format!("time,key,note\n1,a,{}\n", "k".repeat((1 << 20) - 4));
    assert_eq!(read_bytes(longest, "").unwrap().len(), 1);
}

#[test]
fn a_zstd_file_with_the_longest_window_opens() {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(31).unwrap();
    std::io::Write::write_all(&mut encoder, b"time,key\n1,a\n").unwrap();
    let file = encoder.finish().unwrap();
    assert!(
        zstd::decode_all(&file[..]).is_err(),
        "the default decoder would have done"
    );
    assert_eq!(read_bytes(file, "").unwrap().len(), 1);
}
