//! Writes a patch for the user's own nginx files.

mod edits;
mod numbers;
mod policy;
mod removal;
mod watcher;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::edits::Edits;
use self::watcher::Watcher;
use super::config::read::read_http;
use super::parse::{DUMP_HEADING, Directive, Expanded, expand};
use crate::gateway::writing::{Order, Written};
use crate::gateway::{Configuration, ConfigurationOptions, Deployment};
use crate::model::text::path_name;
use crate::model::{Result, bad_input};
use crate::policy::{Policy, Rule};
use crate::trace::extras::Router;

pub struct OwnFiles {
    expanded: Expanded,
    options: ConfigurationOptions,
    watcher: Arc<Watcher>,
}

impl OwnFiles {
    pub fn read(given: &Configuration) -> Result<Self> {
        let title = path_name(given.path);
        if given.text.contains(DUMP_HEADING) {
            return Err(bad_input!(
                "{title} is the output of `nginx -T`, and a patch is for the files themselves: give \
                 the main file, or a copy of its folder"
            ));
        }
        // The files need have no limits yet.
        let options = ConfigurationOptions {
            is_compared: true,
            ..given.options.clone()
        };
        let expanded = expand(given)?;
        Ok(Self {
            watcher: Arc::new(Watcher::of(read_http(&title, &expanded, &options)?)),
            expanded,
            options,
        })
    }

    fn main_file(&self) -> &Path {
        &self.expanded.files[0].0
    }

    /// The directives of the `http` block, or of a file that is made to be included in it.
    fn http(&self) -> &[Directive] {
        let all = &self.expanded.directives;
        Directive::named(all, "http")
            .next()
            .map_or(all, Directive::children)
    }

    /// Reads the files as they would be after the edits. `fields` has the trace's own names for
    /// variables.
    fn read_back(&self, edits: &Edits, fields: Vec<(String, String)>) -> Result<Policy> {
        let texts: Vec<(&PathBuf, String)> = edits.texts();
        let read_text = |path: &Path| {
            let found = texts.iter().find(|(known, _)| *known == path);
            let changed = || bad_input!("{} has appeared meanwhile: try again", path_name(path));
            found.map(|(_, text)| text.clone()).ok_or_else(changed)
        };
        let mut policy = super::read::read(&Configuration {
            path: self.main_file(),
            text: &texts[0].1,
            read_text: &read_text,
            options: &ConfigurationOptions {
                fields,
                ..self.options.clone()
            },
        })?;
        policy.retitle(format!("{}, patched", path_name(self.main_file())));
        Ok(policy.read_from(texts.iter().map(|&(path, _)| path.clone()).collect()))
    }
}

impl Deployment for OwnFiles {
    fn files(&self) -> Vec<PathBuf> {
        self.expanded
            .files
            .iter()
            .map(|(path, _)| path.clone())
            .collect()
    }

    fn watcher(&self) -> Arc<dyn Router> {
        self.watcher.clone()
    }

    fn looks_past_proxies(&self) -> bool {
        self.watcher.replaces_addresses()
    }

    fn patch(&self, order: &Order) -> Result<Written> {
        policy::patch(self, order)
    }

    fn patch_rule(&self, name: &str, rule: Rule) -> Result<Written> {
        numbers::patch(self, name, rule.quota)
    }
}
