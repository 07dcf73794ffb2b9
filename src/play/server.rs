//! Serves the page and answers its questions. The path of a request is never used to open a file.

use std::io::{self, Read};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use oxhttp::model::header::{CONTENT_TYPE, HOST, LOCATION, ORIGIN};
use oxhttp::model::{Body, Method, Request, Response, StatusCode};
use oxhttp::{ListeningServer, Server};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use subtle::ConstantTimeEq;

use super::Recorded;
use super::bench::Bench;
use crate::model::random::random_secret;
use crate::model::{Result, bad_input, failed};
use crate::report::{LANES_SCRIPT, STYLE};

const MOST_BODY_BYTES: u64 = 128 * 1024;
/// A connection is closed after this much silence. It is longer than a browser keeps an unused one.
const LONGEST_SILENCE: Duration = Duration::from_secs(120);
/// With the usual allowance of 256 or 1,024 open files, idle connections could shut out the page.
const WANTED_OPEN_FILES: u64 = 1 << 16;
const POLICY: &str = "default-src 'self'; img-src data:; frame-ancestors 'none'";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const SHEET: &str = "text/css; charset=utf-8";

const FILES: [(&str, &str, &str); 8] = [
    (
        "/",
        "text/html; charset=utf-8",
        include_str!("page/play.html"),
    ),
    ("/page.css", SHEET, STYLE),
    ("/play.css", SHEET, include_str!("page/play.css")),
    ("/lanes.js", SCRIPT, LANES_SCRIPT),
    ("/asking.js", SCRIPT, include_str!("page/asking.js")),
    ("/drawing.js", SCRIPT, include_str!("page/drawing.js")),
    ("/bench.js", SCRIPT, include_str!("page/bench.js")),
    ("/play.js", SCRIPT, include_str!("page/play.js")),
];

struct Site {
    /// Every path starts with this, since any user of the machine can connect to the port.
    secret: String,
    recorded: Option<Recorded>,
}

/// Starts to serve on this port of 127.0.0.1, or on a free one. Returns the page's secret address.
pub fn serve(recorded: Option<Recorded>, port: Option<u16>) -> Result<(String, ListeningServer)> {
    // If the system will not allow more, the server works with what it has.
    let _ = rlimit::increase_nofile_limit(WANTED_OPEN_FILES);
    let secret = random_secret()?;
    let site = Arc::new(Site { secret, recorded });
    let Some(port) = port else {
        // The server cannot be asked for its port, so a free one is found first. Another process
        // may take it in between.
        let start = || listen(&site, free_port()?);
        return start()
            .or_else(|_| start())
            .map_err(|cause| failed!("cannot listen on 127.0.0.1: {cause}"));
    };
    listen(&site, port).map_err(|cause| {
        let problem = match cause.kind() {
            io::ErrorKind::AddrInUse => "is in use".into(),
            _ => format!("cannot be used ({cause})"),
        };
        failed!("port {port} of 127.0.0.1 {problem}: give another --port, or none for a free one")
    })
}

fn free_port() -> io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    Ok(listener.local_addr()?.port())
}

/// Each connection has a thread, and their number has no cap, so a slow one holds up no other.
fn listen(site: &Arc<Site>, port: u16) -> io::Result<(String, ListeningServer)> {
    let url = format!("http://127.0.0.1:{port}/{}/", site.secret);
    let site = Arc::clone(site);
    let server = Server::new(move |request| respond(request, port, &site))
        .bind((Ipv4Addr::LOCALHOST, port))
        .with_global_timeout(LONGEST_SILENCE)
        .spawn()?;
    Ok((url, server))
}

fn response(status: StatusCode, kind: &str, body: String) -> Response<Body> {
    Response::builder()
        .status(status)
        .header(CONTENT_TYPE, kind)
        .header("content-security-policy", POLICY)
        .header("x-content-type-options", "nosniff")
        .header("cache-control", "no-store")
        .body(body.into())
        .expect("the headers are constants")
}

fn refusal(status: StatusCode, why: impl ToString) -> Response<Body> {
    response(status, "text/plain; charset=utf-8", why.to_string())
}

/// Another site can make a browser send requests to this server, from its own origin or by pointing
/// its name at 127.0.0.1.
fn is_from_our_page(request: &Request<Body>, port: u16) -> bool {
    let headers = request.headers();
    let is_ours = |host: &&str| {
        // A browser leaves out the default port.
        let (name, given_port) = host.split_once(':').unwrap_or((host, "80"));
        matches!(name, "127.0.0.1" | "localhost") && given_port == port.to_string()
    };
    let host = headers
        .get(HOST)
        .and_then(|host| host.to_str().ok())
        .filter(is_ours);
    host.is_some_and(|host| {
        headers
            .get_all(ORIGIN)
            .iter()
            .all(|origin| *origin == format!("http://{host}"))
    })
}

/// Returns the rest of a path that starts with the secret.
fn after_secret<'a>(path: &'a str, secret: &str) -> Option<&'a str> {
    let (given, rest) = path.strip_prefix('/')?.split_at_checked(secret.len())?;
    // The time that the comparison takes must not tell how much of a guess was right.
    let is_right: bool = given.as_bytes().ct_eq(secret.as_bytes()).into();
    is_right.then_some(rest)
}

fn respond(request: &mut Request<Body>, port: u16, site: &Site) -> Response<Body> {
    let path = after_secret(request.uri().path(), &site.secret).map(str::to_owned);
    let Some(path) = path.filter(|_| is_from_our_page(request, port)) else {
        return refusal(
            StatusCode::FORBIDDEN,
            "open the whole address that `ratesim play` printed, which is new at each start",
        );
    };
    // The page's links are relative, so they keep the secret only if a slash follows it.
    if path.is_empty() {
        let redirect = Response::builder()
            .status(StatusCode::PERMANENT_REDIRECT)
            .header(LOCATION, format!("/{}/", site.secret));
        return redirect
            .body(Body::empty())
            .expect("the secret is hexadecimal");
    }
    if let Some((_, kind, text)) = FILES
        .iter()
        .find(|file| file.0 == path && request.method() == Method::GET)
    {
        return response(StatusCode::OK, kind, (*text).into());
    }
    let Some(question) = path
        .strip_prefix("/api/")
        .filter(|_| request.method() == Method::POST)
    else {
        return refusal(StatusCode::NOT_FOUND, "there is no such page");
    };
    let mut body = Vec::new();
    match request
        .body_mut()
        .take(MOST_BODY_BYTES + 1)
        .read_to_end(&mut body)
    {
        Ok(length) if length as u64 <= MOST_BODY_BYTES => {}
        _ => {
            return refusal(
                StatusCode::PAYLOAD_TOO_LARGE,
                "a question is at most 128 KiB",
            );
        }
    }
    match answer(question, &body, site.recorded.as_ref()) {
        Ok(answer) => response(StatusCode::OK, "application/json", answer.to_string()),
        Err(error) => refusal(StatusCode::BAD_REQUEST, error),
    }
}

fn parsed<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(body).map_err(|error| bad_input!("the question cannot be read: {error}"))
}

fn answer(question: &str, body: &[u8], recorded: Option<&Recorded>) -> Result<Value> {
    let bench = || parsed::<Bench>(body);
    Ok(match (question, recorded) {
        ("start", _) => json!({
            "bench": recorded.and_then(Recorded::bench).unwrap_or_default(),
            "recorded": recorded.map(Recorded::describe),
        }),
        ("bench", _) => json!(bench()?.lanes()?),
        ("bench/scenario", _) => bench()?.scenario()?.into(),
        ("recorded", Some(recorded)) => recorded.outcome(&parsed(body)?)?,
        ("recorded/scenario", Some(recorded)) => recorded.scenario(&parsed(body)?)?.into(),
        _ => match question.strip_prefix("bench/traffic/") {
            Some(kind) => json!(bench()?.traffic(kind)?),
            None => return Err(bad_input!("there is no such question")),
        },
    })
}
