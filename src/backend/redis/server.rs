//! A private Redis server is a child process that listens on loopback, runs in a temporary folder,
//! and saves no data.

use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io};

use crate::model::interrupt::{self, Cleanup};
use crate::model::text::printable;
use crate::model::{Error, Result, ScratchFolder, child, failed};

pub const INSTALL_HINT: &str =
    "install redis-server or valkey-server (apt install redis-server, brew install redis)";
const START_TIMEOUT: Duration = Duration::from_secs(10);

pub fn server_program() -> Option<PathBuf> {
    child::on_path("redis-server").or_else(|| child::on_path("valkey-server"))
}

pub struct Server {
    process: child::Group,
    pub port: u16,
    pub bus_port: u16,
    program: PathBuf,
    folder: ScratchFolder,
    _cleanup: Cleanup,
}

fn cannot_start(cause: io::Error) -> Error {
    failed!("cannot start a private Redis server: {cause}")
}

fn two_free_ports() -> io::Result<(u16, u16)> {
    let one = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let other = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    Ok((one.local_addr()?.port(), other.local_addr()?.port()))
}

impl Server {
    pub fn start(password: &str, clustered: bool) -> Result<Self> {
        // Another process can take a port between our finding it free and the server binding it.
        let mut tries = 1;
        loop {
            let mut server = Self::launch(password, clustered)?;
            match server.wait_until_ready() {
                Err(_) if tries < 5 && server.log().contains("in use") => tries += 1,
                ready => return ready.map(|()| server),
            }
        }
    }

    fn launch(password: &str, clustered: bool) -> Result<Self> {
        let program = server_program()
            .ok_or_else(|| failed!("no Redis server program is on the PATH: {INSTALL_HINT}"))?;
        let cleanup = Cleanup::begin()?;
        let folder =
            ScratchFolder::create(&std::env::temp_dir(), "ratesim-redis-").map_err(cannot_start)?;
        let (port, bus_port) = two_free_ports().map_err(cannot_start)?;
        // The settings go in a file, since other users could read the password on a command line.
        let mut config = format!(
            "bind 127.0.0.1\nport {port}\nrequirepass {password}\nsave \"\"\nappendonly no\n"
        );
        if clustered {
            config += &format!("cluster-enabled yes\ncluster-port {bus_port}\n");
        }
        fs::write(folder.path().join("redis.conf"), config).map_err(cannot_start)?;
        let process = spawn(&program, &folder).map_err(cannot_start)?;
        Ok(Self {
            process,
            port,
            bus_port,
            program,
            folder,
            _cleanup: cleanup,
        })
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }

    /// Waits until the server's log says that it is ready. Trying the port instead could connect to
    /// another process that has taken it.
    fn wait_until_ready(&mut self) -> Result<()> {
        let started = Instant::now();
        while !self.log().contains("Ready to accept connections") {
            interrupt::check()?;
            if self.process.try_wait().map_err(cannot_start)?.is_some()
                || started.elapsed() > START_TIMEOUT
            {
                let last_words =
                    printable(self.log().lines().last().unwrap_or("it printed nothing"));
                return Err(failed!(
                    "{} did not start: {last_words}",
                    self.program.display()
                ));
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(())
    }

    pub fn set_frozen(&self, frozen: bool) {
        let signal = if frozen { libc::SIGSTOP } else { libc::SIGCONT };
        self.process.signal(signal);
    }

    pub fn kill(&mut self) {
        self.process.end();
    }

    /// Starts the server again on the same port, with no data.
    pub fn restart(&mut self) -> Result<()> {
        self.kill();
        self.process = spawn(&self.program, &self.folder).map_err(cannot_start)?;
        self.wait_until_ready()
    }
}

fn spawn(program: &PathBuf, folder: &ScratchFolder) -> io::Result<child::Group> {
    let log = fs::File::create(folder.path().join("log"))?;
    let mut command = Command::new(program);
    command
        .arg("redis.conf")
        .current_dir(folder.path())
        .stdin(Stdio::null())
        .stderr(log.try_clone()?)
        .stdout(log);
    child::Group::start(&mut command)
}
