//! Refuses flags that would do nothing in the way that a command is being used.
//!
//! clap's `requires` cannot do this. It is waived when the required flag conflicts with one that is
//! given, which is just the case when a flag of one mode is given in another.

use clap::parser::ValueSource;
use clap::{Arg, Args, Command, CommandFactory};

use super::Cli;
use crate::model::{Result, bad_input};

/// Fails if any of these flags was typed. They are named without their dashes, and `why` is the
/// rest of a sentence that starts with the flag.
pub fn refuse(flags: &[&str], why: &str) -> Result<()> {
    let mut program = Cli::command();
    let matches = program.get_matches_mut();
    let (name, given) = matches.subcommand().expect("a command is running");
    let command = program.find_subcommand(name).expect("clap has found it");
    let is_typed =
        |flag: &&Arg| given.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine);
    let mut typed = command
        .get_arguments()
        .filter(is_typed)
        .filter_map(Arg::get_long);
    match typed.find(|flag| flags.contains(flag)) {
        Some(flag) => Err(bad_input!("--{flag} {why}")),
        None => Ok(()),
    }
}

/// The same, for every flag of a group.
pub fn refuse_all_of<Group: Args>(why: &str) -> Result<()> {
    let group = Group::augment_args(Command::new("group"));
    let flags: Vec<&str> = group.get_arguments().filter_map(Arg::get_long).collect();
    refuse(&flags, why)
}
