//! A private Memcached is a child process that listens only on a Unix socket in a temporary folder.

use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io};

use crate::model::interrupt::{self, Cleanup};
use crate::model::text::printable;
use crate::model::{Error, Result, ScratchFolder, child, failed};

pub const INSTALL_HINT: &str = "install memcached (apt install memcached, brew install memcached)";
const START_TIMEOUT: Duration = Duration::from_secs(10);
const SOCKET: &str = "socket";

pub fn server_program() -> Option<PathBuf> {
    child::on_path("memcached")
}

pub struct Server {
    process: child::Group,
    folder: ScratchFolder,
    _cleanup: Cleanup,
}

fn cannot_start(cause: io::Error) -> Error {
    failed!("cannot start a private Memcached: {cause}")
}

impl Server {
    pub fn start() -> Result<Self> {
        let program = server_program()
            .ok_or_else(|| failed!("no Memcached program is on the PATH: {INSTALL_HINT}"))?;
        let cleanup = Cleanup::begin()?;
        let folder =
            ScratchFolder::create(&std::env::temp_dir(), "ratesim-mc-").map_err(cannot_start)?;
        let log = fs::File::create(folder.path().join("log")).map_err(cannot_start)?;
        let mut command = Command::new(program);
        command
            .args(["-s", SOCKET])
            // Memory is taken only as it is needed. Past this many megabytes, -M makes the server
            // refuse a write, where it would otherwise evict a live key.
            .args(["-m", "4096", "-M"])
            // Memcached will not run as root unless it is told to, and ignores this otherwise.
            .args(["-u", "root"])
            .current_dir(folder.path())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(log);
        let mut server = Self {
            process: child::Group::start(&mut command).map_err(cannot_start)?,
            folder,
            _cleanup: cleanup,
        };
        server.wait_until_ready().map(|()| server)
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join(SOCKET)
    }

    fn wait_until_ready(&mut self) -> Result<()> {
        let started = Instant::now();
        while let Err(error) = UnixStream::connect(self.socket()) {
            interrupt::check()?;
            if error.kind() == io::ErrorKind::InvalidInput {
                return Err(failed!(
                    "cannot start a private Memcached, since the path {} is too long for a \
                     socket: set TMPDIR to a shorter one",
                    self.socket().display()
                ));
            }
            let has_ended = self.process.try_wait().map_err(cannot_start)?.is_some();
            if has_ended || started.elapsed() > START_TIMEOUT {
                let log = fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
                let last_words = printable(log.lines().last().unwrap_or("it printed nothing"));
                return Err(failed!("memcached did not start: {last_words}"));
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(())
    }
}
