//! Reads what a program printed.

use super::request::{ProgramAnswer, Request};
use crate::model::Micros;
use crate::model::text::{count, plural, quoted};

/// Reads one answer for each request. An error is the rest of a sentence about the command.
pub fn read_answers(output: &[u8], requests: &[Request]) -> Result<Vec<ProgramAnswer>, String> {
    let output = String::from_utf8_lossy(output);
    let mut answers = Vec::new();
    for (line, number) in output.trim_end().lines().zip(1..) {
        answers.push(answer(line).ok_or_else(|| {
            format!(
                "printed something that is no answer: line {} of its output is {}. Print only 1 \
                 to accept or 0 to refuse, with the wait in microseconds after a 0 if you like. \
                 Anything else belongs on standard error",
                count(number),
                quoted(line)
            )
        })?);
    }
    if answers.len() == requests.len() {
        return Ok(answers);
    }
    Err(format!(
        "answered out of turn: it printed {} for {}. It must print one line for each line that it \
         reads, until its input ends",
        plural(answers.len() as u64, "answer"),
        plural(requests.len() as u64, "request")
    ))
}

fn answer(line: &str) -> Option<ProgramAnswer> {
    let (accepted, retry_after) = match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["1"] => (true, None),
        ["1", wait] if wait.parse() == Ok(0.0) => (true, None),
        ["0"] => (false, None),
        ["0", wait] => {
            // A negative or infinite wait is a usual way to say that no wait would help.
            let wait = wait.parse::<f64>().ok().filter(|wait| !wait.is_nan())?;
            let is_a_time = wait.is_finite() && wait >= 0.0;
            (false, is_a_time.then(|| Micros(wait.ceil() as u64)))
        }
        _ => return None,
    };
    Some(ProgramAnswer {
        accepted,
        retry_after,
    })
}
