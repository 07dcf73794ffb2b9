//! The list of the files that ratesim has written in an output folder. They alone may be replaced.

use std::fs;
use std::io;
use std::path::Path;

use crate::logs::RESULTS_MANIFEST;
use crate::model::Fingerprint;

/// On disk it is a line for each file: its name, a tab and its fingerprint.
#[derive(Default)]
pub struct Manifest {
    entries: Vec<Entry>,
}

#[derive(Clone)]
struct Entry {
    name: String,
    /// This is `None` in a manifest from the first release, which listed only names.
    fingerprint: Option<String>,
}

impl Manifest {
    /// A folder without a manifest holds nothing of ours.
    pub fn read(folder: &Path) -> Self {
        let text = fs::read_to_string(folder.join(RESULTS_MANIFEST)).unwrap_or_default();
        let entry = |line: &str| match line.split_once('\t') {
            Some((name, fingerprint)) => Entry {
                name: name.into(),
                fingerprint: Some(fingerprint.into()),
            },
            None => Entry {
                name: line.into(),
                fingerprint: None,
            },
        };
        Self {
            entries: text
                .lines()
                .map(entry)
                .filter(|entry| !entry.name.contains('/'))
                .collect(),
        }
    }

    pub fn of_files(folder: &Path, names: &[String]) -> io::Result<Self> {
        let mut manifest = Self::default();
        for name in names {
            let fingerprint = Fingerprint::of_file(&folder.join(name))?;
            manifest.entries.push(Entry {
                name: name.clone(),
                fingerprint: Some(fingerprint.to_string()),
            });
        }
        Ok(manifest)
    }

    pub fn joined_with(&self, other: &Self) -> Self {
        Self {
            entries: [&self.entries[..], &other.entries[..]].concat(),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| entry.name.as_str())
    }

    /// Whether the file is listed, and is still as it was written.
    pub fn vouches_for(&self, folder: &Path, name: &str) -> bool {
        let path = folder.join(name);
        let mut listed = self
            .entries
            .iter()
            .filter(|entry| entry.name == name)
            .peekable();
        if listed.peek().is_none() || !path.symlink_metadata().is_ok_and(|found| found.is_file()) {
            return false;
        }
        let actual = Fingerprint::of_file(&path)
            .ok()
            .map(|fingerprint| fingerprint.to_string());
        listed.any(|entry| entry.fingerprint.is_none() || entry.fingerprint == actual)
    }

    /// Writes the manifest in `staging` and then moves it, so that it is never seen half-written.
    pub fn save(&self, staging: &Path, folder: &Path) -> io::Result<()> {
        let line = |entry: &Entry| match &entry.fingerprint {
            Some(fingerprint) => format!("{}\t{fingerprint}\n", entry.name),
            None => format!("{}\n", entry.name),
        };
        fs::write(
            staging.join(RESULTS_MANIFEST),
            self.entries.iter().map(line).collect::<String>(),
        )?;
        fs::rename(
            staging.join(RESULTS_MANIFEST),
            folder.join(RESULTS_MANIFEST),
        )
    }
}
