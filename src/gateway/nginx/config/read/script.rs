//! Reads `if`, `set`, `return`, `rewrite` and `break`.

use super::reader::Reader;
use super::text::{read_pattern, read_template};
use super::unseen::unmodelled;
use crate::gateway::nginx::config::{Condition, Ending, Instruction, Rewrite, Test};
use crate::gateway::nginx::parse::Directive;
use crate::model::Result;

/// The instructions among a block's directives. Any that cannot bear on a limit is left out.
pub fn read_script(reader: &mut Reader, directives: &[Directive]) -> Result<Vec<Instruction>> {
    let mut instructions = Vec::new();
    for directive @ Directive { name, place, .. } in directives {
        match (name.as_str(), &directive.words()[..]) {
            ("set", [variable, value]) => {
                if let Some(variable) = reader.assigned(variable.trim_start_matches('$')) {
                    instructions.push(Instruction::Set(
                        variable,
                        read_template(reader, value, place)?,
                    ));
                }
            }
            ("set", _) => return Err(directive.malformed("set $name value;")),
            ("return", [first] | [first, _]) => {
                instructions.push(Instruction::Return(first.parse().unwrap_or(302)))
            }
            ("return", _) => return Err(directive.malformed("return 200 \"text\";")),
            ("break", _) => instructions.push(Instruction::Break),
            ("rewrite", _) => instructions.push(Instruction::Rewrite(
                read_rewrite(reader, directive)?.into(),
            )),
            ("if", _) => {
                let mut inner = read_script(reader, directive.children())?;
                inner.splice(
                    ..0,
                    unmodelled(reader, directive.children())
                        .into_iter()
                        .map(Instruction::Doubt),
                );
                // A condition's groups may be used after it, even if it does nothing itself.
                if !inner.is_empty() || directive.arguments.concat().contains("(?<") {
                    instructions.push(Instruction::If(read_condition(reader, directive)?, inner));
                }
            }
            _ => {}
        }
    }
    Ok(instructions)
}

fn read_condition(reader: &mut Reader, directive: &Directive) -> Result<Condition> {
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
            Test::Equals(read_template(reader, value, place)?),
        ),
        [subject, operator @ ("~" | "~*" | "!~" | "!~*"), expression] => (
            subject,
            operator,
            Test::Matches(read_pattern(
                reader,
                expression,
                operator.ends_with('*'),
                place,
            )?),
        ),
        [operator, _] if operator.trim_start_matches('!').starts_with('-') => {
            let text = "a log does not say which files exist, so this `if` is assumed to be false";
            (
                "",
                "",
                Test::Unknown(reader.doubt(place, text.into(), true)),
            )
        }
        _ => return Err(malformed()),
    };
    Ok(Condition {
        subject: read_template(reader, subject, place)?,
        test,
        is_negated: operator.starts_with('!'),
    })
}

fn read_rewrite(reader: &mut Reader, directive: &Directive) -> Result<Rewrite> {
    let place = &directive.place;
    let (expression, replacement, ending) = match directive.words()[..] {
        [expression, replacement, "redirect"] => {
            (expression, replacement, Some(Ending::Answered(302)))
        }
        [expression, replacement, "permanent"] => {
            (expression, replacement, Some(Ending::Answered(301)))
        }
        [expression, replacement, "last"] => (expression, replacement, Some(Ending::SearchAgain)),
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
            "this rewrite redirects, so the requests that it matches are assumed to reach no \
             limiter",
        ),
        _ => (
            replacement,
            "ratesim applies this rewrite, which is right only if the trace has each target as \
             the client sent it",
        ),
    };
    let without_end = replacement.strip_suffix('?');
    let mut parts = without_end.unwrap_or(replacement).splitn(2, '?');
    Ok(Rewrite {
        pattern: read_pattern(reader, expression, false, place)?,
        path: read_template(reader, parts.next().unwrap_or_default(), place)?,
        query: parts
            .next()
            .map(|query| read_template(reader, query, place))
            .transpose()?,
        keeps_query: without_end.is_none(),
        ending,
        doubt: reader.doubt(place, text.into(), true),
    })
}
