//! The list of commands in `furrow --help`, by what a person wants to do. clap has only one flat list.

use std::fmt::Write as _;

use clap::Command;

const GROUPS: [(&str, &str); 5] = [
    ("Look", "get describe tree drift history logs ui"),
    ("Review and approve", "plan approve replace import"),
    ("Steer", "reconcile replan cancel suspend resume freeze thaw create delete sync"),
    ("Mend", "state force-unlock break-glass backup restore"),
    ("Set up", "dev check migrate crds controller completion"),
];
/// For a command that no group names.
const REST: &str = "Other";

pub fn grouped(command: Command) -> Command {
    let (header, literal) = (*command.get_styles().get_header(), *command.get_styles().get_literal());
    let shown: Vec<_> = command.get_subcommands().filter(|it| !it.is_hide_set()).collect();
    let width = shown.iter().map(|it| it.get_name().len()).max().unwrap_or_default();
    let mut placed: Vec<_> = shown.into_iter().map(|it| (place(it.get_name()), it)).collect();
    placed.sort_by_key(|(place, _)| *place);
    let mut list = String::new();
    for group in placed.chunk_by(|a, b| a.0.0 == b.0.0) {
        let title = GROUPS.get(group[0].0.0).map_or(REST, |(title, _)| title);
        let _ = writeln!(list, "\n{header}{title}:{header:#}");
        for (_, it) in group {
            let about = it.get_about().map(ToString::to_string).unwrap_or_default();
            let _ = writeln!(list, "  {literal}{:width$}{literal:#}  {about}", it.get_name());
        }
    }
    command.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n{list}\n{header}Options:{header:#}\n{{options}}\n\n\
         Commands take kubectl's -n, --context and --kubeconfig, and each has its own --help."
    ))
}

/// Its group, and its place in that.
fn place(name: &str) -> (usize, usize) {
    let within =
        |(group, (_, names)): (usize, &(&str, &str))| Some((group, names.split(' ').position(|it| it == name)?));
    GROUPS.iter().enumerate().find_map(within).unwrap_or((GROUPS.len(), 0))
}
