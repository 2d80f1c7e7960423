//! Keeps the values of Secrets out of what the runner prints and reports.

/// Shorter values, such as `1` or `true`, are too common in other text to be masked.
const SHORTEST_SECRET: usize = 5;

pub struct Mask(Vec<String>);

impl Mask {
    pub fn new(secrets: &[String]) -> Self {
        // Output is masked line by line, and the CLI prints a string with its quotes escaped.
        let lines = secrets.iter().flat_map(|secret| secret.lines().chain(inner_strings(secret))).map(str::trim);
        let lines = lines.filter(|line| line.len() >= SHORTEST_SECRET).map(|line| line.replace(is_space, ""));
        Self(lines.flat_map(|line| [line.replace('\\', r"\\").replace('"', "\\\""), line]).collect())
    }

    pub fn apply(&self, text: &str) -> String {
        if self.0.is_empty() {
            return text.to_owned();
        }
        // Spaces don't count, since the CLI turns some into line breaks.
        let squeezed = text.replace(is_space, "");
        let offsets: Vec<usize> = (0..text.len()).filter(|at| !text.as_bytes()[*at].is_ascii_whitespace()).collect();
        // Found in the original text, so that one secret's mask can't leave part of another showing.
        let mut hidden: Vec<_> = (self.0.iter())
            .flat_map(|secret| squeezed.match_indices(secret.as_str()))
            .map(|(start, secret)| (offsets[start], offsets[start + secret.len() - 1] + 1))
            .collect();
        hidden.sort_unstable();
        let (mut masked, mut done) = (String::new(), 0);
        for (start, end) in hidden {
            if start >= done {
                masked += &text[done..start];
                masked += "***";
            }
            done = done.max(end);
        }
        masked + &text[done..]
    }
}

/// The strings in a list or map, which the CLI prints one by one. Its keys are not secret.
fn inner_strings(text: &str) -> Vec<&str> {
    let (mut strings, mut rest) = (Vec::new(), if text.trim_start().starts_with(['[', '{']) { text } else { "" });
    while let Some((_, inside)) = rest.split_once('"') {
        let mut is_escaped = false;
        let is_end = |c: char| {
            !std::mem::replace(&mut is_escaped, false) && {
                is_escaped = c == '\\';
                c == '"'
            }
        };
        let Some((string, after)) = inside.split_once(is_end) else { break };
        // A string of several lines is printed as such.
        strings.extend(string.split("\\n").filter(|_| !after.trim_start().starts_with([':', '='])));
        rest = after;
    }
    strings
}

fn is_space(character: char) -> bool {
    character.is_ascii_whitespace()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(secrets: &[&str], text: &str) -> String {
        Mask::new(&secrets.iter().map(|secret| secret.to_string()).collect::<Vec<_>>()).apply(text)
    }

    #[test]
    fn hides_each_form_of_a_secret() {
        assert_eq!(masked(&["hunter2\n"], "a hunter2, b hunter2"), "a ***, b ***");
        assert_eq!(masked(&["line one\r\nline two"], "  line two"), "  ***");
        assert_eq!(masked(&[r#"pa"ss\word"#], r#"x = "pa\"ss\\word""#), r#"x = "***""#);
    }

    #[test]
    fn hides_a_secret_that_was_wrapped() {
        assert_eq!(masked(&["çorrect horse batterý"], "é: çorrect horse\n  batterý is bad"), "é: *** is bad");
    }

    #[test]
    fn hides_the_values_in_a_list_or_map_and_not_its_keys() {
        let secrets = [r#"{"password": "hun\"ter2", "hosts": ["first\nsecond"]}"#, r#"{ "token" = "abcdef" }"#];
        assert_eq!(masked(&secrets, r#"password "hun\"ter2" second token abcdef"#), r#"password "***" *** token ***"#);
    }

    #[test]
    fn overlapping_secrets_leave_nothing() {
        assert_eq!(masked(&["abcdef", "defghi"], "<abcdefghi>"), "<***>");
    }

    #[test]
    fn leaves_very_short_values() {
        assert_eq!(masked(&["1", "true"], "1 to add, true"), "1 to add, true");
    }
}
