//! Reads `if`, `set`, `return`, `rewrite` and `break`.

use super::handling::read_handling;
use super::reader::Reader;
use super::text::{read_pattern, read_template};
use crate::gateway::nginx::config::{
    Condition, FileKind, Handling, Instruction, Piece, Rewrite, Stop, Template, Test,
};
use crate::gateway::nginx::parse::Directive;
use crate::model::Result;
use crate::model::random::stable_hash;
use crate::policy::Point;

/// The instructions among a block's directives. Any that cannot bear on a limit is left out.
/// `handling` is that of the block, if the block is a location.
pub fn read_script(
    reader: &mut Reader,
    directives: &[Directive],
    handling: Option<&Handling>,
) -> Result<Vec<Instruction>> {
    let mut instructions = Vec::new();
    // An `if` that holds replaces the handling that an earlier one has brought.
    let mut may_change_handling = handling.is_some_and(|handling| handling.try_files.is_some());
    for directive @ Directive { name, place, .. } in directives {
        match (name.as_str(), &directive.words()[..]) {
            ("set", ["$args", value]) => {
                instructions.push(Instruction::SetQuery(read_template(reader, value, place)?))
            }
            ("set", [variable, value]) => {
                if let Some(variable) = reader.assigned(variable.trim_start_matches('$')) {
                    let value = read_template(reader, value, place)?;
                    reader.found.assignments.push((variable, value.clone()));
                    instructions.push(Instruction::Set(variable, value));
                } else {
                    instructions.extend(working_out(reader, &[value]));
                }
            }
            ("set", _) => return Err(directive.malformed("set $name value;")),
            ("return", _) => instructions.push(Instruction::Stop(read_return(directive)?)),
            ("break", _) => instructions.push(Instruction::Stop(Stop::Stay)),
            ("rewrite", _) => instructions.push(Instruction::Rewrite(
                read_rewrite(reader, directive)?.into(),
            )),
            ("if", _) => {
                let inside = directive.children();
                let inner = read_script(reader, inside, None)?;
                let handles =
                    |own: &Directive| own.name == "error_page" || own.name.ends_with("_pass");
                may_change_handling |= inside.iter().any(handles);
                // An expression replaces the groups, even if the `if` does nothing itself.
                let has_groups = directive
                    .arguments
                    .iter()
                    .any(|word| word.trim_start_matches('!').starts_with('~'));
                if !inner.is_empty()
                    || may_change_handling
                    || has_groups
                        && (reader.uses_groups || directive.arguments.concat().contains("(?"))
                {
                    let own = handling
                        .map(|outer| read_handling(reader, inside, outer.inside()).map(Box::new));
                    instructions.push(Instruction::If(
                        read_condition(reader, directive)?,
                        inner,
                        own.transpose()?,
                    ));
                } else {
                    instructions.extend(working_out(reader, &directive.words()));
                }
            }
            _ => {}
        }
    }
    Ok(instructions)
}

/// What is left of a directive that bears on no limit, if its words have a variable that does.
fn working_out(reader: &Reader, words: &[&str]) -> Option<Instruction> {
    let mut names = Vec::from_iter(words.iter().flat_map(|word| variables_in(word)));
    let (mut pieces, mut seen) = (Vec::new(), 0);
    while let Some(&name) = names.get(seen) {
        seen += 1;
        let mut in_use = reader.variables.iter();
        if let Some(variable) = in_use.position(|(known, _)| known.eq_ignore_ascii_case(name)) {
            pieces.push(Piece::Variable(variable));
            continue;
        }
        // A map that bears on no limit still reads its source.
        for map in Directive::named(reader.http, "map") {
            if let [source, variable] = &map.arguments[..]
                && variable.trim_start_matches('$').eq_ignore_ascii_case(name)
            {
                let new = Vec::from_iter(variables_in(source).filter(|name| !names.contains(name)));
                names.extend(new);
            }
        }
    }
    (!pieces.is_empty()).then_some(Instruction::WorkOut(Template(pieces)))
}

fn variables_in(word: &str) -> impl Iterator<Item = &str> {
    let is_in_a_name = |character: char| character.is_ascii_alphanumeric() || character == '_';
    word.split('$').skip(1).filter_map(move |after_dollar| {
        let name = after_dollar.trim_start_matches('{');
        name.split(|next| !is_in_a_name(next)).next()
    })
}

fn read_return(directive: &Directive) -> Result<Stop> {
    let malformed = || directive.malformed("return 200 \"text\";");
    let (status, text) = match directive.words()[..] {
        [status] => (status.parse().unwrap_or(302), ""),
        [status, text] => (status.parse().map_err(|_| malformed())?, text),
        _ => return Err(malformed()),
    };
    Ok(match status {
        301..=303 | 307 | 308 => Stop::Fail(status),
        // These three close the connection with no answer.
        408 | 444 | 499 if text.is_empty() => Stop::Send(status),
        400.. if text.is_empty() => Stop::Fail(status),
        _ => Stop::Send(status),
    })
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
        [operator, path] => {
            let kinds: &[FileKind] = match operator.trim_start_matches('!') {
                "-f" | "-x" => &[FileKind::File],
                "-d" => &[FileKind::Folder],
                "-e" => &[FileKind::File, FileKind::Folder],
                _ => return Err(malformed()),
            };
            (
                path,
                operator,
                Test::Exists(kinds, reader.open(Point::Files, place).doubt),
            )
        }
        _ => return Err(malformed()),
    };
    Ok(Condition {
        subject: read_template(reader, subject, place)?,
        test,
        is_negated: operator.starts_with('!'),
        question: stable_hash(words.join(" ").as_bytes()),
    })
}

fn read_rewrite(reader: &mut Reader, directive: &Directive) -> Result<Rewrite> {
    let place = &directive.place;
    let (expression, replacement, stop) = match directive.words()[..] {
        [expression, replacement, "redirect"] => (expression, replacement, Some(Stop::Fail(302))),
        [expression, replacement, "permanent"] => (expression, replacement, Some(Stop::Fail(301))),
        [expression, replacement, "last"] => (expression, replacement, Some(Stop::SearchAgain)),
        [expression, replacement, "break"] => (expression, replacement, Some(Stop::Stay)),
        [expression, replacement] => (expression, replacement, None),
        _ => return Err(directive.malformed("rewrite ^/old/(.*)$ /new/$1 last;")),
    };
    let leaves = ["http://", "https://", "$scheme"]
        .iter()
        .any(|start| replacement.starts_with(start));
    let (replacement, stop) = match stop {
        Some(Stop::Fail(_)) => ("", stop),
        _ if leaves => ("", Some(Stop::Fail(302))),
        _ => (replacement, stop),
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
        stop,
    })
}
