//! `ratesim export`, for a whole policy.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;

use super::{Export, selection_of};
use crate::algorithm::Algorithm;
use crate::cli::console::Console;
use crate::cli::input::load_wanting;
use crate::fleet::Sharing;
use crate::model::{Error, Result, bad_input};
use crate::report::views;
use crate::rules::Rulebook;
use crate::run::{Loaded, budget_for};
use crate::scenario::{Scenario, Variant};
use crate::study::export::policy::{self, Carrier, Fields, OddHosts, PolicyOrder, Sample};
use crate::study::export::{Platform, predict_variants};
use crate::trace::read::Selection;

#[derive(Args)]
pub struct PolicyExportArgs {
    /// The header that carries a field of the policy, such as plan=X-Plan
    #[arg(
        long = "field",
        value_name = "FIELD=HEADER",
        conflicts_with = "zone_key"
    )]
    carriers: Vec<Carrier>,
    /// Where HAProxy listens [default: 127.0.0.1:8080]
    #[arg(long, value_name = "HOST:PORT", value_parser = address)]
    listen: Option<String>,
    /// Where HAProxy or Traefik sends the requests that it accepts [default: 127.0.0.1:8000]
    #[arg(long, value_name = "HOST:PORT", value_parser = address)]
    upstream: Option<String>,
    /// For Redis, write the Python program that calls the script to this file
    #[arg(long, value_name = "FILE")]
    caller: Option<PathBuf>,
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

impl PolicyExportArgs {
    pub fn is_given(&self) -> bool {
        !self.carriers.is_empty()
            || self.listen.is_some()
            || self.upstream.is_some()
            || self.caller.is_some()
    }
}

impl Export {
    pub(super) fn export_policy(
        &self,
        variant: Variant,
        scenario: Option<Scenario>,
        named: Option<Algorithm>,
        console: &Console,
    ) -> Result<()> {
        self.check_flags(&variant)?;
        let (platform, flags) = (self.platform, &self.of_a_policy);
        let written = policy::pinned(&variant.book, platform, named)?;
        // What the server cannot express is found before any traffic is read.
        policy::as_counted(&written, platform, false)?;
        let output = match &scenario {
            Some(scenario) => self.output.prepare(scenario, &self.input.inputs)?,
            None => self.output.without_folder().guarding(variant.book.files()),
        };
        let caller_file = flags
            .caller
            .as_ref()
            .map(|path| output.named_file(path))
            .transpose()?;
        let budget =
            budget_for([&variant].into_iter(), self.input.max_memory).whole_for("export", 0);
        let (mut loaded, mut about_hosts) = (None, None);
        if let Some(scenario) = &scenario {
            let mut wants = scenario.wants()?;
            let odd_hosts = OddHosts::add_to(&mut wants)?;
            let read = loaded.insert(load_wanting(scenario, wants, budget, console)?);
            about_hosts = odd_hosts
                .warning(&read.workload)?
                .filter(|_| platform != Platform::Redis);
        }
        let has_costs = loaded
            .as_ref()
            .is_some_and(|loaded| loaded.workload.facts.weighted);
        let counted = policy::as_counted(&written, platform, has_costs)?;
        let order = PolicyOrder {
            platform,
            book: &written,
            name: self.name.clone().unwrap_or("ratesim".into()),
            fields: self.fields(scenario.as_ref(), loaded.as_ref())?,
            is_dry_run: self.dry_run,
            sets_status: !self.no_status,
            listen: flags.listen.clone().unwrap_or("127.0.0.1:8080".into()),
            upstream: flags.upstream.clone().unwrap_or("127.0.0.1:8000".into()),
        };

        let named = |name: String, book: &Rulebook| Variant {
            name: Some(name),
            fleet: variant.fleet.clone(),
            ..Variant::of(book.clone(), &[Algorithm::TokenBucket])
        };
        let mut variants = vec![named("as written".into(), &written)];
        if counted != written {
            variants.insert(
                0,
                named(format!("as {} counts it", platform.product()), &counted),
            );
        }
        let traffic = scenario.as_ref().zip(loaded.as_ref());
        let prediction = traffic.map(|(scenario, loaded)| {
            predict_variants(
                &loaded.workload,
                &variants,
                scenario.shortest_window(),
                scenario.seed,
                true,
                console,
            )
        });
        let prediction = prediction.transpose()?;
        let sample = loaded
            .as_ref()
            .zip(prediction.as_ref())
            .map(|(loaded, prediction)| Sample {
                workload: &loaded.workload,
                fullest_at: prediction.series[0].memory.unwrap_or_default().at,
            });
        let mut exported = policy::export(&order, &counted, sample)?;
        exported.notes.splice(..0, about_hosts);
        if let Some((mut file, caller)) = caller_file.zip(exported.caller.as_ref()) {
            file.write_all(caller.as_bytes())
                .map_err(|cause| Error::writing(file.name(), cause))?;
            file.keep()?;
        }
        let traffic = traffic
            .zip(prediction.as_ref())
            .map(|((scenario, loaded), prediction)| (scenario, loaded, prediction));
        let (report, text) = views::export_policy(&order, &exported, traffic);
        output.deliver_text(&text, &report, console)
    }

    fn check_flags(&self, variant: &Variant) -> Result<()> {
        let (platform, flags) = (self.platform, &self.of_a_policy);
        let store = variant
            .fleet
            .as_ref()
            .map_or(Sharing::Local, |fleet| fleet.store);
        let is_for_redis = platform == Platform::Redis;
        let misplaced = [
            (
                self.zone_key.is_some(),
                "--zone-key",
                "name the header with --field key=HEADER",
            ),
            (
                flags.listen.is_some() && platform != Platform::Haproxy,
                "--listen",
                "drop it",
            ),
            (
                flags.upstream.is_some() && (is_for_redis || platform == Platform::Nginx),
                "--upstream",
                "drop it",
            ),
            (
                flags.caller.is_some() && !is_for_redis,
                "--caller",
                "drop it",
            ),
            (
                store != Sharing::Local && !(is_for_redis && store == Sharing::Shared),
                "that --store",
                "give --store local",
            ),
        ];
        match misplaced.into_iter().find(|(is_given, ..)| *is_given) {
            Some((_, flag, advice)) => Err(bad_input!(
                "a policy for {} cannot take {flag}: {advice}",
                platform.product()
            )),
            None => Ok(()),
        }
    }

    fn fields(&self, scenario: Option<&Scenario>, loaded: Option<&Loaded>) -> Result<Fields> {
        let flags = self.input.reading();
        let first_file = scenario.and_then(|scenario| scenario.recordings().next());
        let reading = first_file.map_or(&flags, |(_, options)| options);
        Ok(Fields {
            selection: loaded.map_or_else(|| Ok(Selection::of_options(reading)), selection_of)?,
            has_no_keys: reading.no_key,
            carriers: self.of_a_policy.carriers.clone(),
            lookups: reading
                .lookup
                .0
                .iter()
                .map(|file| file.table())
                .collect::<Result<_>>()?,
            hop: reading.forwarded,
        })
    }
}
