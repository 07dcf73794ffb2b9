//! The process of a private server, which is a server that ratesim starts and stops itself.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io};

use crate::model::text::{path_name, printable};
use crate::model::{Error, Result, failed};
use crate::system::interrupt::Cleanup;
use crate::system::{ScratchFolder, child, interrupt};

const START_TIMEOUT: Duration = Duration::from_secs(10);
const LOG: &str = "log";

/// A server that runs in a temporary folder. Dropping this ends the server and removes the folder.
pub struct PrivateProcess {
    pub group: child::Group,
    command: Command,
    folder: ScratchFolder,
    _cleanup: Cleanup,
}

pub fn cannot_start(cause: io::Error) -> Error {
    failed!("cannot start a private server: {cause}")
}

fn spawn(command: &mut Command, folder: &Path) -> io::Result<child::Group> {
    let log = fs::File::create(folder.join(LOG))?;
    command.current_dir(folder).stdin(Stdio::null());
    child::Group::start(command.stderr(log.try_clone()?).stdout(log))
}

impl PrivateProcess {
    /// Runs the command in a new folder that holds `files`, each given as its name and its text.
    pub fn start(
        mut command: Command,
        folder_prefix: &str,
        files: &[(&str, &str)],
    ) -> Result<Self> {
        let cleanup = Cleanup::begin()?;
        let folder =
            ScratchFolder::create(&std::env::temp_dir(), folder_prefix).map_err(cannot_start)?;
        for (name, text) in files {
            fs::write(folder.path().join(name), text).map_err(cannot_start)?;
        }
        Ok(Self {
            group: spawn(&mut command, folder.path()).map_err(cannot_start)?,
            command,
            folder,
            _cleanup: cleanup,
        })
    }

    pub fn restart(&mut self) -> Result<()> {
        self.group.end();
        self.group = spawn(&mut self.command, self.folder.path()).map_err(cannot_start)?;
        Ok(())
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.file(LOG)).unwrap_or_default()
    }

    /// Fails with the last line of the server's log if the server ends or takes too long.
    pub fn wait_until(&mut self, is_ready: impl Fn(&Self) -> Result<bool>) -> Result<()> {
        let started = Instant::now();
        while !is_ready(self)? {
            interrupt::check()?;
            let has_ended = self.group.try_wait().map_err(cannot_start)?.is_some();
            if has_ended || started.elapsed() > START_TIMEOUT {
                let program = path_name(self.command.get_program().as_ref());
                let last_words =
                    printable(self.log().lines().last().unwrap_or("it printed nothing"));
                return Err(failed!("{program} did not start: {last_words}"));
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(())
    }
}
