//! A real nginx, in a sandbox's folder.

use std::process::{Command, Stdio};

use super::{Running, Sandbox, free_port, installed, wait_until};

pub struct Nginx {
    port: u16,
    _process: Running,
}

impl Nginx {
    /// `http` and `server` are directives for those blocks. It serves the file `page` on loopback and
    /// on the Unix socket `socket`, and writes `access.log`.
    pub fn start(sandbox: &Sandbox, http: &str, server: &str) -> Self {
        let port = free_port();
        let http = format!(
            "access_log access.log;\n{http}\nserver {{ listen 127.0.0.1:{port}; listen unix:{}; \
             root .;\n{server}\n}}",
            sandbox.path("socket").display()
        );
        sandbox.write("page", "hello");
        let started = Self::with_http(sandbox, &http).unwrap_or_else(|log| panic!("{log}"));
        Self { port, ..started }
    }

    /// `http` is all of that block, with its servers. If nginx refuses it, returns nginx's log.
    pub fn with_http(sandbox: &Sandbox, http: &str) -> Result<Self, String> {
        let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|name| format!("{name}_temp_path tmp;"))
            .concat();
        // As root, nginx looks for a group of its own that this machine may lack.
        // SAFETY: `geteuid` takes no argument.
        let user = if unsafe { libc::geteuid() } == 0 {
            "user root;"
        } else {
            ""
        };
        let config = format!(
            "{user} daemon off; master_process off; pid pid; events {{}}\nhttp {{ {folders} {http} }}"
        );
        sandbox.write("nginx.conf", config).write("pid", "");
        let mut command = Command::new(installed(&["nginx"]));
        command
            .arg("-p")
            .arg(sandbox.path(""))
            .args(["-e", "log", "-c", "nginx.conf"])
            .stderr(Stdio::null());
        let mut process = Running(command.spawn().unwrap());
        // nginx writes its process id once it listens.
        let has_started = || !sandbox.read("pid").is_empty();
        wait_until("nginx starts or ends", || {
            has_started() || process.0.try_wait().unwrap().is_some()
        });
        if !has_started() {
            return Err(sandbox.read("log"));
        }
        Ok(Self {
            port: 0,
            _process: process,
        })
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }
}
