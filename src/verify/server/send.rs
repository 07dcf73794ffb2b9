//! Sends a plan's requests, each on time and on a connection of its own.

use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use ureq::Agent;
use ureq::http::{HeaderMap, Method, Request};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::plan::{Plan, Planned};
use super::target::Target;
use crate::model::text::{count, printable};
use crate::model::time::approximate;
use crate::model::{Error, Micros, Progress, Result, failed};
use crate::option_name::OptionName;
use crate::system::tls;

/// A request's thread is started this long before it is due, so that a burst leaves together.
const HEAD_START: Duration = Duration::from_millis(30);

/// The times are on this machine's clock, counted from the Unix epoch.
pub struct Reply {
    pub sent: Micros,
    pub answered: Micros,
    pub status: u16,
    pub headers: HeaderMap,
}

impl Reply {
    pub fn took(&self) -> Micros {
        self.answered - self.sent
    }
}

fn agent(timeout: Micros) -> Agent {
    let authorities = tls::authorities();
    let authorities = authorities
        .iter()
        .map(|der| Certificate::from_der(der).to_owned());
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::new_with_certs(&authorities.collect::<Vec<_>>()))
        .unversioned_rustls_crypto_provider(tls::cryptography());
    Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("ratesim/", env!("CARGO_PKG_VERSION")))
        // The requests go to the server that the user named, and to no other.
        .max_redirects(0)
        .max_redirects_will_error(false)
        .proxy(None)
        // A server may close an idle connection just as it is used again.
        .max_idle_connections(0)
        .http_status_as_error(false)
        .allow_non_standard_methods(true)
        .timeout_global(Some(timeout.into()))
        .build()
        .into()
}

/// Returns a reply for each request that was sent. After a failure, no more are sent.
pub fn send(
    plan: &Plan,
    target: &Target,
    timeout: Micros,
    progress: &dyn Progress,
) -> Result<Vec<Reply>> {
    let usual = plan.usual_requests().len();
    progress.stage("sending", usual as u64);
    let agent = agent(timeout);
    let failure = OnceLock::<Error>::new();
    let first_took = OnceLock::<Micros>::new();
    let start = Instant::now() + HEAD_START;
    let since_epoch = (SystemTime::now() + HEAD_START).duration_since(SystemTime::UNIX_EPOCH);
    let epoch_at_start = Micros::from(since_epoch.unwrap_or_default());
    let now = || epoch_at_start + start.elapsed().into();
    let sleep_until = |due: Instant| thread::sleep(due.saturating_duration_since(Instant::now()));

    let exchange = |index: usize, planned: &Planned| {
        sleep_until(start + Duration::from(planned.at));
        failure.get().is_none().then_some(())?;
        let sent = now();
        let outcome = ask(&agent, planned)
            .map_err(|cause| failure.set(unanswered(cause, index, target, timeout)));
        let (status, headers) = outcome.ok()?;
        let reply = Reply {
            sent,
            answered: now(),
            status,
            headers,
        };
        if index == 0 {
            first_took.get_or_init(|| reply.took());
        }
        Some(reply)
    };
    let replies = thread::scope(|scope| {
        let mut threads = Vec::new();
        for (index, planned) in plan.requests.iter().enumerate() {
            if failure.get().is_some() {
                break;
            }
            if index == usual {
                // The first request goes alone, so no queue has held it.
                if first_took
                    .get()
                    .is_some_and(|&took| took <= plan.slow_answer)
                {
                    break;
                }
                progress.stage("sending more", (plan.requests.len() - usual) as u64);
            }
            sleep_until(start + Duration::from(planned.at) - HEAD_START);
            match thread::Builder::new().spawn_scoped(scope, move || exchange(index, planned)) {
                Ok(thread) => threads.push(thread),
                Err(cause) => {
                    drop(failure.set(failed!("cannot start a thread for a request: {cause}")))
                }
            }
            progress.advance(1);
        }
        let replies = threads
            .into_iter()
            .map(|thread| thread.join().expect("a request does not panic"));
        replies.flatten().collect()
    });
    failure.into_inner().map_or(Ok(replies), Err)
}

/// The limiter has decided once the headers come, so the body is not read.
fn ask(agent: &Agent, planned: &Planned) -> Result<(u16, HeaderMap), ureq::Error> {
    let mut request = Request::new(());
    *request.method_mut() = planned.method.clone();
    *request.uri_mut() = planned.uri.clone();
    *request.headers_mut() = planned.headers.clone();
    let response = match planned.method {
        Method::POST | Method::PUT | Method::PATCH => agent.run(request.map(|()| "")),
        _ => agent.run(request),
    };
    let (head, _) = response?.into_parts();
    Ok((head.status.as_u16(), head.headers))
}

fn unanswered(cause: ureq::Error, index: usize, target: &Target, timeout: Micros) -> Error {
    let request = format!("request {} to {target}", count(index as u64 + 1));
    match cause {
        ureq::Error::Timeout(_) => failed!([
            format!(
                "{request} had no answer in {}. If the server is slow or queues, raise ",
                approximate(timeout)
            ),
            OptionName::Timeout
        ]),
        _ => failed!(
            "{request} failed: {}. Check that the server is running there",
            printable(cause.to_string())
        ),
    }
}
