//! A file that a flag names, such as that of `--decisions`.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use super::folder::{Folder, STAGING, nearest_existing};
use crate::logs::Source;
use crate::model::text::path_name;
use crate::model::{Error, Result, bad_input};
use crate::system::ScratchFolder;
use crate::system::interrupt::Cleanup;
use crate::trace::{Workload, write_csv};

/// An output file that appears only when complete. Until [`keep`](Self::keep), its bytes are in an
/// unnamed temporary file, so nothing is left behind however the process ends.
pub struct NamedFile {
    path: PathBuf,
    inputs: Vec<Source>,
    unnamed: BufWriter<File>,
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

impl NamedFile {
    /// The file's folder must exist, unless the run is about to make it as its `output` folder.
    pub fn create(path: &Path, inputs: Vec<Source>, output: Option<&Folder>) -> Result<Self> {
        let folder = folder_of(path);
        let is_stream = path
            .metadata()
            .is_ok_and(|found| !found.is_file() && !found.is_dir());
        let unnamed = if is_stream {
            tempfile::tempfile()
        } else if path.is_dir() {
            Err(io::ErrorKind::IsADirectory.into())
        } else if output.is_some_and(|output| output.will_provide(folder)) {
            tempfile::tempfile_in(nearest_existing(folder))
        } else {
            tempfile::tempfile_in(folder)
        };
        let unnamed = unnamed.map_err(|cause| {
            bad_input!(
                "cannot write {}: {}. Choose another path",
                path_name(path),
                cause.kind()
            )
        })?;
        let file = Self {
            path: path.into(),
            inputs,
            unnamed: BufWriter::with_capacity(1 << 16, unnamed),
        };
        file.check_not_an_input()?;
        Ok(file)
    }

    pub fn name(&self) -> String {
        path_name(&self.path)
    }

    fn check_not_an_input(&self) -> Result<()> {
        if self.inputs.iter().any(|input| input.is_at(&self.path)) {
            return Err(bad_input!(
                "{} is also an input: write to another file",
                self.name()
            ));
        }
        Ok(())
    }

    pub fn keep_trace(mut self, workload: &Workload, fields: &[&str]) -> Result<()> {
        write_csv(&workload.legend, workload.in_memory()?.0, fields, &mut self)
            .map_err(|cause| Error::writing(self.name(), cause))?;
        self.keep()
    }

    pub fn keep(mut self) -> Result<()> {
        // Check again, since a piped input can be matched to its file only once all of it has been
        // read.
        self.check_not_an_input()?;
        let _cleanup = Cleanup::begin()?;
        self.copy_into_place()
            .map_err(|cause| Error::writing(self.name(), cause))
    }

    fn copy_into_place(&mut self) -> io::Result<()> {
        self.unnamed.rewind()?;
        let bytes = self.unnamed.get_mut();
        // A link, a pipe or a device such as /dev/stdout is written through, not replaced.
        if self
            .path
            .symlink_metadata()
            .is_ok_and(|found| !found.is_file())
        {
            return io::copy(bytes, &mut File::create(&self.path)?).map(drop);
        }
        fs::create_dir_all(folder_of(&self.path))?;
        let staging = ScratchFolder::create(folder_of(&self.path), STAGING)?;
        let staged = staging.path().join("file");
        io::copy(bytes, &mut File::create(&staged)?)?;
        fs::rename(staged, &self.path)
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
