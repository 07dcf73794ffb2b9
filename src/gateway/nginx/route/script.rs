//! Runs a block's `if`, `set`, `return`, `rewrite` and `break` on a request.

use super::request::Request;
use crate::gateway::nginx::config::{Condition, Ending, Instruction, Rewrite, Test};

pub fn run_script(instructions: &[Instruction], request: &mut Request) -> Ending {
    let mut so_far = Ending::Stay;
    run_until_stopped(instructions, request, &mut so_far).unwrap_or(so_far)
}

/// Returns how the script was stopped, if it was. `so_far` is its ending if nothing stops it.
fn run_until_stopped(
    instructions: &[Instruction],
    request: &mut Request,
    so_far: &mut Ending,
) -> Option<Ending> {
    instructions
        .iter()
        .find_map(|instruction| match instruction {
            Instruction::Set(variable, value) => {
                request.values[*variable] = Some(request.text(value));
                None
            }
            Instruction::Return(status) => Some(Ending::Answered(*status)),
            Instruction::Break => Some(Ending::Stay),
            Instruction::If(condition, inner) if condition.holds(request) => {
                run_until_stopped(inner, request, so_far)
            }
            Instruction::If(..) => None,
            Instruction::Rewrite(rewrite) if rewrite.apply(request) => {
                *so_far = Ending::SearchAgain;
                rewrite.ending
            }
            Instruction::Rewrite(_) => None,
            Instruction::Doubt(doubt) => {
                request.doubts.push(*doubt);
                None
            }
        })
}

impl Condition {
    fn holds(&self, request: &mut Request) -> bool {
        let subject = request.text(&self.subject);
        let passes = match &self.test {
            Test::IsSet => !matches!(&subject[..], b"" | b"0"),
            Test::Equals(value) => subject == request.text(value),
            Test::Matches(pattern) => request.matches(pattern, &subject),
            Test::Unknown(doubt) => {
                request.doubts.push(*doubt);
                false
            }
        };
        passes != self.is_negated
    }
}

impl Rewrite {
    /// Returns whether the path matched.
    fn apply(&self, request: &mut Request) -> bool {
        request.use_target();
        if !request.matches(&self.pattern, &request.path.clone()) {
            return false;
        }
        request.doubts.push(self.doubt);
        let path = request.text(&self.path);
        let new = self.query.as_ref().map(|query| request.text(query));
        let old = Some(std::mem::take(&mut request.query))
            .filter(|old| self.keeps_query && !old.is_empty());
        request.query = new.into_iter().chain(old).collect::<Vec<_>>().join(&b'&');
        request.path = path;
        true
    }
}
