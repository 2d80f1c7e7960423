//! All that commands print. Text from Git, plans and logs can't steer the terminal.

use std::fmt::{Display, Write as _};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, IsTerminal, Write};
use std::process::{self, ExitCode};
use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;
use regex::Regex;
use serde::Serialize;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::steer::Phase;
use crate::yaml;

/// A line on standard output.
macro_rules! say {
    () => { $crate::cli::output::to_stdout("") };
    ($($format:tt)+) => { $crate::cli::output::to_stdout(&format!($($format)+)) };
}

/// A line on standard error.
macro_rules! note {
    () => { $crate::cli::output::to_stderr("") };
    ($($format:tt)+) => { $crate::cli::output::to_stderr(&format!($($format)+)) };
}

pub(crate) use {note, say};

/// What a shell reports of a program that a closed pipe has ended.
const BROKEN_PIPE: i32 = 141;

/// Stands for a change of colour until the text is printed. It is random so that no other text can hold it.
static MARK: LazyLock<String> = LazyLock::new(|| format!("\0{:x}\0", RandomState::new().hash_one(())));

/// Ends a command with this code, and no message.
#[derive(Debug, thiserror::Error)]
#[error("exit code {0}")]
pub struct Exit(pub u8);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Good,
    Warn,
    Bad,
    Info,
    Dim,
    Bold,
}

impl From<Phase> for Tone {
    fn from(phase: Phase) -> Self {
        match phase {
            Phase::Ready => Self::Good,
            Phase::Suspended => Self::Dim,
            _ if phase.is_failure() => Self::Bad,
            _ if phase <= Phase::Drifted => Self::Warn,
            _ => Self::Info,
        }
    }
}

/// For `say!`, `note!` and tables, which colour it where colour is wanted.
pub fn paint(tone: Tone, text: impl Display) -> String {
    let code = match tone {
        Tone::Good => "32",
        Tone::Warn => "33",
        Tone::Bad => "31",
        Tone::Info => "36",
        Tone::Dim => "2",
        Tone::Bold => "1",
    };
    format!("{0}{code}{0}{text}{0}0{0}", *MARK)
}

pub fn to_stdout(text: &str) {
    raw((render(text, has_colour(&io::stdout())) + "\n").as_bytes());
}

pub fn to_stderr(text: &str) {
    begin_line(&format!("{text}\n"));
}

/// On standard error, with no end of line.
pub fn begin_line(text: &str) {
    let _ = io::stderr().write_all(render(text, has_colour(&io::stderr())).as_bytes());
}

/// Standard output, untouched.
pub fn raw(bytes: &[u8]) {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Ok(()) => {}
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => process::exit(BROKEN_PIPE),
        Err(error) => {
            note!("furrow: can't write the output: {error}");
            process::exit(1)
        }
    }
}

/// Reports the error that ended a command.
pub fn failure(error: &anyhow::Error) -> ExitCode {
    if let Some(Exit(code)) = error.downcast_ref() {
        return ExitCode::from(*code);
    }
    static ERRNO: LazyLock<Regex> = LazyLock::new(|| Regex::new(r" \(os error \d+\)").expect("a valid pattern"));
    note!("furrow: {}", one_line(&ERRNO.replace_all(&format!("{error:#}"), "")));
    ExitCode::FAILURE
}

pub fn one_line(text: &str) -> String {
    let parts = text.split(['\n', '\t']).map(str::trim).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join(" ")
}

pub fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  {line}").trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

/// How many columns `text` takes when it is printed.
pub fn width(text: &str) -> usize {
    render(text, false).width()
}

/// As much of one line as fits in `columns`, without colour.
pub fn fit(text: &str, columns: usize) -> String {
    let mut used = 0;
    let fits = |character: &char| {
        used += character.width().unwrap_or_default();
        used <= columns
    };
    render(&one_line(text), false).chars().take_while(fits).collect()
}

/// `main@sha1:` and eight digits, of a revision that has more.
pub fn short_revision(revision: &str) -> &str {
    match revision.rsplit_once(':') {
        Some((name, digest)) if digest.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            &revision[..name.len() + 1 + digest.len().min(8)]
        }
        _ => revision,
    }
}

/// Such as `1 resource` or `2 resources`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn has_colour(stream: &impl IsTerminal) -> bool {
    let variable = |name| std::env::var_os(name).unwrap_or_default();
    stream.is_terminal() && variable("NO_COLOR").is_empty() && variable("TERM") != "dumb"
}

fn render(text: &str, has_colour: bool) -> String {
    let mut rendered = String::with_capacity(text.len());
    for (index, part) in text.split(MARK.as_str()).enumerate() {
        if index % 2 == 0 || !part.bytes().all(|byte| byte.is_ascii_digit()) {
            for character in part.replace("\r\n", "\n").chars() {
                match is_harmful(character) {
                    true => rendered.extend(character.escape_default()),
                    false => rendered.push(character),
                }
            }
        } else if has_colour {
            let _ = write!(rendered, "\x1b[{part}m");
        }
    }
    rendered
}

/// Whether it can move the cursor, command the terminal, or reorder what is shown.
fn is_harmful(character: char) -> bool {
    let reorders =
        matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || (character.is_control() && !matches!(character, '\n' | '\t'))
}

#[derive(clap::Args)]
pub struct Format {
    /// Print data, for a program to read
    #[arg(short, long, value_name = "FORMAT", global = true)]
    pub output: Option<Notation>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Notation {
    Json,
    Yaml,
}

impl Format {
    /// Says whether data was asked for, and so was printed.
    pub fn print(&self, value: &impl Serialize) -> anyhow::Result<bool> {
        let Some(notation) = self.output else { return Ok(false) };
        let json = || anyhow::Ok(escape_in_json(&serde_json::to_string_pretty(value)?) + "\n");
        let text = match notation {
            Notation::Json => json()?,
            // JSON is YAML too, and can escape any character.
            Notation::Yaml => {
                Some(yaml::to_document(value)?).filter(|it| !it.contains(is_harmful)).map_or_else(json, Ok)?
            }
        };
        raw(text.as_bytes());
        Ok(true)
    }
}

fn escape_in_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        match is_harmful(character) {
            true => escaped += &format!("\\u{:04x}", u32::from(character)),
            false => escaped.push(character),
        }
    }
    escaped
}

pub fn age(since: Timestamp) -> String {
    span(Timestamp::now().duration_since(since).try_into().unwrap_or_default())
}

/// As kubectl shortens an age.
pub fn span(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let (minutes, hours, days) = (seconds / 60, seconds / 3600, seconds / 86_400);
    match () {
        () if seconds < 120 => format!("{seconds}s"),
        () if minutes < 10 && !seconds.is_multiple_of(60) => format!("{minutes}m{}s", seconds % 60),
        () if minutes < 120 => format!("{minutes}m"),
        () if hours < 8 && !minutes.is_multiple_of(60) => format!("{hours}h{}m", minutes % 60),
        () if hours < 48 => format!("{hours}h"),
        () => format!("{days}d"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_paint_reaches_the_terminal() {
        let text = paint(Tone::Bad, "a\x1b[2J\r\u{9b}\u{202e}\té\r\n");
        let shown = "a\\u{1b}[2J\\r\\u{9b}\\u{202e}\té\n";
        assert_eq!(render(&text, false), shown);
        assert_eq!(render(&text, true), format!("\x1b[31m{shown}\x1b[0m"));
        assert_eq!(width(&paint(Tone::Good, "日本a")), 5);
    }

    #[test]
    fn escaped_json_is_the_same_value() {
        let value = serde_json::json!({"a\u{9b}": "\x1b\x7f\u{202e}\n"});
        let escaped = escape_in_json(&value.to_string());
        assert!(escaped.is_ascii() && !escaped.contains(is_harmful), "{escaped}");
        assert_eq!(serde_json::from_str::<serde_json::Value>(&escaped).unwrap(), value);
    }

    #[test]
    fn spans_are_short() {
        let spans = [0, 119, 200, 240, 3599, 7260, 90_000, 400_000].map(|seconds| span(Duration::from_secs(seconds)));
        assert_eq!(spans, ["0s", "119s", "3m20s", "4m", "59m", "2h1m", "25h", "4d"]);
    }
}
