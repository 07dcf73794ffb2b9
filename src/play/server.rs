//! Serves the page and answers its questions. The path of a request is never used to open a file.

use std::io::{self, Read};
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use oxhttp::model::header::{CONTENT_TYPE, HOST, LOCATION, ORIGIN};
use oxhttp::model::{Body, Method, Request, Response, StatusCode};
use oxhttp::{ListeningServer, Server};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::bench::Bench;
use super::{Audience, Lessons, Recorded};
use crate::model::{Result, bad_input, failed};
use crate::report::{LANES_SCRIPT, STYLE, TABLES_SCRIPT};

const MOST_BODY_BYTES: u64 = 128 * 1024;
/// A connection is closed after this much silence. It is longer than a browser keeps an unused one.
const LONGEST_SILENCE: Duration = Duration::from_secs(120);
/// With the usual allowance of 256 or 1,024 open files, idle connections could shut out the page.
const WANTED_OPEN_FILES: u64 = 1 << 16;
const POLICY: &str = "default-src 'self'; img-src data:; frame-ancestors 'none'";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const SHEET: &str = "text/css; charset=utf-8";

const FILES: [(&str, &str, &str); 12] = [
    (
        "/",
        "text/html; charset=utf-8",
        include_str!("page/play.html"),
    ),
    ("/page.css", SHEET, STYLE),
    ("/play.css", SHEET, include_str!("page/play.css")),
    ("/lanes.js", SCRIPT, LANES_SCRIPT),
    ("/tables.js", SCRIPT, TABLES_SCRIPT),
    ("/address.js", SCRIPT, include_str!("page/address.js")),
    ("/lessons.js", SCRIPT, include_str!("page/lessons.js")),
    ("/recorded.js", SCRIPT, include_str!("page/recorded.js")),
    ("/asking.js", SCRIPT, include_str!("page/asking.js")),
    ("/drawing.js", SCRIPT, include_str!("page/drawing.js")),
    ("/bench.js", SCRIPT, include_str!("page/bench.js")),
    ("/play.js", SCRIPT, include_str!("page/play.js")),
];

pub struct Site {
    pub audience: Audience,
    pub lessons: Lessons,
    /// The lesson that the page opens on.
    pub first_lesson: Option<String>,
}

/// Starts to serve on this port, or on a free one. Returns the page's address.
pub fn serve(site: Site, port: Option<u16>) -> Result<(String, ListeningServer)> {
    // If the system will not allow more, the server works with what it has.
    let _ = rlimit::increase_nofile_limit(WANTED_OPEN_FILES);
    let address = site.audience.address();
    let site = Arc::new(site);
    let started = match port {
        Some(port) => listen(&site, port),
        // The server cannot be asked for its port, so a free one is found first. Another process
        // may take it in between.
        None => {
            let start = || listen(&site, free_port(address)?);
            start().or_else(|_| start())
        }
    };
    started.map_err(|cause| match (cause.kind(), port) {
        (io::ErrorKind::AddrNotAvailable, _) => bad_input!(
            "{address} is not an address of this machine: give --listen one that `hostname -I` shows"
        ),
        (io::ErrorKind::AddrInUse, Some(port)) => failed!(
            "port {port} of {address} is in use: give another --port, or none for a free one"
        ),
        _ => failed!("cannot listen on {address} ({cause}): try another --port"),
    })
}

fn free_port(address: IpAddr) -> io::Result<u16> {
    Ok(TcpListener::bind((address, 0))?.local_addr()?.port())
}

/// Each connection has a thread, and their number has no cap, so a slow one holds up no other.
fn listen(site: &Arc<Site>, port: u16) -> io::Result<(String, ListeningServer)> {
    let socket = SocketAddr::new(site.audience.address(), port);
    let url = format!("http://{socket}{}", site.audience.home());
    let site = Arc::clone(site);
    let server = Server::new(move |request| respond(request, port, &site))
        .bind(socket)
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

/// Another site can make a browser send requests to this server.
fn is_from_our_page(request: &Request<Body>, port: u16, audience: &Audience) -> bool {
    let headers = request.headers();
    let host = headers
        .get(HOST)
        .and_then(|host| host.to_str().ok())
        .filter(|host| audience.is_own_host(host, port));
    host.is_some_and(|host| {
        headers
            .get_all(ORIGIN)
            .iter()
            .all(|origin| *origin == format!("http://{host}"))
    })
}

fn respond(request: &mut Request<Body>, port: u16, site: &Site) -> Response<Body> {
    let path = site.audience.admit(request.uri().path()).map(str::to_owned);
    let Some(path) = path.filter(|_| is_from_our_page(request, port, &site.audience)) else {
        return refusal(
            StatusCode::FORBIDDEN,
            "open the whole address that `ratesim play` printed, which is new at each start",
        );
    };
    // The page's links are relative, so they keep the secret only if a slash follows it.
    if path.is_empty() {
        let redirect = Response::builder()
            .status(StatusCode::PERMANENT_REDIRECT)
            .header(LOCATION, site.audience.home());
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
    match answer(question, &body, site) {
        Ok(answer) => response(StatusCode::OK, "application/json", answer.to_string()),
        Err(error) => refusal(StatusCode::BAD_REQUEST, error),
    }
}

fn parsed<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(body).map_err(|error| bad_input!("the question cannot be read: {error}"))
}

fn answer(question: &str, body: &[u8], site: &Site) -> Result<Value> {
    let recorded = site.audience.recorded();
    let bench = || parsed::<Bench>(body);
    Ok(match (question, recorded) {
        ("start", _) => json!({
            "bench": recorded.and_then(Recorded::bench).unwrap_or_default(),
            "recorded": recorded.map(Recorded::describe),
            "lessons": site.lessons.questions(),
            "first_lesson": site.first_lesson,
        }),
        ("lesson", _) => json!(site.lessons.answer(&parsed(body)?)?),
        ("bench/traffic/given", Some(recorded)) => json!(recorded.on_the_bench(&bench()?)?),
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
