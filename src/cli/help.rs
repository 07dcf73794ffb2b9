//! The list of commands in `--help`, grouped by what the user has come to do.

use std::fmt::Write;

use clap::Command;

const GROUPS: [(&str, &[&str]); 4] = [
    (
        "To learn the trade-offs",
        &["list", "run", "play", "explain", "attack", "size", "live"],
    ),
    (
        "To choose a policy",
        &["suggest", "inspect", "tune", "sweep", "export", "script"],
    ),
    ("To verify a limiter", &["verify"]),
    ("For files", &["init", "generate", "completions"]),
];

/// clap has one heading for all commands, so their list is written here.
pub fn with_grouped_help(command: Command) -> Command {
    let styles = command.get_styles();
    let (heading, literal) = (styles.get_header(), styles.get_literal());
    let mut list = String::new();
    for (title, names) in GROUPS {
        let _ = writeln!(list, "{heading}{title}:{heading:#}");
        for name in names {
            let about = command.find_subcommand(name).and_then(Command::get_about);
            let about = about.expect("each name is a command's").to_string();
            let about = textwrap::fill(&about, 85).replace('\n', "\n               ");
            let _ = writeln!(list, "  {literal}{name:<12}{literal:#} {about}");
        }
        list.push('\n');
    }
    let options = format!("{heading}Options:{heading:#}\n{{options}}");
    command.help_template(format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{list}{options}{{after-help}}"
    ))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_command_is_in_one_group() {
        let cli = crate::cli::Cli::command();
        let mut commands: Vec<&str> = cli.get_subcommands().map(|one| one.get_name()).collect();
        let mut grouped: Vec<&str> = super::GROUPS
            .iter()
            .flat_map(|group| group.1)
            .copied()
            .collect();
        commands.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, commands);
    }
}
