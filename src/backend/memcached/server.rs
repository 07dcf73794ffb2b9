//! A private Memcached is a child process that listens only on a Unix socket in a temporary folder.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Command;

use crate::backend::private::PrivateProcess;
use crate::model::{Result, failed};
use crate::system::child;

pub const INSTALL_HINT: &str = "install memcached (apt install memcached, brew install memcached)";
const SOCKET: &str = "socket";

pub fn server_program() -> Option<PathBuf> {
    child::on_path("memcached")
}

pub struct Server(PrivateProcess);

impl Server {
    pub fn start() -> Result<Self> {
        let program = server_program()
            .ok_or_else(|| failed!("no Memcached program is on the PATH: {INSTALL_HINT}"))?;
        let mut command = Command::new(program);
        command
            .args(["-s", SOCKET])
            // Memory is taken only as it is needed. Past this many megabytes, -M makes the server
            // refuse a write, where it would otherwise evict a live key.
            .args(["-m", "4096", "-M"])
            // Memcached will not run as root without this flag, and ignores it for any other user.
            .args(["-u", "root"]);
        let mut process = PrivateProcess::start(command, "ratesim-mc-", &[])?;
        process.wait_until(is_listening)?;
        Ok(Self(process))
    }

    pub fn socket(&self) -> PathBuf {
        self.0.file(SOCKET)
    }
}

fn is_listening(process: &PrivateProcess) -> Result<bool> {
    let socket = process.file(SOCKET);
    match UnixStream::connect(&socket) {
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => Err(failed!(
            "cannot start a private Memcached, since the path {} is too long for a socket: set \
             TMPDIR to a shorter path",
            socket.display()
        )),
        connection => Ok(connection.is_ok()),
    }
}
