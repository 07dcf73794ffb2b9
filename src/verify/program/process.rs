//! Runs the user's command on one list of requests.
//!
//! Its input and output are temporary files and not pipes. A program may then read and write in any
//! order, and neither side can block the other.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use super::answers::read_answers;
use super::request::{Exchange, Request};
use crate::model::text::{bytes, count, plural, printable, shortened};
use crate::model::time::{MILLISECOND, SECOND, approximate};
use crate::model::{Error, Message, Micros, Quota, Result, failed, message};
use crate::option_name::OptionName;
use crate::system::interrupt::Cleanup;
use crate::system::{child, interrupt};

/// Unless the user sets a timeout, a run may take this long and a millisecond for each request.
const TIME_TO_START: Micros = SECOND.times(10);
const LONGEST_ANSWER: u64 = 64;
const SPARE_OUTPUT: u64 = 1 << 16;
/// A learner may well print a line of notes for each request, so standard error gets more room.
const MOST_NOTES: u64 = 1 << 28;
const NOTES_KEPT: u64 = 4096;
const NOTE_LINES_SHOWN: usize = 12;

pub struct Program {
    /// A line for `sh -c`.
    pub command: String,
    pub quota: Quota,
    pub timeout: Option<Micros>,
}

impl Program {
    /// Starts the command afresh, and returns its answers.
    pub fn ask(&self, requests: &[Request]) -> Result<Exchange> {
        let _cleanup = Cleanup::begin()?;
        let mut run = Run::start(self, requests).map_err(cannot_run)?;
        let sent = requests.len() as u64;
        let timeout = self.timeout.unwrap_or(TIME_TO_START + MILLISECOND * sent);
        let ending = run.wait(timeout, SPARE_OUTPUT + LONGEST_ANSWER * sent)?;
        let output = run.stop().map_err(cannot_run)?;
        let lines = output.iter().filter(|&&byte| byte == b'\n').count() as u64;
        let progress = format!("{} of {}", count(lines), plural(sent, "request"));

        let problem = match ending {
            Ending::Exited(status) if status.success() => match read_answers(&output, requests) {
                Ok(answers) => {
                    let requests = requests.to_vec();
                    return Ok(Exchange { requests, answers });
                }
                Err(problem) => message![problem],
            },
            Ending::Exited(status) => message!["failed ({status}) after answering {progress}"],
            Ending::TimedOut if lines >= sent => message![
                "answered every request, but did not end. It must exit when its input ends"
            ],
            Ending::TimedOut => message![
                format!("was stopped after {}, ", approximate(timeout)),
                "having answered {progress}. If it is slow and not stuck, raise ",
                OptionName::Timeout
            ],
            Ending::Flooded(stream, most) => message![
                format!("wrote over {} to standard {stream} ", bytes(most)),
                format!("for {}, and was stopped. ", plural(sent, "request")),
                "It must print one short line for each"
            ],
        };
        let notes = run.last_notes().map_err(cannot_run)?;
        Err(failed!(["the command ", problem, notes]))
    }
}

fn cannot_run(cause: io::Error) -> Error {
    failed!("cannot run the command: {cause}")
}

enum Ending {
    Exited(ExitStatus),
    TimedOut,
    /// It wrote more than this many bytes to this stream.
    Flooded(&'static str, u64),
}

/// A running command. Dropping it ends the command and all that it has started.
struct Run {
    process: child::Group,
    output: File,
    notes: File,
}

impl Run {
    fn start(program: &Program, requests: &[Request]) -> io::Result<Self> {
        let mut input = BufWriter::new(tempfile::tempfile()?);
        for request in requests {
            let Request { time, cost, .. } = request;
            writeln!(input, "{time} {} {cost}", request.key_name())?;
        }
        input.rewind()?;
        let (output, notes) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let quota = program.quota;
        let mut command = Command::new("sh");
        command
            .args(["-c", &program.command])
            .env("RATESIM_LIMIT", quota.limit.to_string())
            .env("RATESIM_WINDOW_US", quota.window.to_string())
            .env("RATESIM_BURST", quota.burst.to_string())
            .stdin(input.into_inner()?)
            .stdout(output.try_clone()?)
            .stderr(notes.try_clone()?);
        Ok(Self {
            process: child::Group::start(&mut command)?,
            output,
            notes,
        })
    }

    fn wait(&mut self, timeout: Micros, most_output: u64) -> Result<Ending> {
        let started = Instant::now();
        let size = |file: &File| file.metadata().map_or(0, |found| found.len());
        loop {
            interrupt::check()?;
            let status = self.process.try_wait().map_err(cannot_run)?;
            if size(&self.output) > most_output {
                return Ok(Ending::Flooded("output", most_output));
            } else if let Some(status) = status {
                return Ok(Ending::Exited(status));
            } else if size(&self.notes) > MOST_NOTES {
                return Ok(Ending::Flooded("error", MOST_NOTES));
            } else if started.elapsed() > Duration::from(timeout) {
                return Ok(Ending::TimedOut);
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// Ends whatever is still running, and returns the standard output.
    fn stop(&mut self) -> io::Result<Vec<u8>> {
        self.process.end();
        let mut output = Vec::new();
        self.output.rewind()?;
        (&self.output).take(MOST_NOTES).read_to_end(&mut output)?;
        Ok(output)
    }

    /// The end of standard error, as the end of a message.
    fn last_notes(&mut self) -> io::Result<Message> {
        let size = self.notes.metadata()?.len();
        let start = size.saturating_sub(NOTES_KEPT);
        self.notes.seek(SeekFrom::Start(start))?;
        let mut notes = Vec::new();
        (&self.notes).take(NOTES_KEPT).read_to_end(&mut notes)?;
        let notes = String::from_utf8_lossy(&notes);
        let lines: Vec<&str> = notes.trim_end().lines().collect();
        let shown = lines[lines.len().saturating_sub(NOTE_LINES_SHOWN)..].iter();
        let shown = shown.map(|line| format!("\n    {}", shortened(&printable(line), 200)));
        Ok(if lines.is_empty() {
            Message::default()
        } else {
            message!["\nIts standard error ends:", shown.collect::<String>()]
        })
    }
}
