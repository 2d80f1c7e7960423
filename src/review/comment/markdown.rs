//! Makes others' text inert: it can't end its fence or cell, mention anyone, or begin a line as a quick action does.

use crate::text;

/// It has no width.
const BREAK: char = '\u{200b}';
const LONGEST_CODE: usize = 320;
const CUT: &str = "\n[cut to fit the comment]";
/// What a fence adds to its text, at most.
pub const FENCE_SIZE: usize = "```hcl\n\n```".len() + CUT.len();

/// For one line, or a table's cell.
pub fn code(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ").replace('`', "'").replace('|', "¦");
    format!("`{}`", defuse(&text::cut(line, LONGEST_CODE)))
}

/// GitLab knows no fence longer than three backticks where it looks for quick actions, so runs are broken up instead.
pub fn defuse(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for letter in text.chars().filter(|letter| !letter.is_control() || matches!(letter, '\n' | '\t')) {
        let before = safe.chars().next_back().unwrap_or('\n');
        match letter {
            '/' | '>' | '<' | '`' if before == '\n' => safe.push(' '),
            '`' if safe.ends_with("``") => safe.push(BREAK),
            _ => {}
        }
        safe.push(letter);
        // After a letter it is part of an address.
        if letter == '@' && !before.is_ascii_alphanumeric() {
            safe.push(BREAK);
        }
    }
    safe
}

/// Keeps whole lines of `defused`, up to `room` bytes.
pub fn fence(defused: &str, room: usize) -> String {
    if defused.len() <= room {
        return format!("```hcl\n{defused}\n```");
    }
    let start = &defused[..defused.floor_char_boundary(room)];
    format!("```hcl\n{}{CUT}\n```", start.rsplit_once('\n').map_or(start, |(lines, _)| lines))
}

/// As many rows as fit in about `room` bytes, and how many that is.
pub fn table(head: &str, rows: &[String], room: usize) -> (String, usize) {
    let (mut table, mut shown) = (head.to_owned(), 0);
    while let Some(row) = rows.get(shown).filter(|row| table.len() + row.len() < room) {
        table += &format!("\n{row}");
        shown += 1;
    }
    if shown < rows.len() {
        table += &format!("\n\nAnd {} more.", rows.len() - shown);
    }
    (table, shown)
}
