//! `ratesim verify --url`.

use clap::Args;

use super::Verify;
use crate::cli::console::Console;
use crate::cli::input::load_wanting;
use crate::cli::one_limiter::policy_from;
use crate::model::text::{count, listed, plural};
use crate::model::time::{SECOND, approximate};
use crate::model::{Micros, Result, Span, bad_input, failed};
use crate::report::views;
use crate::verify::server::{self, Caps, Outcome, Plan, Replay, Settings, Target, header_name};

const MOST_REQUESTS: u16 = 300;
const MOST_TIME: Micros = SECOND.times(15);
const TIME_TO_ANSWER: Micros = SECOND.times(10);

#[derive(Args)]
#[command(next_help_heading = "A server")]
pub struct ServerArgs {
    /// Your own server. It will get real requests, and refuse some of them
    #[arg(long, value_name = "URL")]
    pub url: Option<String>,
    /// The header by which the server tells clients apart, such as X-Api-Key
    #[arg(long, value_name = "NAME")]
    client_header: Option<String>,
    /// A value for that header, if the server knows only certain ones. Give two, for two clients
    /// [default: made up]
    #[arg(
        long = "client",
        value_name = "VALUE",
        requires = "client_header",
        conflicts_with = "inputs"
    )]
    clients: Vec<String>,
    /// Another header to send, as 'Name: text'. In a replay, {field} in the text is the trace's
    #[arg(long = "header", value_name = "HEADER")]
    headers: Vec<String>,
    /// The most requests to send, up to 5,000 [default: 300]
    #[arg(long, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=Caps::HIGHEST.most_requests as i64))]
    max_requests: Option<u16>,
    /// The longest time to send for [default: 15s]
    #[arg(long, value_name = "SPAN")]
    max_duration: Option<Span>,
    /// Compare only the statuses, and not Retry-After or the RateLimit headers
    #[arg(long)]
    ignore_headers: bool,
    /// Let the server match even if the test could not have caught an error of a fifth
    #[arg(long)]
    allow_untested: bool,
}

impl ServerArgs {
    fn settings(&self, url: &str) -> Result<Settings> {
        if self.clients.len() > 2 {
            return Err(bad_input!("give --client at most twice"));
        }
        let headers = self.headers.iter().map(|header| header.parse());
        Ok(Settings {
            target: Target::new(url).map_err(|error| error.at("--url"))?,
            client_header: self.client_header.as_deref().map(header_name).transpose()?,
            clients: self.clients.clone(),
            headers: headers.collect::<Result<_>>()?,
            caps: Caps {
                most_requests: self.max_requests.unwrap_or(MOST_REQUESTS).into(),
                most_time: self.max_duration.map_or(MOST_TIME, |Span(most)| most),
            },
            checks_headers: !self.ignore_headers,
            allows_untested: self.allow_untested,
        })
    }
}

impl Verify {
    pub(super) fn verify_server(&self, url: &str, console: &Console) -> Result<bool> {
        let settings = self.server.settings(url)?;
        let (variant, scenario) = policy_from(&self.policy, self.overrides(), &self.input)?;
        let variant = self.as_counted(&variant)?;
        let (output, plan, workload) = match &scenario {
            Some(scenario) => {
                let output = self.output.prepare(scenario, &self.input.inputs)?;
                let mut wants = scenario.wants()?;
                let replay = Replay::new(&settings, &mut wants)?;
                let loaded = load_wanting(scenario, wants, self.input.max_memory, console)?;
                let mut plan = replay.plan(&loaded.workload)?;
                plan.warnings.extend(loaded.warnings());
                (output, plan, loaded.workload)
            }
            None => {
                let policies = variant.policy.files();
                let (plan, workload) = server::probe(&variant, &settings)?;
                (
                    self.output.prepare_named_reading("verify", policies)?,
                    plan,
                    workload,
                )
            }
        };

        console.note(&announcement(&plan, &settings));
        let longest_queue = variant.sets().map(|set| set.longest_queue()).max();
        let usual_timeout = TIME_TO_ANSWER + longest_queue.unwrap_or_default();
        let timeout = self.timeout.map_or(usual_timeout, |Span(timeout)| timeout);
        let replies = server::send(&plan, &settings.target, timeout, console)?;
        let refusals = self.refusals(&variant);
        let verdict = server::judge(&variant, &workload, plan, replies, refusals, &settings)?;
        output.deliver(&views::verify_server(&verdict, &settings), console)?;
        if verdict.outcome == Outcome::Untested {
            return Err(failed!(
                "{} could not be tested: an error of a fifth would not have shown. To accept what \
                 was tested, give --allow-untested",
                settings.target
            ));
        }
        Ok(verdict.outcome == Outcome::Follows)
    }
}

fn announcement(plan: &Plan, settings: &Settings) -> String {
    let mut methods: Vec<&str> = plan
        .requests
        .iter()
        .map(|request| request.method.as_str())
        .collect();
    methods.sort_unstable();
    methods.dedup();
    let usual = plan.usual_requests();
    let duration = usual.last().map_or(Micros::ZERO, |last| last.at);
    let mut text = format!(
        "sending {} ({}) to {} over {}",
        plural(usual.len() as u64, "request"),
        listed(methods),
        settings.target,
        approximate(duration.max(Micros(1)))
    );
    if plan.requests.len() > usual.len() {
        text += &format!(
            ", or {} over {} if it answers slowly",
            count(plan.requests.len() as u64),
            approximate(plan.duration())
        );
    }
    text
}
