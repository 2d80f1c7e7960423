//! Keeps the values of Secrets out of what the runner prints and reports.

mod reading;
mod sensitive;

use std::collections::BTreeSet;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};

use self::reading::Reading;

/// Shorter values, such as `1` or `true`, are too common in other text to be masked.
const SHORTEST_SECRET: usize = 5;
/// Where `openssl` and `base64` break their lines.
const BASE64_WIDTHS: [usize; 2] = [64, 76];
/// Each form is looked for in each line, so a large file is masked only as it is.
const LONGEST_ENCODED: usize = 16 << 10;

/// The forms that are hidden, without their spaces: the CLI turns some of those into line breaks.
pub struct Mask(BTreeSet<String>);

impl Mask {
    pub fn new(secrets: &[String]) -> Self {
        let mut mask = Self(BTreeSet::new());
        secrets.iter().for_each(|secret| mask.add(secret));
        mask
    }

    /// Adds what the module in `folder`, with its variables written, and its `state` mark as sensitive.
    pub fn add_sensitive(&mut self, folder: &Path, state: &[u8]) {
        sensitive::in_variables(folder).iter().chain(&sensitive::in_state(state)).for_each(|value| self.add(value));
    }

    fn add(&mut self, secret: &str) {
        let inner = inner_strings(secret);
        let unescaped: Vec<String> = inner.iter().map(|it| Reading::of(it).unescaped().text).collect();
        // Output is masked line by line.
        let lines = secret.lines().chain(inner.iter().copied()).chain(unescaped.iter().map(String::as_str));
        for line in lines.map(str::trim).filter(|line| line.len() >= SHORTEST_SECRET) {
            // As HCL writes it, and as a URL's query does.
            self.insert([line.to_owned(), line.replace("${", "$${").replace("%{", "%%{"), line.replace(' ', "+")]);
        }
        if secret.len() <= LONGEST_ENCODED {
            let values = [secret, secret.trim()].into_iter().chain(inner);
            values
                .filter(|value| value.trim().len() >= SHORTEST_SECRET)
                .for_each(|value| self.insert(in_base64(value)));
        }
    }

    fn insert(&mut self, forms: impl IntoIterator<Item = String>) {
        self.0.extend(forms.into_iter().map(|form| form.replace(is_space, "")).filter(|form| !form.is_empty()));
    }

    pub fn apply(&self, text: &str) -> String {
        if self.0.is_empty() {
            return text.to_owned();
        }
        // Found in the original text, so that one secret's mask can't leave part of another showing.
        let readings = Reading::all(text);
        let mut hidden: Vec<_> = readings.iter().flat_map(|it| self.0.iter().flat_map(|form| it.find(form))).collect();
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

/// Alone, in lines, and inside a longer text such as `user:password`, in both alphabets.
fn in_base64(value: &str) -> Vec<String> {
    let alone = BASE64_STANDARD.encode(value);
    let lines = BASE64_WIDTHS.into_iter().flat_map(|width| alone.as_bytes().chunks(width));
    let mut forms: Vec<String> = lines.map(|line| String::from_utf8_lossy(line).into_owned()).collect();
    for before in 0..3 {
        // Only the characters that the neighbouring bytes have no part in.
        let shifted = BASE64_STANDARD.encode(" ".repeat(before) + value);
        forms.push(shifted[(before * 4).div_ceil(3)..(before + value.len()) * 4 / 3].to_owned());
    }
    forms.push(alone);
    forms.retain(|form| form.trim_end_matches('=').len() >= SHORTEST_SECRET);
    forms.into_iter().flat_map(|form| [form.replace('+', "-").replace('/', "_"), form]).collect()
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
    fn hides_a_secret_however_it_is_escaped() {
        for form in [
            r"a\u003cb\u0026 é/${😀}",
            r"a<b& \u00E9\/${\ud83d\ude00}",
            r"a\\u003cb\\u0026 é/$${\U0001f600}",
            "a%3Cb%26+%C3%A9%2F%24%7B%F0%9F%98%80%7D",
            "a%3cb&%20%c3%a9/${😀}",
            "a%3Cb\\u0026%20%C3\n  %A9/${😀}",
        ] {
            assert_eq!(masked(&["a<b& é/${😀}"], &format!("100% \\q [{form}] %ff \\u12")), "100% \\q [***] %ff \\u12");
        }
        assert_eq!(masked(&[r#"{"password": "this\u0026that"}"#], "this&that"), "***");
    }

    #[test]
    fn hides_a_secret_in_base64_wherever_it_begins() {
        let secret = "hunter2???>>>";
        assert_eq!(masked(&[secret], &BASE64_STANDARD.encode(secret)), "***");
        assert_eq!(masked(&[secret], &BASE64_STANDARD.encode(secret).replace('/', "_").replace('+', "-")), "***");
        for (user, left) in [("me:", "bWU6***go="), ("you:", "eW91Om***4K"), ("them:", "dGhlbTp***Cg==")] {
            assert_eq!(masked(&[secret], &BASE64_STANDARD.encode(format!("{user}{secret}\n"))), left);
        }
        let long: String = ('a'..='z').cycle().take(200).collect();
        assert_eq!(masked(&[&long], &BASE64_STANDARD.encode(&long)[76..152]), "***");
    }

    proptest::proptest! {
        #[test]
        fn any_text_is_masked_without_a_panic(around in r"([\\%uU0-9a-fé ]|\\ud83d|%C3){0,24}") {
            let text = masked(&["hunter2", "ééééé"], &format!("{around}<hunter2>{around}"));
            assert!(text.contains("<***>"), "{text}");
        }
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
