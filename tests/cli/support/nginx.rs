//! A real nginx, in a sandbox's folder.

use std::os::unix::net::UnixStream;
use std::process::Command;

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
        let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|name| format!("{name}_temp_path tmp;"))
            .concat();
        let config = format!(
            "daemon off; master_process off; pid pid; events {{}}\nhttp {{ access_log access.log; \
             {folders}\n{http}\nserver {{ listen 127.0.0.1:{port}; listen unix:{}; root \
             .;\n{server}\n}} }}",
            sandbox.path("socket").display()
        );
        sandbox.write("nginx.conf", config).write("page", "hello");
        let mut command = Command::new(installed(&["nginx"]));
        command
            .arg("-p")
            .arg(sandbox.path(""))
            .args(["-e", "log", "-c", "nginx.conf"]);
        let mut process = Running(command.spawn().unwrap());
        wait_until("nginx starts", || {
            assert!(
                process.0.try_wait().unwrap().is_none(),
                "{}",
                sandbox.read("log")
            );
            UnixStream::connect(sandbox.path("socket")).is_ok()
        });
        Self {
            port,
            _process: process,
        }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }
}
