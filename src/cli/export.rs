//! `ratesim export`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;

use super::args::{FleetArgs, PolicyArgs, word};
use super::console::Console;
use super::input::{InputArgs, as_written, say_how_it_was_read};
use super::one_limiter::{FLEET_LEFT_OUT, keep_fleet_if_asked, policy_from};
use super::output::OutputArgs;
use crate::export::{Prediction, Question, fields_of, translate};
use crate::gateway::writing::{Carrier, Choices, Fields, see_as_received};
use crate::gateway::{Feature, Platform};
use crate::model::{Error, Place, Result, bad_input};
use crate::policy::Policy;
use crate::report::views;
use crate::run::{Loaded, budget_for, load_wanting};
use crate::scenario::{Scenario, Variant, read_deployment};

/// Print a policy as configuration for nginx, HAProxy or Traefik, or as a Redis script
#[derive(Args)]
#[command(
    mut_arg("inputs", |inputs| inputs.required(false).help("A scenario to take the policy from, or traces to predict the rejections on")),
    mut_arg("json", |flag| flag.help("Print one JSON object, with the text in it")),
    mut_arg("policies", |flag| flag.help("A file of several limits, as `ratesim init --policy` writes, or an nginx.conf to take them from")),
    mut_arg("out", |flag| flag.requires("inputs")),
    mut_arg("open", |flag| flag.requires("inputs")),
    mut_arg("algorithms", |flag| flag.help("The algorithm for rules that name none [default: token-bucket; for HAProxy, sliding-counter]")),
    after_help = "Examples:
  ratesim export --for nginx --limit 120/1m --burst 20 > ratelimit.conf
  ratesim export --for nginx --policy policy.toml --into nginx.conf access.log > limits.patch
  ratesim export --for traefik --policy nginx.conf --trusted-proxies 10.0.0.0/8 --service app@docker
  ratesim export --for haproxy --policy policy.toml --field plan=X-Plan access.log > haproxy.cfg
  ratesim export --for redis --limit 100/1m --algorithm sliding-log > limit.lua"
)]
pub struct Export {
    /// What is to enforce the policy
    #[arg(long = "for", value_name = "PLATFORM", value_parser = word::<Platform>())]
    platform: Platform,
    /// Print a patch that puts the policy into this nginx.conf and the files that it includes, in the
    /// place of their limits
    #[arg(long, value_name = "FILE")]
    into: Option<PathBuf>,
    /// The nginx variables that hold the key, such as '$http_x_api_key' [default: those for the
    /// trace's key]
    #[arg(long, value_name = "VARIABLES")]
    zone_key: Option<String>,
    /// The name of nginx's zone, or of the keys in Redis [default: one that differs wherever the
    /// limits do]
    #[arg(long, value_parser = name)]
    name: Option<String>,
    /// Leave out limit_req_status, real_ip_header and Retry-After, for a block of nginx that has
    /// them already
    #[arg(long)]
    no_status: bool,
    /// Have the server note what it would refuse, and serve it
    #[arg(long)]
    dry_run: bool,
    /// The header that carries a field of the policy, such as plan=X-Plan
    #[arg(long = "field", value_name = "FIELD=HEADER")]
    carriers: Vec<Carrier>,
    /// Where HAProxy listens [default: 127.0.0.1:8080]
    #[arg(long, value_name = "HOST:PORT", value_parser = address)]
    listen: Option<String>,
    /// Where HAProxy or Traefik sends the requests that it accepts [default: 127.0.0.1:8000]
    #[arg(long, value_name = "HOST:PORT", value_parser = address)]
    upstream: Option<String>,
    /// The Traefik service of your own that gets the requests, such as app@docker
    #[arg(long, value_name = "NAME", value_parser = traefik_name, conflicts_with = "upstream")]
    service: Option<String>,
    /// A Traefik middleware of your own that they must pass too. Repeat it for more
    #[arg(long = "middleware", value_name = "NAME", value_parser = traefik_name)]
    middlewares: Vec<String>,
    /// Run HAProxy on one thread, on which its limits are exact
    #[arg(long)]
    one_thread: bool,
    /// For Redis, write the Python program that calls the script to this file
    #[arg(long, value_name = "FILE")]
    caller: Option<PathBuf>,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    fleet: FleetArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    input: InputArgs,
}

fn name(text: &str) -> Result<String> {
    let is_plain = text
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_plain && text.len() <= 32 && text.starts_with(|first: char| first.is_ascii_alphabetic()) {
        Ok(text.into())
    } else {
        Err(bad_input!(
            "write up to 32 letters, digits and underscores, with a letter first"
        ))
    }
}

fn traefik_name(text: &str) -> Result<String> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.@".contains(&byte);
    if text.is_empty() || !text.bytes().all(is_plain) {
        return Err(bad_input!(
            "write a name and its provider, such as app@docker"
        ));
    }
    Ok(text.into())
}

fn address(text: &str) -> Result<String> {
    let is_plain = |host: &str| {
        host.bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]*".contains(&byte))
    };
    match text.rsplit_once(':') {
        Some((host, port)) if is_plain(host) && port.parse::<u16>().is_ok() => Ok(text.into()),
        _ => Err(bad_input!(
            "write a host and a port, such as 127.0.0.1:8000"
        )),
    }
}

impl Export {
    pub fn run(mut self, console: &Console) -> Result<()> {
        self.check_flags()?;
        if !self.platform.has(Feature::SharedCounts) {
            self.fleet = self.fleet.counting_alone();
        }
        let (question, mut scenario, leaves_fleet_out) = self.question()?;
        let own_files = question
            .deployment
            .iter()
            .flat_map(|deployment| deployment.files());
        let files = [question.variant.policy.files(), &Vec::from_iter(own_files)].concat();
        let output = match &scenario {
            Some(scenario) => self.output.prepare(scenario, &self.input.inputs)?,
            None => self.output.without_folder(),
        };
        let output = output.guarding(&files);
        let caller_file = self
            .caller
            .as_ref()
            .map(|path| output.named_file(path))
            .transpose()?;

        // The configuration that wrote the log says how to read it.
        let source = question.source.as_ref().map(|source| &source.policy);
        let load =
            |scenario: &mut Scenario, beside| self.load(&question, scenario, beside, console);
        let mut loaded = scenario
            .as_mut()
            .map(|scenario| load(scenario, source))
            .transpose()?;
        if let Some(loaded) = &loaded {
            say_how_it_was_read(loaded, console);
        }
        let fields = self.fields(&question, scenario.as_ref().zip(loaded.as_ref()))?;
        let export = question.export(&fields, loaded.as_ref().map(|loaded| &loaded.workload))?;
        // The patch rests on the log, so the log is read again to check the patch.
        if let Some((scenario, patched)) = scenario.as_mut().zip(export.written.patched.as_ref()) {
            drop(loaded);
            loaded = Some(load(scenario, Some(&patched.policy))?);
        }
        let mut predicted = None;
        if let Some((scenario, loaded)) = scenario.as_ref().zip(loaded.as_ref()) {
            let prediction =
                Prediction::of(&question, &export, scenario, &loaded.workload, console)?;
            predicted = Some((scenario, loaded, prediction));
        }
        if let Some((mut file, caller)) = caller_file.zip(export.written.caller.as_ref()) {
            file.write_all(caller.as_bytes())
                .map_err(|cause| Error::writing(file.name(), cause))?;
            file.keep()?;
        }
        let (mut report, text) = views::export(&question, &export, predicted);
        if leaves_fleet_out {
            report.warnings.push(FLEET_LEFT_OUT.into());
        }
        export
            .written
            .roundings
            .iter()
            .for_each(|rounding| console.warn(rounding));
        export
            .written
            .steps
            .iter()
            .for_each(|step| console.note(step));
        output.deliver_text(&text, &report, console)
    }

    /// Also returns the traffic's scenario, and whether its fleet is left out.
    fn question(&self) -> Result<(Question, Option<Scenario>, bool)> {
        let mut overrides = self.fleet.added_to(self.policy.overrides());
        let mut deployment = None;
        if let Some(path) = &self.into {
            deployment = Some(read_deployment(
                path,
                &std::mem::take(&mut overrides.configuration),
            )?);
        }
        let (mut variant, scenario) = policy_from(&self.policy, overrides, &self.input)?;
        let leaves_fleet_out = keep_fleet_if_asked(&mut variant, &self.fleet);
        let algorithm = match variant.algorithms[..] {
            [only] => Some(only),
            _ if self.policy.algorithms.algorithms.is_empty() => None,
            _ => return Err(bad_input!("export takes one --algorithm")),
        };
        let question = Question {
            source: translate(&mut variant.policy, self.platform)?,
            deployment,
            choices: Choices {
                name: self.name.clone(),
                is_dry_run: self.dry_run,
                omits_status: self.no_status,
                wants_a_caller: self.caller.is_some() || !self.carriers.is_empty(),
                has_one_thread: self.one_thread,
                listen: self.listen.clone(),
                upstream: self.upstream.clone(),
                service: self.service.clone(),
                middlewares: self.middlewares.clone(),
            },
            ..Question::plain(self.platform, variant, algorithm)
        };
        question.check()?;
        Ok((question, scenario, leaves_fleet_out))
    }

    /// Reads the traffic for the policy, and for a configuration that is replayed `beside` it.
    fn load(
        &self,
        question: &Question,
        scenario: &mut Scenario,
        beside: Option<&Policy>,
        console: &Console,
    ) -> Result<Loaded> {
        let with_policy = |policy: &Policy| Variant {
            policy: policy.clone(),
            ..question.variant.clone()
        };
        scenario.variants = [&question.variant.policy]
            .into_iter()
            .chain(beside)
            .map(with_policy)
            .collect();
        let mut wants = scenario.wants()?;
        if !self.platform.has(Feature::Caller) {
            see_as_received(&mut wants);
        }
        if let (Some(deployment), None) = (&question.deployment, beside) {
            wants.add_router(&deployment.watcher(), &Place::default())?;
        }
        let budget = budget_for(scenario.variants.iter(), self.input.max_memory);
        load_wanting(scenario, wants, budget, console).map_err(|error| as_written(scenario, error))
    }

    fn fields(&self, question: &Question, traffic: Option<(&Scenario, &Loaded)>) -> Result<Fields> {
        let mut fields = Fields {
            carriers: self.carriers.clone(),
            key_variables: self.zone_key.clone(),
            ..fields_of(traffic, &self.input.reading())?
        };
        let mut rules = question.variant.policy.rules().iter();
        let is_for_each_client =
            !fields.has_no_keys && rules.any(|rule| !rule.scope().mixes_clients());
        if fields.key_variables.is_some() && !is_for_each_client {
            return Err(bad_input!(
                "--zone-key is for a limit on each client: drop it"
            ));
        }
        if question
            .deployment
            .as_ref()
            .is_some_and(|files| files.looks_past_proxies())
        {
            fields.sign_of_a_proxy = None;
        }
        let routing = question
            .source
            .as_ref()
            .and_then(|source| source.policy.routing());
        if routing.is_some_and(|routing| routing.router.replaces_addresses()) {
            fields.sign_of_a_proxy = Some("the configuration has set_real_ip_from".into());
        }
        Ok(fields)
    }

    fn check_flags(&self) -> Result<()> {
        if self.into.is_some()
            && self
                .input
                .inputs
                .iter()
                .any(|input| input.as_os_str() == "-")
        {
            return Err(bad_input!(
                "--into reads the log twice, so it cannot take standard input: name a file"
            ));
        }
        let flags = [
            ("--into", self.into.is_some(), Feature::Patches),
            ("--zone-key", self.zone_key.is_some(), Feature::KeyVariables),
            ("--listen", self.listen.is_some(), Feature::Listener),
            ("--upstream", self.upstream.is_some(), Feature::Upstream),
            ("--service", self.service.is_some(), Feature::Routers),
            (
                "--middleware",
                !self.middlewares.is_empty(),
                Feature::Routers,
            ),
            ("--one-thread", self.one_thread, Feature::Threads),
            ("--caller", self.caller.is_some(), Feature::Caller),
        ];
        for (flag, is_given, feature) in flags {
            if is_given && !self.platform.has(feature) {
                return Err(bad_input!(
                    "a policy for {} cannot take {flag}: drop it",
                    self.platform.product()
                ));
            }
        }
        Ok(())
    }
}
