//! Puts the directives of each included file in the place of its `include`.

use std::path::{Path, PathBuf};

use super::directive::Directive;
use super::syntax::parse;
use crate::model::text::{count, path_name};
use crate::model::{Place, Result};
use crate::trace::extras::Doubt;

/// `nginx -T` prints each file after a line that starts like this.
pub const DUMP_HEADING: &str = "# configuration file ";
const MOST_DIRECTIVES: usize = 1_000_000;
const MOST_NESTED_FILES: usize = 32;

pub struct Expanded {
    pub directives: Vec<Directive>,
    /// These doubts are about files that may be missing, so they touch every request.
    pub doubts: Vec<Doubt>,
}

pub fn expand(
    path: &Path,
    text: &str,
    read_text: &dyn Fn(&Path) -> Result<String>,
) -> Result<Expanded> {
    let dump = files_of_dump(text);
    let (main, text) = dump
        .first()
        .map_or((path, text), |(path, text)| (path, text));
    let mut expander = Expander {
        folder: main.parent().unwrap_or(Path::new("")),
        dump: &dump,
        read_text,
        open: Vec::new(),
        directives: 0,
        doubts: Vec::new(),
    };
    Ok(Expanded {
        directives: expander.file(main, text)?,
        doubts: expander.doubts,
    })
}

/// The files in the output of `nginx -T`, the main one first. Any other text gives no files.
fn files_of_dump(text: &str) -> Vec<(PathBuf, String)> {
    let mut files: Vec<(PathBuf, String)> = Vec::new();
    let is_nginxs_own = |line: &&str| line.starts_with("nginx: ") || line.trim().is_empty();
    for line in text.lines().skip_while(is_nginxs_own) {
        let heading = line
            .strip_prefix(DUMP_HEADING)
            .and_then(|rest| rest.strip_suffix(':'));
        match (heading, files.last_mut()) {
            (Some(path), _) => files.push((path.into(), String::new())),
            (None, Some(_)) if line.starts_with("nginx: ") => {}
            (None, Some((_, text))) => text.extend([line, "\n"]),
            (None, None) => break,
        }
    }
    files
}

struct Expander<'a> {
    /// Every relative path starts from the main file's folder.
    folder: &'a Path,
    dump: &'a [(PathBuf, String)],
    read_text: &'a dyn Fn(&Path) -> Result<String>,
    /// The files that are being included, the outermost first.
    open: Vec<PathBuf>,
    directives: usize,
    doubts: Vec<Doubt>,
}

impl Expander<'_> {
    fn file(&mut self, path: &Path, text: &str) -> Result<Vec<Directive>> {
        self.open.push(path.into());
        let directives = self.block(parse(&path_name(path), text)?);
        self.open.pop();
        directives
    }

    fn block(&mut self, written: Vec<Directive>) -> Result<Vec<Directive>> {
        let mut directives = Vec::new();
        for mut directive in written {
            self.directives += 1;
            if self.directives > MOST_DIRECTIVES {
                let most = count(MOST_DIRECTIVES as u64);
                return Err(directive.place.blame(format!(
                    "the configuration has over {most} directives: leave some files out"
                )));
            }
            match (&*directive.name, &directive.arguments[..]) {
                ("include", [pattern]) => {
                    for path in self.matching(pattern, &directive.place)? {
                        directives.extend(self.included(&path, &directive.place)?);
                    }
                }
                ("include", _) => return Err(directive.malformed("include conf.d/*.conf;")),
                _ => {
                    directive.block = directive.block.map(|inner| self.block(inner)).transpose()?;
                    directives.push(directive);
                }
            }
        }
        Ok(directives)
    }

    fn matching(&mut self, pattern: &str, place: &Place) -> Result<Vec<PathBuf>> {
        if !pattern.contains(['*', '?', '[']) {
            return Ok(vec![self.folder.join(pattern)]);
        }
        let folder = glob::Pattern::escape(&self.folder.to_string_lossy());
        let whole = Path::new(&folder).join(pattern.replace("**", "*"));
        let malformed = |cause: glob::PatternError| {
            place.blame(format!("this pattern is malformed: {}", cause.msg))
        };
        let options = glob::MatchOptions {
            require_literal_separator: true,
            require_literal_leading_dot: true,
            case_sensitive: true,
        };
        let mut paths: Vec<PathBuf> = if self.dump.is_empty() {
            self.check_folder_of(pattern, place);
            let found = glob::glob_with(&whole.to_string_lossy(), options).map_err(malformed)?;
            let unreadable =
                |cause| place.blame(format!("{cause}. Give the output of `nginx -T` instead"));
            found.collect::<Result<_, _>>().map_err(unreadable)?
        } else {
            let pattern = glob::Pattern::new(&whole.to_string_lossy()).map_err(malformed)?;
            let paths = self.dump.iter().map(|(path, _)| path.clone());
            paths
                .filter(|path| pattern.matches_path_with(path, options))
                .collect()
        };
        paths.sort();
        Ok(paths)
    }

    /// A configuration that was copied from its server may have left its folders behind.
    fn check_folder_of(&mut self, pattern: &str, place: &Place) {
        let before_wildcards = pattern.split(['*', '?', '[']).next().unwrap_or_default();
        let folder = before_wildcards
            .rfind('/')
            .map(|end| self.folder.join(&before_wildcards[..end]));
        if let Some(missing) = folder.filter(|folder| !folder.is_dir()) {
            self.doubts.push(Doubt {
                place: place.clone(),
                text: format!(
                    "the folder {} is not here, so nothing is included from it. The output of \
                     `nginx -T` has every file",
                    path_name(&missing)
                ),
                is_a_directive: true,
            });
        }
    }

    fn included(&mut self, path: &Path, place: &Place) -> Result<Vec<Directive>> {
        if self.open.len() == MOST_NESTED_FILES || self.open.iter().any(|open| open == path) {
            return Err(place.blame(format!(
                "{} includes itself: remove this line",
                path_name(path)
            )));
        }
        let text = match self.dump.iter().find(|(dumped, _)| dumped == path) {
            Some((_, text)) => text.clone(),
            None if self.dump.is_empty() => (self.read_text)(path).map_err(|error| {
                place.blame(format!(
                    "{error}. The output of `nginx -T` holds every file, so give that instead"
                ))
            })?,
            None => {
                return Err(place.blame(format!(
                    "{} is not in this output of `nginx -T`: save all of it",
                    path_name(path)
                )));
            }
        };
        self.file(path, &text)
    }
}
