//! `ratesim init`.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;

use super::args::word;
use super::console::Console;
use crate::model::text::shell_word;
use crate::model::{Error, Result, bad_input};
use crate::scenario::{BuiltIn, STARTER_POLICY};
use crate::verify::program::Language;

/// Write a commented scenario, policy file or exercise to start from
#[derive(Args)]
#[command(after_help = "Examples:
  ratesim init
  ratesim init --from fail-open outage.toml
  ratesim init --policy
  ratesim init --exercise python")]
pub struct Init {
    /// The file to write, or - for standard output [default: NAME.toml, or scenario.toml]
    file: Option<PathBuf>,
    /// The built-in scenario to copy [default: poisson]
    #[arg(long, value_name = "NAME")]
    from: Option<String>,
    /// Write a policy file of several limits, for `run --policy`, instead of a scenario
    #[arg(long, conflicts_with = "from")]
    policy: bool,
    /// Write a limiter for you to finish and `verify`, instead of a scenario
    #[arg(long, value_name = "LANGUAGE", value_parser = word::<Language>())]
    #[arg(conflicts_with_all = ["from", "policy"])]
    exercise: Option<Language>,
}

/// What `init` is to write.
struct Starter {
    text: &'static str,
    /// What it is, which is also its usual name.
    noun: &'static str,
    extension: &'static str,
    /// The name and the bytes of a trace that it reads.
    trace: Option<(&'static str, &'static [u8])>,
}

impl Init {
    pub fn run(self, console: &Console) -> Result<()> {
        let Starter {
            text,
            noun,
            extension,
            trace,
        } = self.starter()?;
        let usual_name = format!("{}.{extension}", self.from.as_deref().unwrap_or(noun));
        let path = self.file.clone().unwrap_or(usual_name.into());
        if path == Path::new("-") {
            return console.print(|out| out.write_all(text.as_bytes()));
        }
        if path.extension().is_none_or(|end| end != extension) {
            return Err(bad_input!(
                "{0} would not be taken for a {noun}: name it {0}.{extension}",
                path.display()
            ));
        }
        let trace = trace.map(|(name, bytes)| (path.with_file_name(name), bytes));
        let trace =
            trace.filter(|(path, bytes)| !fs::read(path).is_ok_and(|there| there == *bytes));
        let files: Vec<_> = trace
            .into_iter()
            .chain([(path.clone(), text.as_bytes())])
            .collect();
        if let Some((taken, _)) = files.iter().find(|(path, _)| path.exists()) {
            return Err(bad_input!(
                "{} exists already: move it, or name another file or folder",
                taken.display()
            ));
        }
        for (path, bytes) in files {
            File::create_new(&path)
                .and_then(|mut file| file.write_all(bytes))
                .map_err(|cause| Error::writing(path.display(), cause))?;
        }
        console.note(&format!(
            "wrote {}. Edit it, then: {}",
            path.display(),
            self.usage(&shell_word(path.to_string_lossy()))
        ));
        Ok(())
    }

    fn starter(&self) -> Result<Starter> {
        let starter = |text, noun, extension| Starter {
            text,
            noun,
            extension,
            trace: None,
        };
        Ok(if let Some(language) = self.exercise {
            starter(language.starter(), "limiter", language.extension())
        } else if self.policy {
            starter(STARTER_POLICY, "policy", "toml")
        } else {
            let built_in = BuiltIn::named(self.from.as_deref().unwrap_or("poisson"))?;
            Starter {
                trace: built_in.trace,
                ..starter(built_in.text, "scenario", "toml")
            }
        })
    }

    /// The command that uses the file.
    fn usage(&self, file: &str) -> String {
        match self.exercise.map(|language| language.commands(file)) {
            Some((build, run)) => format!(
                "{}ratesim verify --limit 10/1s --command {}",
                build.map(|build| build + " && ").unwrap_or_default(),
                shell_word(run)
            ),
            None if self.policy => format!("ratesim run access.log --policy {file}"),
            None => format!("ratesim run {file}"),
        }
    }
}
