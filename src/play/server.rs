//! Serves the page and answers its questions. No address that a request gives is ever a file's.

use std::io::Read;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use oxhttp::model::header::{CONTENT_TYPE, HOST, ORIGIN};
use oxhttp::model::{Body, Method, Request, Response, StatusCode};
use oxhttp::{ListeningServer, Server};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Recorded;
use super::bench::Bench;
use crate::model::{Result, bad_input, failed};
use crate::report::{LANES_SCRIPT, STYLE};

const MOST_BODY_BYTES: u64 = 128 * 1024;
const MOST_CONNECTIONS: usize = 64;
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

/// Starts to serve on a free port of 127.0.0.1, and returns the address.
pub fn serve(recorded: Option<Recorded>) -> Result<(SocketAddr, ListeningServer)> {
    let recorded = Arc::new(recorded);
    // The server cannot be asked for its port, so a free one is found first. Another process may take
    // it in between.
    let start = || {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let recorded = Arc::clone(&recorded);
        let server = Server::new(move |request| {
            respond(request, address.port(), recorded.as_ref().as_ref())
        });
        let listening = server
            .bind(address)
            .with_max_concurrent_connections(MOST_CONNECTIONS)
            .spawn()?;
        std::io::Result::Ok((address, listening))
    };
    start()
        .or_else(|_| start())
        .map_err(|cause| failed!("cannot listen on 127.0.0.1: {cause}"))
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

/// Another site can make a browser ask us, from its own origin or by pointing its name at 127.0.0.1.
fn is_from_our_page(request: &Request<Body>, port: u16) -> bool {
    let headers = request.headers();
    let is_ours = |host: &&str| {
        [format!("127.0.0.1:{port}"), format!("localhost:{port}")]
            .iter()
            .any(|ours| ours == host)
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

fn respond(request: &mut Request<Body>, port: u16, recorded: Option<&Recorded>) -> Response<Body> {
    if !is_from_our_page(request, port) {
        return refusal(
            StatusCode::FORBIDDEN,
            format!("open http://127.0.0.1:{port}/"),
        );
    }
    let path = request.uri().path().to_owned();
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
    match answer(question, &body, recorded) {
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
        ("bench", _) => bench()?.lanes()?.into(),
        ("bench/scenario", _) => bench()?.scenario()?.into(),
        ("recorded", Some(recorded)) => recorded.outcome(&parsed(body)?)?,
        ("recorded/scenario", Some(recorded)) => recorded.scenario(&parsed(body)?)?.into(),
        _ => match question.strip_prefix("bench/traffic/") {
            Some(kind) => json!(bench()?.traffic(kind)?),
            None => return Err(bad_input!("there is no such question")),
        },
    })
}
