//! The directives that nginx runs in order before the limiter: `if`, `set`, `return`, `rewrite` and
//! `break`.

use super::pattern::Pattern;
use super::reader::Reader;
use super::request::Request;
use super::syntax::Directive;
use super::template::Template;
use super::variables::VariableId;
use crate::model::Result;

pub enum Step {
    Set(VariableId, Template),
    Return(u16),
    Break,
    If(Condition, Vec<Step>),
    Rewrite(Box<Rewrite>),
    Doubt(usize),
}

pub struct Condition {
    subject: Template,
    test: Test,
    is_negated: bool,
}

enum Test {
    /// It is neither empty nor `0`.
    IsSet,
    Equals(Template),
    Matches(Pattern),
    /// It is about a file, and is taken to be false with this doubt.
    Unknown(usize),
}

pub struct Rewrite {
    pattern: Pattern,
    path: Template,
    query: Option<Template>,
    keeps_query: bool,
    /// How the script ends after it. With `None`, the script goes on.
    ending: Option<Ending>,
    doubt: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    /// The request stays where it is.
    Stay,
    /// The path has changed, so the location is looked for again.
    SearchAgain,
    Answered(u16),
}

impl Reader<'_> {
    /// The steps among a block's directives. Those that cannot bear on a limit are left out.
    pub fn script(&mut self, directives: &[Directive]) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        for directive @ Directive { name, place, .. } in directives {
            match (name.as_str(), &directive.words()[..]) {
                ("set", [variable, value]) => {
                    if let Some(variable) = self.assigned(variable.trim_start_matches('$')) {
                        steps.push(Step::Set(variable, self.template(value, place)?));
                    }
                }
                ("set", _) => return Err(directive.malformed("set $name value;")),
                ("return", [first] | [first, _]) => {
                    steps.push(Step::Return(first.parse().unwrap_or(302)))
                }
                ("return", _) => return Err(directive.malformed("return 200 \"text\";")),
                ("break", _) => steps.push(Step::Break),
                ("rewrite", _) => steps.push(Step::Rewrite(self.rewrite(directive)?.into())),
                ("if", _) => {
                    let mut inner = self.script(directive.children())?;
                    inner.splice(
                        ..0,
                        self.unmodelled(directive.children())
                            .into_iter()
                            .map(Step::Doubt),
                    );
                    // A condition's groups may be used after it, even if it does nothing itself.
                    if !inner.is_empty() || directive.arguments.concat().contains("(?<") {
                        steps.push(Step::If(self.condition(directive)?, inner));
                    }
                }
                _ => {}
            }
        }
        Ok(steps)
    }

    fn condition(&mut self, directive: &Directive) -> Result<Condition> {
        let malformed = || directive.malformed("if ($request_method = POST) { … }");
        let place = &directive.place;
        let mut words = directive.words();
        let last = words.len().checked_sub(1).ok_or_else(malformed)?;
        words[0] = words[0].strip_prefix('(').ok_or_else(malformed)?;
        words[last] = words[last].strip_suffix(')').ok_or_else(malformed)?;
        let words = &words[usize::from(words[0].is_empty())..];
        let words = words.strip_suffix(&[""]).unwrap_or(words);
        let (subject, operator, test) = match *words {
            [subject] => (subject, "", Test::IsSet),
            [subject, operator @ ("=" | "!="), value] => (
                subject,
                operator,
                Test::Equals(self.template(value, place)?),
            ),
            [subject, operator @ ("~" | "~*" | "!~" | "!~*"), expression] => (
                subject,
                operator,
                Test::Matches(self.pattern(expression, operator.ends_with('*'), place)),
            ),
            [operator, _] if operator.trim_start_matches('!').starts_with('-') => {
                let text =
                    "a log does not say which files exist, so this `if` is taken to be false";
                ("", "", Test::Unknown(self.doubt(place, text.into(), true)))
            }
            _ => return Err(malformed()),
        };
        Ok(Condition {
            subject: self.template(subject, place)?,
            test,
            is_negated: operator.starts_with('!'),
        })
    }

    fn rewrite(&mut self, directive: &Directive) -> Result<Rewrite> {
        let place = &directive.place;
        let (expression, replacement, ending) = match directive.words()[..] {
            [expression, replacement, "redirect"] => {
                (expression, replacement, Some(Ending::Answered(302)))
            }
            [expression, replacement, "permanent"] => {
                (expression, replacement, Some(Ending::Answered(301)))
            }
            [expression, replacement, "last"] => {
                (expression, replacement, Some(Ending::SearchAgain))
            }
            [expression, replacement, "break"] => (expression, replacement, Some(Ending::Stay)),
            [expression, replacement] => (expression, replacement, None),
            _ => return Err(directive.malformed("rewrite ^/old/(.*)$ /new/$1 last;")),
        };
        let leaves = ["http://", "https://", "$scheme"]
            .iter()
            .any(|start| replacement.starts_with(start));
        let ending = if leaves {
            Some(Ending::Answered(302))
        } else {
            ending
        };
        let (replacement, text) = match ending {
            Some(Ending::Answered(_)) => (
                "",
                "this rewrite redirects, so the requests that it matches are taken to reach no \
                 limiter",
            ),
            _ => (
                replacement,
                "this rewrite is followed, which is right only if the trace has each target as \
                 the client sent it",
            ),
        };
        let without_end = replacement.strip_suffix('?');
        let mut parts = without_end.unwrap_or(replacement).splitn(2, '?');
        Ok(Rewrite {
            pattern: self.pattern(expression, false, place),
            path: self.template(parts.next().unwrap_or_default(), place)?,
            query: parts
                .next()
                .map(|query| self.template(query, place))
                .transpose()?,
            keeps_query: without_end.is_none(),
            ending,
            doubt: self.doubt(place, text.into(), true),
        })
    }
}

pub fn run(steps: &[Step], request: &mut Request) -> Ending {
    let mut so_far = Ending::Stay;
    run_until_stopped(steps, request, &mut so_far).unwrap_or(so_far)
}

/// Returns how the script was stopped, if it was. `so_far` is how it ends if it runs out.
fn run_until_stopped(steps: &[Step], request: &mut Request, so_far: &mut Ending) -> Option<Ending> {
    steps.iter().find_map(|step| match step {
        Step::Set(variable, value) => {
            request.values[*variable] = Some(request.text(value));
            None
        }
        Step::Return(status) => Some(Ending::Answered(*status)),
        Step::Break => Some(Ending::Stay),
        Step::If(condition, inner) if condition.holds(request) => {
            run_until_stopped(inner, request, so_far)
        }
        Step::If(..) => None,
        Step::Rewrite(rewrite) if rewrite.apply(request) => {
            *so_far = Ending::SearchAgain;
            rewrite.ending
        }
        Step::Rewrite(_) => None,
        Step::Doubt(doubt) => {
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
    /// Returns whether it matched.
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
