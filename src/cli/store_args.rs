//! The flags that choose a real store. They follow from the list of stores.

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};

use crate::backend::{Backend, STORES, Servers, StoreKind};
use crate::model::{Result, bad_input};
use crate::run::{StoreChoice, StoreUse};

const AUTO: &str = "auto";
const DEFAULT_SHARDS: u8 = 3;

fn backend_words() -> Vec<&'static str> {
    let real = STORES
        .iter()
        .flat_map(|kind| kind.backends())
        .map(|backend| backend.0);
    [AUTO, Backend::MEMORY.0].into_iter().chain(real).collect()
}

/// The flag for a user's own server, without its dashes, such as `redis-url`.
fn url_flag(kind: &StoreKind) -> String {
    format!("{}-url", kind.one_server)
}

pub fn is_url_flag(name: &str) -> bool {
    STORES.iter().any(|kind| url_flag(kind) == name)
}

fn url_variable(kind: &StoreKind) -> String {
    format!("RATESIM_{}_URL", kind.one_server.0.to_uppercase())
}

/// A flag for each store, of which at most one is given. The URL stays text here, since clap would
/// echo a malformed one, password and all.
struct UrlArgs(Option<(&'static StoreKind, String)>);

impl Args for UrlArgs {
    fn augment_args(command: Command) -> Command {
        command.args(STORES.iter().map(|kind| {
            let backends: Vec<&str> = kind.backends().map(|backend| backend.0).collect();
            let help = format!(
                "Your own server instead of a private one: {}. With --backend {}, {} does the \
                 same",
                kind.url_forms,
                backends.join(" or "),
                url_variable(kind)
            );
            Arg::new(url_flag(kind))
                .long(url_flag(kind))
                .value_name("URL")
                .group("url")
                .help(help)
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for UrlArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |&kind| Some((kind, matches.get_one::<String>(&url_flag(kind))?.clone()));
        Ok(Self(STORES.iter().find_map(given)))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|updated| *self = updated)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Real stores")]
pub struct StoreArgs {
    /// auto adds a private Redis if one is installed and the trace is small [default: auto]
    #[arg(long, value_parser = PossibleValuesParser::new(backend_words()))]
    pub backend: Option<String>,
    #[command(flatten)]
    url: UrlArgs,
    /// Masters in a private cluster [default: 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=16))]
    shards: Option<u8>,
}

impl StoreArgs {
    pub fn choice(&self) -> Result<StoreChoice> {
        let word = self.backend.as_deref().unwrap_or(AUTO);
        let is_named = |backend: Backend| backend.0 == word;
        let named = STORES
            .iter()
            .copied()
            .find(|kind| kind.backends().any(is_named));
        let (kind, usage) = match (named, &self.url.0) {
            (Some(kind), None) => (kind, StoreUse::Required),
            (None, None) if word == AUTO => (STORES[0], StoreUse::IfConvenient),
            (None, None) => (STORES[0], StoreUse::Never),
            (_, Some((kind, _))) if word == AUTO || kind.backends().any(is_named) => {
                (*kind, StoreUse::Required)
            }
            (_, Some((kind, _))) => {
                return Err(bad_input!(
                    "--{} cannot go with --backend {word}",
                    url_flag(kind)
                ));
            }
        };
        let from_flag = self.url.0.as_ref().map(|(_, url)| url.clone());
        let from_environment = std::env::var(url_variable(kind))
            .ok()
            .filter(|url| !url.is_empty() && usage == StoreUse::Required);
        let url = from_flag.or(from_environment);
        url.as_deref().map(kind.check_url).transpose()?;
        let is_cluster = kind.cluster.is_some_and(is_named);
        if self.shards.is_some() && (!is_cluster || url.is_some()) {
            return Err(bad_input!(
                "--shards sizes a private cluster: give --backend redis-cluster, and no URL"
            ));
        }
        let cluster_size = is_cluster.then(|| self.shards.unwrap_or(DEFAULT_SHARDS).into());
        Ok(StoreChoice {
            kind,
            usage,
            servers: Servers { url, cluster_size },
        })
    }
}
