//! Result files. Each is written under another name and then moved, so none is ever seen half-written.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::{Report, page};
use crate::model::interrupt::{self, Cleanup};
use crate::model::text::printable;
use crate::model::{Error, Result, bad_input};
use crate::trace::{Columns, write_csv};

pub const PAGE: &str = "report.html";
/// Lists what the last run wrote, so that the next can remove what it does not replace, and nothing else.
const MANIFEST: &str = ".ratesim-files";

fn shown(path: &Path) -> String {
    printable(path.as_os_str().as_encoded_bytes())
}

fn or_here(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

pub struct Folder {
    pub path: PathBuf,
}

impl Folder {
    /// Checks that the folder can be written, and makes nothing yet.
    pub fn check(path: PathBuf) -> Result<Self> {
        let nearest = path.ancestors().map(or_here).find(|folder| folder.symlink_metadata().is_ok());
        tempfile::tempfile_in(nearest.unwrap_or(&path)).map_err(|cause| {
            let path = shown(&path);
            bad_input!(
                "cannot write to the folder {path}: {}. Choose another with --out, or give --no-files",
                cause.kind()
            )
        })?;
        Ok(Self { path })
    }

    /// `command` is what reproduces the report.
    pub fn write(&self, report: &Report, command: &str) -> Result<()> {
        let _cleanup = Cleanup::begin()?;
        let cannot = |cause| Error::writing(shown(&self.path), cause);
        fs::create_dir_all(&self.path).map_err(cannot)?;
        let staging = tempfile::Builder::new().prefix(".ratesim-").tempdir_in(&self.path).map_err(cannot)?;
        stage(report, command, staging.path()).map_err(cannot)?;
        interrupt::check()?;
        self.replace_with(staging.path()).map_err(cannot)
    }

    fn replace_with(&self, staging: &Path) -> io::Result<()> {
        let names = fs::read_dir(staging)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        let mut names: Vec<String> = names.collect::<io::Result<_>>()?;
        names.sort();
        let earlier = fs::read_to_string(self.path.join(MANIFEST)).unwrap_or_default();
        for stale in
            earlier.lines().filter(|name| !name.contains('/') && !names.iter().any(|new| new == name))
        {
            // The user may have removed it already.
            let _ = fs::remove_file(self.path.join(stale));
        }
        fs::write(staging.join(MANIFEST), names.join("\n") + "\n")?;
        let mut names = names.iter().map(String::as_str).chain([MANIFEST]);
        names.try_for_each(|name| fs::rename(staging.join(name), self.path.join(name)))
    }
}

fn stage(report: &Report, command: &str, folder: &Path) -> io::Result<()> {
    let draw = |chart: &super::chart::Chart| {
        let (svg, png) = (chart.svg()?, chart.png()?);
        fs::write(folder.join(format!("{}.svg", chart.name)), &svg)?;
        fs::write(folder.join(format!("{}.png", chart.name)), png).map(|()| svg)
    };
    let fill = |sheet: &super::sheet::Sheet| {
        let mut file = BufWriter::with_capacity(1 << 16, File::create(folder.join(sheet.name))?);
        sheet.write(&mut file).and_then(|()| file.flush())
    };
    let (sheets, svgs) = rayon::join(
        || report.sheets.par_iter().try_for_each(fill),
        || report.charts.par_iter().with_max_len(1).map(draw).collect::<io::Result<Vec<String>>>(),
    );
    fs::write(folder.join(PAGE), page::render(report, &svgs?, command))?;
    fs::write(folder.join("summary.json"), report.json()).and(sheets)
}

/// A file that a flag names. Until [`keep`](Self::keep) its bytes are in a file with no name, so that
/// however the process ends, nothing is left.
pub struct NamedFile {
    path: PathBuf,
    unnamed: BufWriter<File>,
}

impl NamedFile {
    pub fn create(path: &Path) -> Result<Self> {
        let is_stream = path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
        let unnamed = match path.parent().map(or_here) {
            _ if is_stream => tempfile::tempfile(),
            Some(folder) if !path.is_dir() => tempfile::tempfile_in(folder),
            _ => Err(io::ErrorKind::IsADirectory.into()),
        };
        let unnamed = unnamed.map_err(|cause| {
            bad_input!("cannot write {}: {}. Choose another path", shown(path), cause.kind())
        })?;
        Ok(Self { path: path.into(), unnamed: BufWriter::with_capacity(1 << 16, unnamed) })
    }

    pub fn name(&self) -> String {
        shown(&self.path)
    }

    pub fn keep_trace(mut self, columns: &Columns) -> Result<()> {
        write_csv(columns, &mut self).map_err(|cause| Error::writing(self.name(), cause))?;
        self.keep()
    }

    pub fn keep(mut self) -> Result<()> {
        let _cleanup = Cleanup::begin()?;
        self.copy_into_place().map_err(|cause| Error::writing(self.name(), cause))
    }

    fn copy_into_place(&mut self) -> io::Result<()> {
        self.unnamed.rewind()?;
        let bytes = self.unnamed.get_mut();
        // A link, a pipe or a device such as /dev/stdout is written through, not replaced.
        if self.path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
            return io::copy(bytes, &mut File::create(&self.path)?).map(drop);
        }
        let mut builder = tempfile::Builder::new();
        builder.prefix(".ratesim-").permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let mut staged = builder.tempfile_in(self.path.parent().map_or(Path::new("."), or_here))?;
        io::copy(bytes, staged.as_file_mut())?;
        staged.persist(&self.path).map(drop).map_err(|failure| failure.error)
    }
}

impl Write for NamedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unnamed.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.unnamed.flush()
    }
}
