//! A running `ratesim play`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use super::browser::Browser;
use super::{Running, Sandbox};

pub struct Play {
    url: String,
    /// Such as `127.0.0.1:4000`.
    pub host: String,
    pub secret: String,
    pub process: Running,
}

impl Play {
    pub fn start(sandbox: &Sandbox, arguments: &str) -> Self {
        Self::of(&mut sandbox.command(&format!("play {arguments}")))
    }

    pub fn of(command: &mut Command) -> Self {
        let mut process = Running(command.spawn().unwrap());
        let mut url = String::new();
        BufReader::new(process.0.stdout.as_mut().unwrap())
            .read_line(&mut url)
            .unwrap();
        assert!(url.starts_with("http://127.0.0."), "{command:?}");
        let parts: Vec<&str> = url.split('/').collect();
        Self {
            host: parts[2].into(),
            secret: parts[3].trim().into(),
            url: url.trim().into(),
            process,
        }
    }

    /// Returns the status and the body. HOST in the headers stands for the server's own.
    pub fn send(&self, line: &str, headers: &str, body: &str) -> (u16, String) {
        self.send_as_written(
            &line.replacen('/', &format!("/{}/", self.secret).replace("//", "/"), 1),
            headers,
            body,
        )
    }

    /// The same, without putting the secret before the path.
    pub fn send_as_written(&self, line: &str, headers: &str, body: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        stream
            .set_read_timeout(Some(Duration::from_secs(60)))
            .unwrap();
        let (headers, length) = (headers.replace("HOST", &self.host), body.len());
        write!(stream, "{line} HTTP/1.1\r\n{headers}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}").unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        (
            reply[9..12].parse().unwrap(),
            reply.split_once("\r\n\r\n").unwrap().1.into(),
        )
    }

    #[track_caller]
    pub fn ask(&self, question: &str, body: &Value) -> Value {
        let (status, reply) = self.send(
            &format!("POST /api/{question}"),
            "Host: HOST",
            &body.to_string(),
        );
        assert_eq!(status, 200, "{reply}");
        reply.parse().unwrap()
    }

    /// Opens the page at a state, such as `view=bench`, and waits until it has been answered.
    pub fn browser(&self, state: &str) -> Browser {
        let mut browser = Browser::at(self.url.clone());
        browser.wait_for("document.querySelector('main:not([hidden])') != null");
        browser.value(&format!("location.hash = '{state}'"));
        browser.wait_for_answers();
        browser
    }
}
