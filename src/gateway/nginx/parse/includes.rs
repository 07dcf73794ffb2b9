//! Puts the directives of each included file in the place of its `include`.
//!
//! Each file is read and measured once, before anything is copied. A few files that each include
//! the next twice can stand for billions of directives.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use foldhash::HashMap;

use super::directive::Directive;
use super::files::Files;
use super::syntax::parse;
use crate::gateway::Configuration;
use crate::model::Result;
use crate::model::text::{count, path_name, quoted};

const MOST_DIRECTIVES: usize = 1_000_000;
const MOST_NESTED_FILES: usize = 64;

pub struct Expanded {
    pub directives: Vec<Directive>,
    /// A warning for each folder that an `include` names, and that is missing.
    pub warnings: Vec<String>,
    /// The path and the text of each file, by the number in a directive's span.
    pub files: Vec<(PathBuf, String)>,
}

pub fn expand(given: &Configuration) -> Result<Expanded> {
    let files = Files::of(given);
    let mut loader = Loader {
        files: &files,
        loaded: HashMap::default(),
        open: Vec::new(),
        warnings: Vec::new(),
        texts: Vec::new(),
    };
    let (path, text) = files.first();
    Ok(Expanded {
        directives: loader.file(path, text)?.directives(),
        warnings: loader.warnings,
        files: loader.texts,
    })
}

/// A file or a block whose included files have been read, but not yet copied into it.
#[derive(Default)]
struct Loaded {
    parts: Vec<Part>,
    /// How many directives it stands for.
    size: usize,
}

enum Part {
    /// A directive without its block, and that block.
    Own(Directive, Option<Loaded>),
    Included(Rc<Loaded>),
}

impl Loaded {
    fn directives(&self) -> Vec<Directive> {
        let mut directives = Vec::new();
        for part in &self.parts {
            match part {
                Part::Own(directive, block) => directives.push(Directive {
                    block: block.as_ref().map(Self::directives),
                    ..directive.clone()
                }),
                Part::Included(file) => directives.extend(file.directives()),
            }
        }
        directives
    }
}

struct Loader<'a> {
    files: &'a Files<'a>,
    loaded: HashMap<PathBuf, Rc<Loaded>>,
    /// The files that are being included, the outermost first.
    open: Vec<PathBuf>,
    texts: Vec<(PathBuf, String)>,
    warnings: Vec<String>,
}

impl Loader<'_> {
    fn file(&mut self, path: &Path, text: &str) -> Result<Loaded> {
        self.open.push(path.into());
        self.texts.push((path.into(), text.into()));
        let loaded = self.block(parse(&path_name(path), text)?, self.texts.len() - 1);
        self.open.pop();
        loaded
    }

    fn block(&mut self, written: Vec<Directive>, file: usize) -> Result<Loaded> {
        let mut loaded = Loaded::default();
        for mut directive in written {
            let place = directive.place.clone();
            directive.span.file = file;
            loaded.size += 1;
            if directive.name == "include" {
                for path in self.paths(&directive)? {
                    let file = self.included(path, &directive)?;
                    loaded.size += 1 + file.size;
                    loaded.parts.push(Part::Included(file));
                }
            } else {
                let block = directive.block.take().map(|inner| self.block(inner, file));
                let block = block.transpose()?;
                loaded.size += block.as_ref().map_or(0, |block| block.size);
                loaded.parts.push(Part::Own(directive, block));
            }
            if loaded.size > MOST_DIRECTIVES {
                let most = count(MOST_DIRECTIVES as u64);
                return Err(place.blame(format!(
                    "the configuration has over {most} directives: leave some files out"
                )));
            }
        }
        Ok(loaded)
    }

    fn paths(&mut self, include: &Directive) -> Result<Vec<PathBuf>> {
        let paths = self.files.included_by(include)?;
        // The folders of modules hold only `load_module` lines.
        if paths.is_none() && !include.arguments[0].contains("modules") {
            self.warnings.push(format!(
                "{}: the folder of {} is not here, so nothing is included from it. The output of \
                 `nginx -T` has every file",
                include.place,
                quoted(&include.arguments[0])
            ));
        }
        Ok(paths.unwrap_or_default())
    }

    fn included(&mut self, path: PathBuf, include: &Directive) -> Result<Rc<Loaded>> {
        if let Some(known) = self.loaded.get(&path) {
            return Ok(Rc::clone(known));
        }
        if self.open.len() == MOST_NESTED_FILES || self.open.contains(&path) {
            return Err(include.place.blame(format!(
                "{} includes itself: remove this line",
                path_name(&path)
            )));
        }
        let text = self.files.read(&path);
        let text = text.map_err(|error| include.place.blame(error.into_message()))?;
        let file = Rc::new(self.file(&path, &text.unwrap_or_default())?);
        self.loaded.insert(path, Rc::clone(&file));
        Ok(file)
    }
}
