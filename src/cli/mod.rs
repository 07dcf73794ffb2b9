//! The command line. Nothing else knows of clap, progress bars or exit codes.

mod args;
mod attack;
mod console;
mod explain;
mod export;
mod help;
mod init;
mod input;
mod inspect;
mod live;
mod one_limiter;
mod output;
mod play;
mod read_flags;
mod run;
mod scenarios;
mod script;
mod signals;
mod size;
mod spelling;
mod store_args;
mod suggest;
mod sweep;
mod tune;
mod unused_flags;
mod verify;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::console::Console;
use self::help::with_grouped_help;
use crate::model::{ErrorKind, Result, bad_input};
use crate::run::Judgement;
use crate::system::interrupt;

const INTERRUPTED: u8 = 130;

/// Compare rate-limiting algorithms on synthetic or recorded traffic, in memory and on real Redis
#[derive(Parser)]
#[command(
    name = "ratesim",
    version,
    max_term_width = 110,
    after_help = "Examples:
  ratesim run boundary                                    see twice a limit get through
  ratesim play --open                                     try the algorithms by hand
  ratesim run access.log* --limit 100/1m                  what a limit would have done
  ratesim suggest access.log* > policy.toml               find a whole policy
  ratesim tune access.log* --window 1m --max-rejected 1%  find one limit

Exit status: 0 done, 1 the run failed or a check could not be judged, 2 bad input or usage,
3 an expectation or a check was missed."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Threads to use [default: one for each core]. Results do not depend on it
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024), help_heading = "Resources")]
    threads: Option<u16>,
}

#[derive(Subcommand)]
enum Command {
    Run(run::RunCommand),
    List(scenarios::List),
    Play(play::Play),
    Init(init::Init),
    Generate(scenarios::Generate),
    Explain(explain::Explain),
    Inspect(inspect::Inspect),
    Suggest(suggest::Suggest),
    Tune(tune::Tune),
    Sweep(sweep::SweepCommand),
    Attack(attack::Attack),
    Size(size::Size),
    Verify(verify::Verify),
    Export(export::Export),
    Script(script::Script),
    Live(live::Live),
    /// Print completions for a shell
    #[command(after_help = "Examples:
  ratesim completions bash > ~/.local/share/bash-completion/completions/ratesim
  ratesim completions fish > ~/.config/fish/completions/ratesim.fish")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// How a command that ran to its end turned out.
#[derive(Clone, Copy)]
enum Ending {
    Done = 0,
    CouldNotJudge = 1,
    ExpectationMissed = 3,
}

impl From<Judgement> for Ending {
    fn from(judgement: Judgement) -> Self {
        match judgement {
            Judgement::Holds => Self::Done,
            Judgement::Open => Self::CouldNotJudge,
            Judgement::Fails => Self::ExpectationMissed,
        }
    }
}

/// The `ratesim` program.
pub fn main() -> ExitCode {
    let cli = Cli::from_arg_matches(&with_grouped_help(Cli::command()).get_matches())
        .unwrap_or_else(|error| error.exit());
    let console = Console::new();
    let ending = prepare(cli.threads).and_then(|()| cli.command.run(&console));
    console.clear();
    match ending {
        Ok(ending) => ExitCode::from(ending as u8),
        Err(error) if error.kind() == ErrorKind::ClosedPipe => ExitCode::SUCCESS,
        Err(error) => {
            console.error(&error.to_string());
            ExitCode::from(match error.kind() {
                _ if interrupt::check().is_err() => INTERRUPTED,
                ErrorKind::BadInput => 2,
                _ => 1,
            })
        }
    }
}

fn prepare(threads: Option<u16>) -> Result<()> {
    signals::listen(INTERRUPTED)?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.map_or(0, usize::from));
    pool.build_global()
        .map_err(|cause| bad_input!("cannot start the threads: {cause}. Give fewer --threads"))
}

impl Command {
    fn run(self, console: &Console) -> Result<Ending> {
        match self {
            Self::Run(command) => return command.run(console),
            Self::Verify(command) => return command.run(console),
            Self::List(command) => command.run(console),
            Self::Play(command) => command.run(console),
            Self::Init(command) => command.run(console),
            Self::Generate(command) => command.run(console),
            Self::Explain(command) => command
                .run(console)
                .map_err(|error| error.spelled(spelling::under_explain)),
            Self::Inspect(command) => command.run(console),
            Self::Suggest(command) => command.run(console),
            Self::Tune(command) => command.run(console),
            Self::Sweep(command) => command.run(console),
            Self::Attack(command) => command.run(console),
            Self::Size(command) => command.run(console),
            Self::Export(command) => command.run(console),
            Self::Live(command) => command.run(console),
            Self::Script(command) => command.run(console),
            Self::Completions { shell } => {
                let mut text = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "ratesim", &mut text);
                console.print(|out| out.write_all(&text))
            }
        }
        .map(|()| Ending::Done)
    }
}
