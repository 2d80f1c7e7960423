//! The commands that advice gives. Pasted as they are, they must reach the cluster that the advice is about.

use std::sync::OnceLock;

/// The program's name and the flags that chose the cluster. A process has one of each.
static TYPED: OnceLock<(String, String)> = OnceLock::new();

/// Has every later command repeat how this one was called.
pub fn repeat_in_commands<'a>(program: &str, flags: impl IntoIterator<Item = (&'a str, String)>) {
    let flags = flags.into_iter().map(|(flag, value)| format!(" {flag} {}", shell_word(&value))).collect();
    let _ = TYPED.set((program.to_owned(), flags));
}

pub fn command_line(words: &str) -> String {
    let (program, flags) = TYPED.get().map_or(("furrow", ""), |(program, flags)| (program, flags));
    format!("{program} {words}{flags}")
}

/// Quoted, if a shell would make something else of it.
pub fn shell_word(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|it| it.is_alphanumeric() || "-_./:@=+,".contains(it));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use super::shell_word;

    #[test]
    fn only_what_a_shell_would_change_is_quoted() {
        let words = ["arn:aws:eks:eu-west-1:1:cluster/prod", "", "it's $HOME"].map(shell_word);
        assert_eq!(words, ["arn:aws:eks:eu-west-1:1:cluster/prod", "''", r"'it'\''s $HOME'"]);
    }
}
