//! Runs a block's `if`, `set`, `return`, `rewrite` and `break` on a request.

use super::request::Request;
use super::text::Text;
use super::variables::TooMuchWork;
use crate::gateway::nginx::config::read::ROOT;
use crate::gateway::nginx::config::{
    Condition, Handling, Instruction, Pattern, Rewrite, Stop, Test,
};

/// How a script has left the request.
pub struct Ran<'a> {
    pub stop: Stop,
    /// The block's own handling, or that of the last `if` that held.
    pub handling: &'a Handling,
}

impl<'a> Request<'a> {
    pub fn run_script(
        &mut self,
        instructions: &'a [Instruction],
        handling: &'a Handling,
    ) -> Ran<'a> {
        let mut ran = Ran {
            stop: Stop::Stay,
            handling,
        };
        match self.run_until_stopped(instructions, &mut ran) {
            Ok(stop) => ran.stop = stop.unwrap_or(ran.stop),
            Err(TooMuchWork) => ran.stop = Stop::Fail(500),
        }
        ran
    }

    /// Returns how the script was stopped, if it was. `so_far` is what holds if nothing stops it.
    fn run_until_stopped(
        &mut self,
        instructions: &'a [Instruction],
        so_far: &mut Ran<'a>,
    ) -> Result<Option<Stop>, TooMuchWork> {
        for instruction in instructions {
            let mut stop = None;
            match instruction {
                Instruction::Set(variable, value) => {
                    self.values[*variable] = Some(self.text(value))
                }
                Instruction::WorkOut(variables) => drop(self.text(variables)),
                Instruction::SetQuery(query) => self.query = self.text(query),
                Instruction::Stop(own) => stop = Some(*own),
                Instruction::If(condition, inner, handling) => {
                    if self.holds(condition)? {
                        so_far.handling = handling.as_deref().unwrap_or(so_far.handling);
                        stop = self.run_until_stopped(inner, so_far)?;
                    }
                }
                Instruction::Rewrite(rewrite) => {
                    if self.rewrite(rewrite)? {
                        so_far.stop = Stop::SearchAgain;
                        stop = if self.path.bytes.is_empty() {
                            Some(Stop::Fail(500))
                        } else {
                            rewrite.stop
                        };
                    }
                }
            }
            if stop.is_some() {
                return Ok(stop);
            }
        }
        Ok(None)
    }

    fn holds(&mut self, condition: &Condition) -> Result<bool, TooMuchWork> {
        let subject = self.text(&condition.subject);
        let question = condition.question;
        let passes = match &condition.test {
            Test::IsSet => self.tested(
                !matches!(&subject.bytes[..], b"" | b"0"),
                subject.doubt,
                question,
            ),
            Test::Equals(value) => {
                let value = self.text(value);
                self.tested(
                    subject.bytes == value.bytes,
                    subject.doubt.or(value.doubt),
                    question,
                )
            }
            Test::Matches(pattern) => {
                let matches = self.matches_in_a_script(pattern, &subject)?;
                let is_taken_to = self.tested(matches, subject.doubt, question);
                if is_taken_to && !matches {
                    self.guess_groups(pattern, subject.doubt);
                }
                is_taken_to
            }
            Test::Exists(kinds, doubt) => {
                let path = subject
                    .bytes
                    .strip_prefix(ROOT.as_bytes())
                    .unwrap_or(&subject.bytes);
                kinds.iter().any(|&kind| self.exists(kind, path, *doubt))
            }
        };
        Ok(passes != condition.is_negated)
    }

    /// In a script, an expression that does not match clears the numbered groups too.
    fn matches_in_a_script(&mut self, pattern: &Pattern, text: &Text) -> Result<bool, TooMuchWork> {
        self.groups.clear();
        self.matches(pattern, text)
    }

    /// Returns whether the path matched.
    fn rewrite(&mut self, rewrite: &Rewrite) -> Result<bool, TooMuchWork> {
        if !self.matches_in_a_script(&rewrite.pattern, &self.path.clone())? {
            return Ok(false);
        }
        // A logged `$uri` has been rewritten already, so a rewrite counts only if it leaves that path
        // as it is, as a redirect for the client does.
        if matches!(rewrite.stop, Some(Stop::Fail(_))) {
            return Ok(!self.is_path_final || matches!(self.logged_status(), Some(301 | 302)));
        }
        let path = self.text(&rewrite.path);
        if self.is_path_final && path.bytes != self.path.bytes {
            return Ok(false);
        }
        let new_query = rewrite.query.as_ref().map(|query| self.text(query));
        let old_query = std::mem::take(&mut self.query);
        let is_kept =
            rewrite.keeps_query && (!old_query.bytes.is_empty() || old_query.doubt.is_some());
        if let Some(new_query) = new_query {
            self.query = new_query;
            if is_kept {
                self.query.bytes.push(b'&');
            }
        }
        if is_kept {
            self.query.append(&old_query);
        }
        self.path = path;
        self.is_internal = true;
        Ok(true)
    }
}
