//! Reads what a block does with a request after the limiter.

use super::reader::Reader;
use super::text::read_template;
use super::values::switch_of;
use crate::gateway::nginx::config::{Content, ErrorPage, Handling, Index, NewStatus, TryFiles};
use crate::gateway::nginx::parse::Directive;
use crate::model::{Place, Result};
use crate::policy::Point;
use crate::trace::field::networks::parse_network;

/// The directives with which a module other than a proxy takes over a location.
const CONTENT_MODULES: &[&str] = &[
    "content_by_lua",
    "dav_methods",
    "echo",
    "empty_gif",
    "js_content",
    "nchan_",
    "passenger_enabled",
    "perl",
    "stub_status",
];
const LATE_CODE: &[&str] = &["access_by_lua", "content_by_lua", "js_content", "perl"];

/// The handling of a block that says nothing.
pub fn usual_handling(reader: &mut Reader, place: &Place) -> Result<Handling> {
    Ok(Handling {
        index: read_index(reader, &["index.html"], place)?,
        ..Handling::default()
    })
}

/// Each setting is inherited unless the block has its own, wherever in the block that stands.
pub fn read_handling(
    reader: &mut Reader,
    directives: &[Directive],
    outer: Handling,
) -> Result<Handling> {
    let mut handling = outer;
    let (mut access, mut mirrors, mut error_pages) = (Vec::new(), Vec::new(), Vec::new());
    let mut index = Vec::new();
    for directive @ Directive { name, place, .. } in directives {
        let is_one_of = |starts: &[&str]| {
            starts
                .iter()
                .any(|start| name == start || *start != "perl" && name.starts_with(start))
        };
        match (name.as_str(), &directive.words()[..]) {
            ("allow" | "deny", ["all"]) => access.push((name == "allow", None)),
            // A line for Unix sockets matches no address.
            ("allow" | "deny", [network]) => {
                access
                    .extend(parse_network(network).map(|network| (name == "allow", Some(network))));
            }
            ("satisfy", [how]) => handling.satisfies_any = *how == "any",
            ("auth_basic", [realm]) => handling.asks_for_a_password = *realm != "off",
            ("auth_request", [path]) => {
                handling.auth_request = (*path != "off").then(|| (*path).into());
                reader.found.has_auth_requests = true;
            }
            ("auth_request_set", [variable, _]) => {
                let variable = variable.trim_start_matches('$').to_ascii_lowercase();
                reader.found.set_after_auth.insert(variable);
            }
            ("mirror", [path]) => {
                mirrors.push((*path).to_owned());
                reader.found.has_mirrors = true;
            }
            ("try_files", [paths @ .., fallback]) if !paths.is_empty() => {
                handling.try_files = Some(read_try_files(reader, paths, fallback, place)?);
            }
            ("try_files", _) => return Err(directive.malformed("try_files $uri @app;")),
            ("index", files) => index.extend(files.iter().map(|&file| (file, place))),
            ("autoindex", _) => handling.lists_folders = switch_of(directive)?,
            ("error_page", _) => error_pages.extend(read_error_pages(reader, directive)?),
            ("recursive_error_pages", _) => {
                handling.has_recursive_error_pages = switch_of(directive)?
            }
            _ if name.ends_with("_intercept_errors") => {
                handling.intercepts_errors = switch_of(directive)?
            }
            _ if name.ends_with("_pass") => handling.content = Content::Upstream,
            _ if is_one_of(CONTENT_MODULES) => handling.content = Content::Module,
            _ => {}
        }
        if is_one_of(LATE_CODE) {
            handling.late_code = Some(reader.open(Point::Scripts, place));
        }
    }
    if !access.is_empty() {
        handling.access = access.into();
    }
    if !mirrors.is_empty() {
        handling.mirrors = mirrors.into_iter().filter(|path| path != "off").collect();
    }
    if !error_pages.is_empty() {
        handling.error_pages = error_pages.into();
    }
    if let Some(&(_, place)) = index.first() {
        let files: Vec<&str> = index.iter().map(|&(file, _)| file).collect();
        handling.index = read_index(reader, &files, place)?;
    }
    Ok(handling)
}

fn read_try_files(
    reader: &mut Reader,
    paths: &[&str],
    fallback: &str,
    place: &Place,
) -> Result<TryFiles> {
    let mut tried = Vec::new();
    for path in paths {
        let folder = path.strip_suffix('/');
        tried.push((
            read_template(reader, folder.unwrap_or(path), place)?,
            folder.is_some(),
        ));
    }
    Ok(TryFiles {
        paths: tried,
        fallback: read_template(reader, fallback, place)?,
        doubt: reader.open(Point::Files, place).doubt,
    })
}

fn read_index(reader: &mut Reader, files: &[&str], place: &Place) -> Result<Index> {
    let templates = files.iter().map(|file| read_template(reader, file, place));
    Ok(Index {
        files: templates.collect::<Result<_>>()?,
        // A site that lists a script has one, and has left the usual index.html in the list.
        likeliest: files
            .iter()
            .position(|file| file.ends_with(".php"))
            .unwrap_or(0),
        doubt: reader.open(Point::Files, place).doubt,
    })
}

fn read_error_pages(reader: &mut Reader, directive: &Directive) -> Result<Vec<ErrorPage>> {
    let malformed = || directive.malformed("error_page 404 410 =200 /page.html;");
    let words = directive.words();
    let (to, rest) = words.split_last().ok_or_else(malformed)?;
    let (new_status, statuses) = match rest {
        [statuses @ .., "="] => (NewStatus::OfThePage, statuses),
        [statuses @ .., last] if last.starts_with('=') => (
            NewStatus::Given(last[1..].parse().map_err(|_| malformed())?),
            statuses,
        ),
        statuses => (NewStatus::Same, statuses),
    };
    let to = read_template(reader, to, &directive.place)?;
    let if_it_happened = reader.open(Point::Errors, &directive.place);
    let page = |status: &&str| {
        Ok(ErrorPage {
            status: status.parse().map_err(|_| malformed())?,
            new_status,
            to: to.clone(),
            if_it_happened,
        })
    };
    statuses.iter().map(page).collect()
}
