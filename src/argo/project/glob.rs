//! Argo CD's glob patterns: `*`, `**`, `?`, `[a-z]`, `[!a]`, `{a,b}` and `\`.

use regex::Regex;

/// `None` if the pattern is malformed. With `stops_at_slash`, only `**` crosses a `/`.
pub fn compile(pattern: &str, stops_at_slash: bool) -> Option<Regex> {
    let any = if stops_at_slash { "[^/]" } else { "." };
    let literal = |letter: char| regex::escape(letter.encode_utf8(&mut [0; 4]));
    let mut expression = String::new();
    let mut open_braces = 0;
    let mut letters = pattern.chars().peekable();
    while let Some(letter) = letters.next() {
        expression += &match letter {
            '*' if letters.next_if_eq(&'*').is_some() => ".*".into(),
            '*' => format!("{any}*"),
            '?' => any.into(),
            '\\' => literal(letters.next()?),
            '{' => {
                open_braces += 1;
                "(?:".into()
            }
            ',' if open_braces > 0 => "|".into(),
            '}' if open_braces > 0 => {
                open_braces -= 1;
                ")".into()
            }
            '[' => {
                let mut class = String::from(if letters.next_if_eq(&'!').is_some() { "[^" } else { "[" });
                loop {
                    match letters.next()? {
                        ']' => break class + "]",
                        '-' => class.push('-'),
                        member => class += &literal(member),
                    }
                }
            }
            _ => literal(letter),
        };
    }
    Regex::new(&format!("(?s)^(?:{expression})$")).ok()
}

/// As in Argo CD, a malformed pattern matches nothing.
pub fn matches(pattern: &str, text: &str) -> bool {
    pattern == "*" || compile(pattern, false).is_some_and(|glob| glob.is_match(text))
}
