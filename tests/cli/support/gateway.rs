//! A real gateway on loopback, running what `export` wrote for it.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use super::nginx::Nginx;
use super::{Running, Sandbox, free_port, installed, wait_until};

/// An application that answers with the target and the forwarded-for list that it got, or else
/// with the failure that is asked for.
pub const APPLICATION: &str = "
    if ($arg_status = 401) { return 401; }
    if ($arg_status = 403) { return 403; }
    if ($arg_status = 404) { return 404; }
    return 200 '$request_uri from $http_x_forwarded_for';";

/// Routers of the user's own, beside an export. One is ordinary, and one shows that all are loaded.
const OWN_ROUTERS: &str = "
http:
  routers:
    site: { rule: 'PathPrefix(`/`) || Host(`a.long.name.for.a.high.priority`)', service: site }
    ready: { rule: 'Path(`/ready`)', priority: 2000000000, service: site }
  services:
    site: { loadBalancer: { servers: [url: URL] } }
";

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
        Self::with_each(sandbox, platform, &[flags])
    }

    /// Traefik is given an export for each of the flags, and the others only the first.
    pub fn with_each(sandbox: &Sandbox, platform: &str, each: &[&str]) -> Self {
        let folder = Sandbox::new();
        let export = |flags: &str, more: &str| {
            let arguments = format!("export --for {platform} {flags} {more} --no-files");
            sandbox.run(&arguments).done().stdout
        };
        if platform == "nginx" {
            folder.write("exported.conf", export(each[0], ""));
            let nginx = Nginx::start(&folder, "include exported.conf;", "");
            return Self {
                url: nginx.url(""),
                _process: None,
                _nginx: nginx,
                _folder: folder,
            };
        }
        let application = Nginx::start(&folder, "", APPLICATION);
        let upstream = format!(
            "--upstream {}",
            application.url("").trim_start_matches("http://")
        );
        let address = format!("127.0.0.1:{}", free_port());
        let mut command = Command::new(installed(&[platform]));
        if platform == "haproxy" {
            // Only one thread is exact for requests that come together.
            folder.write(
                "exported.cfg",
                export(
                    each[0],
                    &format!("{upstream} --listen {address} --one-thread"),
                ),
            );
            command.args(["-db", "-f", "exported.cfg"]);
        } else {
            std::fs::create_dir(folder.path("dynamic")).unwrap();
            folder.write(
                "dynamic/own.yml",
                OWN_ROUTERS.replace("URL", &format!("'{}'", application.url(""))),
            );
            for (number, flags) in each.iter().enumerate() {
                let upstream = if flags.contains("--service") {
                    ""
                } else {
                    &upstream
                };
                folder.write(&format!("dynamic/{number}.yml"), export(flags, upstream));
            }
            command.args([
                "--global.checkNewVersion=false",
                "--global.sendAnonymousUsage=false",
            ]);
            command.args([
                "--providers.file.directory=dynamic",
                "--providers.providersThrottleDuration=10ms",
                "--entryPoints.web.forwardedHeaders.trustedIPs=127.0.0.0/8",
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

/// Traefik listens before it has read its routers, and answers 404 until then.
fn is_ready(address: &str, platform: &str) -> bool {
    let Ok(mut stream) = TcpStream::connect(address) else {
        return false;
    };
    let mut reply = String::new();
    platform != "traefik" || {
        write!(stream, "GET /ready HTTP/1.0\r\nHost: localhost\r\n\r\n").unwrap();
        stream.read_to_string(&mut reply).unwrap();
        reply.contains(" 200 ")
    }
}

/// Sends the request line and the headers as they are. Returns the status and the whole answer.
pub fn send(url: &str, line: &str, headers: &[String]) -> (u16, String) {
    let mut stream = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
    let headers = String::from_iter(headers.iter().map(|header| format!("{header}\r\n")));
    let request = format!("{line} HTTP/1.1\r\n{headers}Connection: close\r\n\r\n");
    stream.write_all(request.as_bytes()).unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    (answer[9..12].parse().unwrap(), answer)
}
