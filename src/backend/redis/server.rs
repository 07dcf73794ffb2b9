//! A private Redis server is a child process that listens on loopback, runs in a temporary folder,
//! and saves no data.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::Command;

use crate::backend::private::{PrivateProcess, cannot_start};
use crate::model::{Result, failed};
use crate::system::child;

pub const INSTALL_HINT: &str =
    "install redis-server or valkey-server (apt install redis-server, brew install redis)";

pub fn server_program() -> Option<PathBuf> {
    child::on_path("redis-server").or_else(|| child::on_path("valkey-server"))
}

pub struct Server {
    process: PrivateProcess,
    pub port: u16,
    pub bus_port: u16,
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
                Err(_) if tries < 5 && server.process.log().contains("in use") => tries += 1,
                ready => return ready.map(|()| server),
            }
        }
    }

    fn launch(password: &str, clustered: bool) -> Result<Self> {
        let program = server_program()
            .ok_or_else(|| failed!("no Redis server program is on the PATH: {INSTALL_HINT}"))?;
        let (port, bus_port) = two_free_ports().map_err(cannot_start)?;
        // The settings go in a file, since other users could read the password on a command line.
        let mut config = format!(
            "bind 127.0.0.1\nport {port}\nrequirepass {password}\nsave \"\"\nappendonly no\n"
        );
        if clustered {
            config += &format!("cluster-enabled yes\ncluster-port {bus_port}\n");
        }
        let mut command = Command::new(program);
        command.arg("redis.conf");
        let process = PrivateProcess::start(command, "ratesim-redis-", &[("redis.conf", &config)])?;
        Ok(Self {
            process,
            port,
            bus_port,
        })
    }

    /// Waits until the server's log says that it is ready. Trying the port instead could connect to
    /// another process that has taken the port.
    fn wait_until_ready(&mut self) -> Result<()> {
        self.process
            .wait_until(|process| Ok(process.log().contains("Ready to accept connections")))
    }

    pub fn set_frozen(&self, frozen: bool) {
        let signal = if frozen { libc::SIGSTOP } else { libc::SIGCONT };
        self.process.group.signal(signal);
    }

    pub fn kill(&mut self) {
        self.process.group.end();
    }

    /// Starts the server again on the same port, with no data.
    pub fn restart(&mut self) -> Result<()> {
        self.process.restart()?;
        self.wait_until_ready()
    }
}
