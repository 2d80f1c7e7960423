//! Reads the arguments as a user of kubectl writes them.

use std::env;
use std::ffi::OsString;
use std::path::Path;

/// The flags that may come before the subcommand, and whether each takes a value.
const LEADING_FLAGS: [(Option<&str>, &str, bool); 8] = [
    (Some("-n"), "--namespace", true),
    (Some("-A"), "--all-namespaces", false),
    (Some("-l"), "--selector", true),
    (Some("-o"), "--output", true),
    (None, "--context", true),
    (None, "--kubeconfig", true),
    (None, "--as", true),
    (None, "--as-group", true),
];

/// What the user typed to start this program.
pub fn program_name() -> &'static str {
    let is_plugin = env::args_os().next().is_some_and(|path| Path::new(&path).ends_with("kubectl-furrow"));
    if is_plugin { "kubectl furrow" } else { "furrow" }
}

/// Moves the subcommand ahead of kubectl's flags. They can't be the parser's own global flags, as `-n` differs
/// between commands.
pub fn subcommand_first(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let mut index = 1;
    while let Some(words) = arguments.get(index).and_then(|argument| words_of_flag(argument.to_str()?)) {
        index += words;
    }
    if arguments.get(index).is_some_and(|word| !word.as_encoded_bytes().starts_with(b"-")) {
        arguments[1..=index].rotate_right(1);
    }
    arguments
}

fn words_of_flag(argument: &str) -> Option<usize> {
    LEADING_FLAGS.iter().find_map(|(short, long, takes_value)| {
        if Some(argument) == *short || argument == *long {
            return Some(1 + usize::from(*takes_value));
        }
        let is_joined = argument.strip_prefix(long).is_some_and(|rest| rest.starts_with('='))
            || short.is_some_and(|short| argument.starts_with(short));
        is_joined.then_some(1)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_subcommand_moves_ahead_of_kubectls_flags_alone() {
        for (typed, read) in [
            ("furrow -n get --context=x -A -oyaml get app", "furrow get -n get --context=x -A -oyaml app"),
            ("furrow get -n web", "furrow get -n web"),
            ("furrow -n", "furrow -n"),
            ("furrow -n web --help", "furrow -n web --help"),
            ("furrow --version get", "furrow --version get"),
        ] {
            let arguments = subcommand_first(typed.split(' ').map(OsString::from).collect());
            assert_eq!(arguments, read.split(' ').collect::<Vec<_>>());
        }
    }
}
