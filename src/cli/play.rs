//! `ratesim play`.

use std::net::{IpAddr, SocketAddr};

use clap::{ArgAction, Args};

use super::args::PolicyArgs;
use super::console::Console;
use super::input::{InputArgs, load};
use super::read_flags::ReadFlags;
use super::unused_flags;
use crate::model::text::quoted;
use crate::model::{Quota, Result, bad_input, failed};
use crate::play::{Audience, Flags, Lessons, Recorded, Site, open_in_browser, serve};
use crate::run::budget_for;
use crate::scenario::Scenario;
use crate::system::interrupt;

/// Take the lessons in a browser, try the algorithms by hand, or move a limit and see whom it throttles
#[derive(Args)]
#[command(
    mut_arg("inputs", |inputs| inputs.required(false).help("A lesson to open, or a scenario or a log whose limits can then be moved")),
    after_help = "Examples:
  ratesim play --open
  ratesim play boundary
  ratesim play --listen 192.168.1.20:8000
  ratesim play access.log* --limit 100/1m
  ratesim play access.log* --policy policy.toml"
)]
pub struct Play {
    /// Open the page in a browser
    #[arg(long)]
    open: bool,
    /// The port to listen on [default: a free one]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// Let a class reach the lessons at this address of the machine, such as 192.168.1.20 or
    /// 0.0.0.0:8000. No log is served that way [default: only you, on 127.0.0.1]
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    input: InputArgs,
}

/// Port 0 stands for a port that is not given.
fn address(text: &str) -> Result<SocketAddr> {
    let alone = |_| {
        text.parse()
            .map(|address: IpAddr| SocketAddr::new(address, 0))
    };
    text.parse().or_else(alone).map_err(|_| {
        bad_input!("write an address of this machine, such as 192.168.1.20 or 0.0.0.0:8000")
    })
}

impl Play {
    pub fn run(self, console: &Console) -> Result<()> {
        let in_the_address = self
            .listen
            .map(|address| address.port())
            .filter(|&port| port > 0);
        if in_the_address.is_some() && self.port.is_some() {
            return Err(bad_input!("--listen has a port already: drop --port"));
        }
        let (url, server) = serve(self.site(console)?, self.port.or(in_the_address))?;
        console.clear();
        console.print(|out| writeln!(out, "{url}"))?;
        console.note(match self.listen {
            None => "Open that in a browser, and keep it to yourself. Ctrl-C ends it.",
            Some(address) if address.ip().is_unspecified() => {
                "Give that to the class, with this machine's address on their network in it. \
                 Ctrl-C ends it."
            }
            Some(_) => "Give that to the class. Ctrl-C ends it.",
        });
        if self.open
            && let Err(error) = open_in_browser(&url)
        {
            interrupt::check()?;
            console.warn(&error.to_string());
        }
        server
            .join()
            .map_err(|cause| failed!("the server has stopped: {cause}"))
    }

    fn site(&self, console: &Console) -> Result<Site> {
        let scenario = self.scenario()?;
        // A lesson is loaded anew for each run, and a class may see it, so it must read no log.
        let lesson = scenario
            .clone()
            .filter(|scenario| scenario.lesson.is_some() && scenario.recordings().next().is_none());
        let audience = match (self.listen, scenario) {
            (Some(_), Some(_)) if lesson.is_none() => {
                return Err(bad_input!(
                    "--listen serves only lessons, and never a log or a scenario that reads one: \
                     drop the input, or drop --listen"
                ));
            }
            (Some(address), _) => Audience::Class(address.ip()),
            (None, None) => Audience::owner(None)?,
            (None, Some(scenario)) => {
                Audience::owner(Some(self.recorded(scenario, lesson.is_some(), console)?))?
            }
        };
        Ok(Site {
            audience,
            first_lesson: lesson.as_ref().map(|lesson| lesson.name.clone()),
            lessons: Lessons::new(lesson)?,
        })
    }

    fn scenario(&self) -> Result<Option<Scenario>> {
        self.policy.require_single()?;
        let overrides = self.policy.overrides();
        if self.input.inputs.is_empty() {
            unused_flags::refuse_all_of::<PolicyArgs>(
                "is for a policy, and a policy needs traffic: name a log or a scenario, or set the \
                 limit on the page",
            )?;
            unused_flags::refuse_all_of::<InputArgs>(
                "is for a log or a scenario: name one, or drop it",
            )?;
            return Ok(None);
        }
        let (scenario, _) = self
            .input
            .scenario(overrides, Some("100/60s".parse::<Quota>()?))?;
        Ok(Some(scenario))
    }

    fn recorded(
        &self,
        mut scenario: Scenario,
        is_a_lesson: bool,
        console: &Console,
    ) -> Result<Recorded> {
        let left_out = what_is_left_out(&scenario);
        // A lesson's own view leaves nothing out.
        if !is_a_lesson {
            left_out.iter().for_each(|warning| console.warn(warning));
        }
        scenario.variants.truncate(1);
        scenario.variants[0].fleet = None;
        scenario.variants[0].upstream = None;
        let budget = budget_for(scenario.variants.iter(), self.input.max_memory);
        let loaded = load(&scenario, budget.whole_for("play", 0), console)?;
        let flags = Flags {
            reading: self.reading_as_settings(),
            policy_file: self.policy.files.policies.first().cloned(),
            gives_a_limit: !self.policy.limits.is_empty(),
            has_assumptions: !self.policy.files.assumed.is_empty()
                || self.policy.files.nginx_root.is_some(),
        };
        Ok(Recorded::new(scenario, loaded, flags, left_out))
    }

    /// The flags for reading files, as the settings of a scenario's `file` source.
    fn reading_as_settings(&self) -> toml::Table {
        let command = Self::augment_args(clap::Command::new("play"));
        let words = ["play".to_owned()].into_iter().chain(self.input.as_typed());
        let given = command.ignore_errors(true).get_matches_from(words);
        let mut settings = toml::Table::new();
        for flag in ReadFlags::augment_args(clap::Command::new("read")).get_arguments() {
            let id = flag.get_id().as_str();
            let values = given.get_raw(id).into_iter().flatten();
            let mut values = values.map(|value| toml::Value::from(&*value.to_string_lossy()));
            let value = match flag.get_action() {
                ArgAction::SetTrue => given.get_flag(id).then_some(true.into()),
                ArgAction::Append => given
                    .contains_id(id)
                    .then(|| values.collect::<Vec<_>>().into()),
                _ => values.next(),
            };
            settings.extend(
                flag.get_long()
                    .map(|name| name.replace('-', "_"))
                    .zip(value),
            );
        }
        settings
    }
}

/// Warns of each part of the scenario that the playground does not run.
fn what_is_left_out(scenario: &Scenario) -> Vec<String> {
    let first = &scenario.variants[0];
    let variants = (scenario.variants.len() > 1).then(|| {
        let name = quoted(first.name.clone().unwrap_or_else(|| first.policy.label()));
        format!("this is only the first variant, {name}: `ratesim run` compares them all")
    });
    let fleet = first.is_simulated().then(|| {
        "this is one limiter with no fleet and no upstream, so `ratesim run` gives other figures".into()
    });
    variants.into_iter().chain(fleet).collect()
}
