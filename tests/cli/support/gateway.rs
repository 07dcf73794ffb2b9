//! A real gateway on loopback, running what `export` wrote for it.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use super::nginx::Nginx;
use super::{Running, Sandbox, free_port, installed, wait_until};

pub struct Gateway {
    pub url: String,
    _process: Option<Running>,
    /// It is the gateway itself, or else the application behind it.
    _nginx: Nginx,
    _folder: Sandbox,
}

impl Gateway {
    /// Exports from `sandbox` with these flags, and starts the platform on the result.
    pub fn start(sandbox: &Sandbox, platform: &str, flags: &str) -> Self {
        let folder = Sandbox::new();
        let export = |more: &str| {
            let arguments = format!("export --for {platform} {flags} {more} --no-files");
            sandbox.run(&arguments).done().stdout
        };
        if platform == "nginx" {
            folder.write("exported.conf", export(""));
            let nginx = Nginx::start(&folder, "include exported.conf;", "");
            return Self {
                url: nginx.url(""),
                _process: None,
                _nginx: nginx,
                _folder: folder,
            };
        }
        let application = Nginx::start(&folder, "", "return 200;");
        let upstream = format!(
            "--upstream {}",
            application.url("").trim_start_matches("http://")
        );
        let address = format!("127.0.0.1:{}", free_port());
        let mut command = Command::new(installed(&[platform]));
        if platform == "haproxy" {
            folder.write(
                "exported.cfg",
                export(&format!("{upstream} --listen {address}")),
            );
            command.args(["-db", "-f", "exported.cfg"]);
        } else {
            folder.write("exported.yml", export(&upstream));
            command.args([
                "--global.checkNewVersion=false",
                "--global.sendAnonymousUsage=false",
            ]);
            command.args([
                "--providers.file.filename=exported.yml",
                "--log.level=ERROR",
            ]);
            command.arg(format!("--entryPoints.web.address={address}"));
        }
        let output = File::create(folder.path("output")).unwrap();
        command
            .current_dir(folder.path(""))
            .stderr(output.try_clone().unwrap())
            .stdout(output);
        let process = Running(command.spawn().unwrap());
        wait_until("the gateway starts", || {
            assert_eq!(
                folder.read("output"),
                "",
                "it complains of its configuration"
            );
            is_ready(&address, platform)
        });
        Self {
            url: format!("http://{address}"),
            _process: Some(process),
            _nginx: application,
            _folder: folder,
        }
    }
}

/// Traefik listens before it has read its routers, and answers 404 until then. So its tests'
/// policies must spare `/health`.
fn is_ready(address: &str, platform: &str) -> bool {
    let Ok(mut stream) = TcpStream::connect(address) else {
        return false;
    };
    let mut reply = String::new();
    platform != "traefik" || {
        write!(stream, "GET /health HTTP/1.0\r\nHost: localhost\r\n\r\n").unwrap();
        stream.read_to_string(&mut reply).unwrap();
        reply.contains(" 200 ")
    }
}
