//! What is going on just now, on standard error. A terminal shows it in place, and a log gets each line once.

use std::io::{self, Write};
use std::time::Instant;

use super::output::{Tone, fit, note, one_line, paint, span};

const MOST_LINES: usize = 10;

pub struct Line {
    pub text: String,
    /// What changes by the second, and is only for a terminal.
    pub elapsed: Option<String>,
}

#[derive(Default)]
pub struct Activity {
    drawn: usize,
    logged: Vec<String>,
    began: Option<Instant>,
}

impl Activity {
    pub fn show(&mut self, lines: &[Line]) {
        let Some((columns, rows)) = screen() else {
            let texts: Vec<String> = lines.iter().map(|line| one_line(&line.text)).collect();
            texts.iter().filter(|text| !self.logged.contains(text)).for_each(|text| note!("... {text}"));
            self.logged = texts;
            return;
        };
        self.clear();
        // A line that wraps, or scrolls out of sight, can't be erased.
        for Line { text, elapsed } in lines.iter().take(MOST_LINES.min(rows - 1)) {
            let elapsed = elapsed.as_ref().map(|elapsed| format!(" ({elapsed})")).unwrap_or_default();
            note!("{}", paint(Tone::Info, fit(&format!("... {text}{elapsed}"), columns - 1)));
            self.drawn += 1;
        }
    }

    /// One line, with the time since this began.
    pub fn say(&mut self, text: String) {
        let elapsed = self.began.get_or_insert_with(Instant::now).elapsed();
        self.show(&[Line { text, elapsed: Some(span(elapsed)) }]);
    }

    /// Must come before anything else is printed.
    pub fn clear(&mut self) {
        if self.drawn > 0 {
            let _ = write!(io::stderr(), "\x1b[{}A\x1b[J", std::mem::take(&mut self.drawn));
        }
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        self.clear();
    }
}

/// The columns and rows of a terminal that can move its cursor.
fn screen() -> Option<(usize, usize)> {
    let size = rustix::termios::tcgetwinsize(io::stderr()).ok().filter(|size| size.ws_col > 1 && size.ws_row > 1)?;
    std::env::var_os("TERM").is_some_and(|name| name != "dumb").then_some((size.ws_col.into(), size.ws_row.into()))
}
