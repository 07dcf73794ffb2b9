//! The output folder. Each file is written elsewhere and then moved, so none is ever seen
//! half-written. No input is ever replaced, and no file that ratesim did not write.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::Report;
use super::chart::{ChartSize, Picture};
use super::manifest::Manifest;
use super::page::{self, Origin};
use crate::logs::Source;
use crate::model::text::path_name;
use crate::model::{Error, Result, bad_input};
use crate::system::interrupt::Cleanup;
use crate::system::{ScratchFolder, interrupt};

pub const PAGE: &str = "report.html";
/// The name prefix of the temporary folders that hold files until they are complete.
pub(super) const STAGING: &str = ".ratesim-staging-";
const SUMMARY: &str = "summary.json";

/// The folder itself if it exists, and otherwise the closest one above it that does.
pub(super) fn nearest_existing(folder: &Path) -> &Path {
    folder
        .ancestors()
        .find(|folder| folder.symlink_metadata().is_ok())
        .unwrap_or(Path::new("."))
}

pub struct Folder {
    pub path: PathBuf,
    inputs: Vec<Source>,
    chart_size: ChartSize,
}

impl Folder {
    /// Checks, as far as can be known before any work, that the folder can be written. It makes
    /// nothing yet.
    pub fn check(path: PathBuf, inputs: Vec<Source>, chart_size: ChartSize) -> Result<Self> {
        tempfile::tempfile_in(nearest_existing(&path)).map_err(|cause| {
            let path = path_name(&path);
            bad_input!(
                "cannot write to the folder {path}: {}. Choose another with --out, or give \
                 --no-files",
                cause.kind()
            )
        })?;
        let folder = Self {
            path,
            inputs,
            chart_size,
        };
        let _lock = folder.lock();
        folder.check_replaceable(&[PAGE.into(), SUMMARY.into()])?;
        Ok(folder)
    }

    /// Checks that writing this report would destroy nothing.
    pub fn check_room_for(&self, report: &Report) -> Result<()> {
        let _lock = self.lock();
        self.check_replaceable(&file_names(report, self.chart_size))
    }

    /// Whether `folder` is this one, lies inside it, or is made on the way to it.
    pub(super) fn will_provide(&self, folder: &Path) -> bool {
        match (std::path::absolute(&self.path), std::path::absolute(folder)) {
            (Ok(own), Ok(other)) => own.starts_with(&other) || other.starts_with(&own),
            _ => false,
        }
    }

    /// Writes the report's files. `command` is the command line that reproduces the report, and
    /// `named` holds the files that the command names.
    pub fn write(&self, report: &Report, command: String, named: Vec<PathBuf>) -> Result<()> {
        let inputs = self.inputs.iter().filter_map(|input| match input {
            Source::File(path) => Some(path.clone()),
            _ => None,
        });
        let origin = Origin {
            command,
            paths: inputs.chain(named).chain([self.path.clone()]).collect(),
        };
        let _cleanup = Cleanup::begin()?;
        let cannot = |cause| Error::writing(path_name(&self.path), cause);
        fs::create_dir_all(&self.path).map_err(cannot)?;
        let staging = ScratchFolder::create(&self.path, STAGING).map_err(cannot)?;
        stage(report, self.chart_size, &origin, staging.path()).map_err(cannot)?;
        interrupt::check()?;
        let names = file_names(report, self.chart_size);
        let _lock = self.lock();
        self.check_replaceable(&names)?;
        self.replace_with(staging.path(), &names).map_err(cannot)
    }

    /// Makes runs that share a folder take turns. Where the file system has no locks, they go
    /// unguarded.
    fn lock(&self) -> Option<File> {
        File::open(&self.path)
            .ok()
            .filter(|folder| folder.lock().is_ok())
    }

    fn is_input(&self, name: &str) -> bool {
        self.inputs
            .iter()
            .any(|input| input.is_at(&self.path.join(name)))
    }

    fn check_replaceable(&self, names: &[String]) -> Result<()> {
        let manifest = Manifest::read(&self.path);
        for name in names
            .iter()
            .filter(|name| self.path.join(name).symlink_metadata().is_ok())
        {
            let problem = if self.is_input(name) {
                "is also an input"
            } else if manifest.vouches_for(&self.path, name) {
                continue;
            } else if manifest.names().any(|listed| listed == name) {
                "has been changed since ratesim wrote it"
            } else {
                "was not written by ratesim"
            };
            return Err(bad_input!(
                "{} {problem}, and the results would replace it. Move it, choose another \
                 folder with --out, or give --no-files",
                path_name(&self.path.join(name))
            ));
        }
        Ok(())
    }

    fn replace_with(&self, staging: &Path, names: &[String]) -> io::Result<()> {
        let earlier = Manifest::read(&self.path);
        let current = Manifest::of_files(staging, names)?;
        // The manifest lists both old and new files during the move, so that a kill leaves none of
        // ours unlisted.
        earlier.joined_with(&current).save(staging, &self.path)?;
        for name in names {
            fs::rename(staging.join(name), self.path.join(name))?;
        }
        for stale in earlier
            .names()
            .filter(|&name| !names.iter().any(|new| new == name))
        {
            if earlier.vouches_for(&self.path, stale) && !self.is_input(stale) {
                fs::remove_file(self.path.join(stale))?;
            }
        }
        current.save(staging, &self.path)
    }
}

fn pictures<'a>(report: &'a Report, size: ChartSize) -> Vec<Picture<'a>> {
    report
        .charts
        .iter()
        .flat_map(|chart| chart.files(size))
        .collect()
}

fn file_names(report: &Report, size: ChartSize) -> Vec<String> {
    let mut names = vec![PAGE.to_owned(), SUMMARY.to_owned()];
    names.extend(report.sheets.iter().map(|sheet| sheet.name.to_owned()));
    for Picture { name, .. } in pictures(report, size) {
        names.extend([format!("{name}.svg"), format!("{name}.png")]);
    }
    names.sort();
    names.dedup();
    names
}

fn stage(report: &Report, size: ChartSize, origin: &Origin, folder: &Path) -> io::Result<()> {
    let draw = |picture: Picture| {
        fs::write(folder.join(format!("{}.svg", picture.name)), picture.svg()?)?;
        fs::write(folder.join(format!("{}.png", picture.name)), picture.png()?)
    };
    let fill = |sheet: &super::sheet::Sheet| {
        let mut file = BufWriter::with_capacity(1 << 16, File::create(folder.join(sheet.name))?);
        sheet.write(&mut file).and_then(|()| file.flush())
    };
    let (sheets, charts) = rayon::join(
        || report.sheets.par_iter().try_for_each(fill),
        || {
            pictures(report, size)
                .into_par_iter()
                .with_max_len(1)
                .try_for_each(draw)
        },
    );
    fs::write(folder.join(PAGE), page::render(report, origin)?)?;
    fs::write(folder.join(SUMMARY), report.json())
        .and(sheets)
        .and(charts)
}
