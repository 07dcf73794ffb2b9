//! Where a report goes: the terminal or JSON, and the output folder.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::Args;

use super::args::word;
use super::console::Console;
use super::store_args::is_url_flag;
use crate::logs::Source;
use crate::model::random::stable_hash;
use crate::model::text::shell_word;
use crate::model::{ErrorKind, Result};
use crate::report::{
    ChartSize, Folder, NamedFile, PAGE, Report, write_markdown, write_tables, write_terminal,
};
use crate::scenario::Scenario;

const LONGEST_NAME: usize = 80;
/// Flags that change no result, and whether each takes a value.
const PRESENTATION_FLAGS: &[(&str, bool)] = &[
    ("json", false),
    ("markdown", false),
    ("open", false),
    ("no-files", false),
    ("require-expectations", false),
    ("max-newly-throttled", true),
    ("max-worse", true),
    ("out", true),
    ("chart-size", true),
    ("decisions", true),
    ("save-trace", true),
    ("caller", true),
    ("threads", true),
    ("max-memory", true),
    ("backend", true),
];

/// If a flag's value may hold a password or a key, returns a word to show in its place.
fn stand_in_for_secret(flag: &str) -> Option<&'static str> {
    match flag.strip_prefix("--")? {
        "header" => Some("HEADER"),
        "client" => Some("VALUE"),
        name => (name == "url" || is_url_flag(name)).then_some("URL"),
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// Print one JSON object instead of tables
    #[arg(long)]
    json: bool,
    /// Print a summary in Markdown instead, for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// The folder for charts, result files and report.html [default: ratesim-out/NAME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// With slide, each figure of a chart gets a file of its own, at 16:9 and in large type
    /// [default: page]
    #[arg(long, value_name = "SIZE", value_parser = word::<ChartSize>())]
    chart_size: Option<ChartSize>,
    /// Write no folder
    #[arg(long, conflicts_with_all = ["out", "open", "chart_size"])]
    no_files: bool,
    /// Open report.html when it is written
    #[arg(long)]
    open: bool,
}

pub struct Output {
    json: bool,
    markdown: bool,
    open: bool,
    folder: Option<Folder>,
    inputs: Vec<Source>,
}

impl OutputArgs {
    /// Checks, before any work, that the folder can be written. `arguments` are those that named
    /// the scenario.
    pub fn prepare(&self, scenario: &Scenario, arguments: &[PathBuf]) -> Result<Output> {
        self.in_folder(default_folder(&scenario.name, arguments), scenario.inputs())
    }

    /// The same, for a command that reads nothing.
    pub fn prepare_named(&self, name: &str) -> Result<Output> {
        self.prepare_named_reading(name, &[])
    }

    /// The same, for a command that reads only these files.
    pub fn prepare_named_reading(&self, name: &str, files: &[PathBuf]) -> Result<Output> {
        let inputs = files.iter().cloned().map(Source::File).collect();
        self.in_folder(default_folder(name, &[]), inputs)
    }

    fn in_folder(&self, default: PathBuf, inputs: Vec<Source>) -> Result<Output> {
        let path = (!self.no_files).then(|| self.out.clone().unwrap_or(default));
        let folder = path
            .map(|path| Folder::check(path, inputs.clone(), self.chart_size.unwrap_or_default()))
            .transpose()?;
        Ok(Output {
            json: self.json,
            markdown: self.markdown,
            open: self.open,
            folder,
            inputs,
        })
    }

    pub fn without_folder(&self) -> Output {
        Output {
            markdown: self.markdown,
            ..Output::without_files(self.json)
        }
    }
}

fn default_folder(name: &str, inputs: &[PathBuf]) -> PathBuf {
    Path::new("ratesim-out").join(folder_name(name, inputs, std::env::args_os().skip(1)))
}

/// The folder is called `name`, followed by the flags that change the results. One experiment then
/// never replaces another.
fn folder_name(
    name: &str,
    inputs: &[PathBuf],
    mut arguments: impl Iterator<Item = OsString>,
) -> String {
    let mut words = vec![name.to_owned()];
    while let Some(argument) = arguments.next() {
        let text = argument.to_string_lossy();
        let flag = text
            .strip_prefix("--")
            .map(|flag| flag.split('=').next().unwrap_or(flag));
        let listed = PRESENTATION_FLAGS
            .iter()
            .find(|(known, _)| Some(*known) == flag);
        let takes_value = listed.map(|(_, takes_value)| *takes_value);
        let secret = stand_in_for_secret(text.split('=').next().unwrap_or_default());
        match takes_value.or(secret.map(|_| true)) {
            Some(true) if !text.contains('=') => drop(arguments.next()),
            Some(_) => {}
            None if (words.len() == 1 && (text == "run" || text == name))
                || inputs.iter().any(|input| *input == argument) => {}
            None => words.push(text.trim_start_matches("--").to_owned()),
        }
    }
    // Files that merely share a first name, such as access.log and access.log.1, are another
    // experiment.
    let is_ambiguous =
        |input: &PathBuf| input.file_name().is_none() || input.file_stem() != input.file_prefix();
    let files = inputs
        .iter()
        .filter(|_| inputs.len() > 1 || inputs.iter().any(is_ambiguous));
    let whole = words.join("-");
    let plain = whole.replace(['/', ',', '='], "-").replace('%', "pct");
    let safe: String = plain
        .chars()
        .map(|c| {
            if c.is_alphanumeric() || "-_.".contains(c) {
                c
            } else {
                '_'
            }
        })
        .collect();
    let hashed: Vec<u8> = files
        .flat_map(|file| file.as_os_str().as_encoded_bytes())
        .copied()
        .collect();
    if safe == plain
        && safe.len() <= LONGEST_NAME
        && hashed.is_empty()
        && !safe.starts_with('.')
        && !safe.is_empty()
    {
        return safe;
    }
    let kept = safe[..safe.floor_char_boundary(LONGEST_NAME)].trim_start_matches('.');
    format!(
        "{kept}-{:06x}",
        stable_hash(&[whole.as_bytes(), &hashed].concat()) >> 40
    )
}

/// The command as it could be typed again. It has nothing that may be a secret, and
/// no thread count, so that the page is the same on any number of threads.
fn command_line() -> String {
    let mut words = vec!["ratesim".to_owned()];
    let mut arguments = std::env::args_os().skip(1);
    while let Some(argument) = arguments.next() {
        let text = argument.to_string_lossy();
        let flag = text.split('=').next().unwrap_or_default();
        if let Some(stand_in) = stand_in_for_secret(flag) {
            words.push(format!("{flag} {stand_in}"));
        } else if flag != "--threads" {
            words.push(shell_word(&text));
            continue;
        }
        if text == flag {
            arguments.next();
        }
    }
    words.join(" ")
}

fn files_on_the_command_line() -> Vec<PathBuf> {
    let path = |argument: OsString| {
        let text = argument.to_string_lossy();
        let value = text
            .strip_prefix("--")
            .and_then(|flag| flag.split_once('='));
        PathBuf::from(value.map_or(&*text, |(_, value)| value))
    };
    std::env::args_os()
        .skip(1)
        .map(path)
        .filter(|path| path.exists())
        .collect()
}

impl Output {
    pub fn without_files(json: bool) -> Self {
        Self {
            json,
            markdown: false,
            open: false,
            folder: None,
            inputs: Vec::new(),
        }
    }

    /// Keeps these files from being written over.
    pub fn guarding(mut self, inputs: &[PathBuf]) -> Self {
        self.inputs.extend(inputs.iter().cloned().map(Source::File));
        self
    }

    /// A file that a flag names, unless writing it would destroy an input.
    pub fn named_file(&self, path: &Path) -> Result<NamedFile> {
        NamedFile::create(path, self.inputs.clone(), self.folder.as_ref())
    }

    pub fn writes_files(&self) -> bool {
        self.folder.is_some()
    }

    pub fn deliver(&self, report: &Report, console: &Console) -> Result<()> {
        self.deliver_with(report, console, || {
            console.print_styled(|out| write_terminal(report, self.writes_files(), out))
        })
    }

    /// Standard output holds `text` alone, so that it can be redirected to a file. The tables go to
    /// stderr.
    pub fn deliver_text(&self, text: &str, report: &Report, console: &Console) -> Result<()> {
        self.deliver_with(report, console, || {
            console.print(|out| out.write_all(text.as_bytes()))?;
            console.aside(|out| write_tables(report, out));
            Ok(())
        })
    }

    fn deliver_with(
        &self,
        report: &Report,
        console: &Console,
        print: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if let Some(folder) = &self.folder {
            folder.check_room_for(report)?;
        }
        report
            .warning_texts()
            .iter()
            .for_each(|warning| console.warn(warning));
        let printed = if self.json {
            console.print(|out| out.write_all(report.json().as_bytes()))
        } else if self.markdown {
            console.print(|out| write_markdown(report, out))
        } else {
            print()
        };
        // A reader that has had enough changes neither the files nor the exit status.
        printed.or_else(|error| {
            if error.kind() == ErrorKind::ClosedPipe {
                Ok(())
            } else {
                Err(error)
            }
        })?;
        let Some(folder) = &self.folder else {
            return Ok(());
        };
        folder.write(report, command_line(), files_on_the_command_line())?;
        let page = folder.path.join(PAGE);
        let chart = report
            .main_chart()
            .map(|name| format!("; the main chart is {name}.png beside it"))
            .unwrap_or_default();
        console.note(&format!("\nwrote {}{chart}", page.display()));
        if let Some(Err(cause)) = self.open.then(|| open::that_detached(&page)) {
            console.warn(&format!(
                "cannot open a browser ({cause}): open that file yourself"
            ));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name_for(name: &str, inputs: &[&str], flags: &str) -> String {
        let arguments = flags
            .split(' ')
            .take(1)
            .chain(inputs.iter().copied())
            .chain(flags.split(' ').skip(1));
        folder_name(
            name,
            &inputs.iter().map(PathBuf::from).collect::<Vec<_>>(),
            arguments.map(OsString::from),
        )
    }

    #[test]
    fn a_folder_is_named_by_what_changes_the_results() {
        assert_eq!(
            name_for(
                "boundary",
                &["boundary"],
                "run --json --threads 2 --decisions=d.csv"
            ),
            "boundary"
        );
        assert_eq!(
            name_for("boundary", &["boundary"], "run --limit 50/45s"),
            "boundary-limit-50-45s"
        );
        assert_eq!(
            name_for("api", &["api.log"], "tune --max-rejected 1%"),
            "api-tune-max-rejected-1pct"
        );
        assert_eq!(
            name_for("api", &["api.log"], "run --redis-url redis://:secret@host"),
            "api"
        );
    }

    #[test]
    fn what_a_name_cannot_hold_still_tells_folders_apart() {
        assert_ne!(
            name_for("api", &["api.log"], "run --where a~^b"),
            name_for("api", &["api.log"], "run --where a~$b")
        );
        assert_ne!(
            name_for("api", &["api.log.1"], "run"),
            name_for("api", &["api.log.2"], "run")
        );
        assert!(!name_for("..", &["...toml"], "run").starts_with('.'));
    }
}
