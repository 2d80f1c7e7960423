//! Sets one field in a document's text, and leaves every other byte as it is.
//!
//! The parser tells no positions. So each place where the field could be is tried, and the first edit that reads
//! back as exactly the wanted value is taken.

use regex::Regex;
use serde_json::Value;

use super::Reader;

/// Sets `path`, in the mapping at the JSON pointer `within`, to `word`, which must need no quotes or escapes.
/// `None` if no edit does that alone, as when an alias shares the mapping.
pub fn set(document: &str, within: &str, path: &[&str], word: &str) -> Option<String> {
    let read = |text: &str| Some(Reader::default().documents(text).next()?.ok()?.1);
    let mut wanted = read(document)?;
    let mut field = wanted.pointer_mut(within)?;
    for key in path {
        field = (field.is_object() || field.is_null()).then(|| &mut field[*key])?;
    }
    *field = Value::from(word);
    let edits = (0..path.len()).rev().flat_map(|depth| {
        values_of(document, path[depth]).into_iter().flat_map(move |at| match &path[depth + 1..] {
            [] => replacements(document, at, word),
            rest => insertion(document, at, rest, word).into_iter().collect(),
        })
    });
    let edits = edits.chain(after_merges(document, path.last()?, word));
    [document.to_owned()].into_iter().chain(edits).find(|edited| read(edited).as_ref() == Some(&wanted))
}

/// `text` in the encoding that `original` was decoded from.
pub fn encode_like(original: &[u8], text: &str) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    match original {
        [0xff, 0xfe, ..] => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [0xfe, 0xff, ..] => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        [0xef, 0xbb, 0xbf, ..] => marked.into_bytes(),
        _ => text.as_bytes().to_vec(),
    }
}

/// The offset after each `key:`, and after any anchor or tag that follows it.
fn values_of(document: &str, key: &str) -> Vec<usize> {
    let pattern = Regex::new(&format!(r#"{}["']?[ \t]*:([ \t]+[&!]\S+)*"#, regex::escape(key)));
    pattern.iter().flat_map(|pattern| pattern.find_iter(document)).map(|found| found.end()).collect()
}

/// For a scalar that follows `at`, and for there being none.
fn replacements(document: &str, at: usize, word: &str) -> Vec<String> {
    let start = content_after(document, at);
    let rest = &document[start..];
    let (start, length) = match rest.chars().next() {
        Some(quote @ ('"' | '\'')) => (start + 1, rest[1..].find(quote)),
        _ => (start, rest.find([' ', '\t', '\r', '\n', ',', '}'])),
    };
    let end = length.map_or(document.len(), |length| start + length);
    vec![format!("{}{word}{}", &document[..start], &document[end..]), insert(document, at, &format!(" {word}"))]
}

/// Makes `path` the first entry of the mapping that follows `at`.
fn insertion(document: &str, at: usize, path: &[&str], word: &str) -> Option<String> {
    let newline = newline_of(document);
    let start = content_after(document, at);
    if let Some(inside) = document[start..].strip_prefix('{') {
        let first = inside.trim_start();
        let is_json = first.starts_with('"') || document[..at].trim_end_matches([':', ' ']).ends_with('"');
        let quoted = |text: &str| if is_json { format!("\"{text}\"") } else { text.to_owned() };
        let (last, outer) = path.split_last()?;
        let entry = format!("{}: {}", quoted(last), quoted(word));
        let entry = outer.iter().rfold(entry, |inner, key| format!("{}: {{{inner}}}", quoted(key)));
        let (gap, comma) = (&inside[..inside.len() - first.len()], if first.starts_with('}') { "" } else { "," });
        let space = if gap.is_empty() && !comma.is_empty() { " " } else { "" };
        return Some(insert(document, start + 1, &format!("{gap}{entry}{comma}{space}")));
    }
    let (outer, inner) = (indent_at(document, at), indent_at(document, start));
    let step = inner.checked_sub(outer).filter(|step| *step > 0).unwrap_or(2);
    let line = |(depth, key): (usize, &&str)| format!("{newline}{}{key}:", " ".repeat(outer + step * (depth + 1)));
    let lines: String = path.iter().enumerate().map(line).collect();
    Some(insert(document, line_end(document, at), &format!("{lines} {word}")))
}

/// In kubectl a merged key beats one above the `<<`, so this puts `key` below each.
fn after_merges(document: &str, key: &str, word: &str) -> Vec<String> {
    let below = |at: usize| {
        let line = format!("{}{}{key}: {word}", newline_of(document), " ".repeat(indent_at(document, at)));
        insert(document, line_end(document, at), &line)
    };
    values_of(document, "<<").into_iter().map(below).collect()
}

fn newline_of(document: &str) -> &'static str {
    if document.contains("\r\n") { "\r\n" } else { "\n" }
}

fn line_end(document: &str, at: usize) -> usize {
    document[at..].find(['\r', '\n']).map_or(document.len(), |length| at + length)
}

fn insert(document: &str, at: usize, text: &str) -> String {
    [&document[..at], text, &document[at..]].concat()
}

/// Past spaces, line breaks and comments.
fn content_after(document: &str, at: usize) -> usize {
    let mut rest = document[at..].trim_start();
    while rest.starts_with('#') {
        rest = rest.split_once('\n').unwrap_or_default().1.trim_start();
    }
    document.len() - rest.len()
}

/// Of the line that holds `at`. The dash of a list's item counts.
fn indent_at(document: &str, at: usize) -> usize {
    let line = &document[document[..at].rfind('\n').map_or(0, |end| end + 1)..];
    line.len() - line.trim_start_matches([' ', '-']).len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_field_changes() {
        for (before, after) in [
            ("# id: no\nspec:\n  id: old # why\n", "# id: no\nspec:\n  id: new # why\n"),
            ("spec:\r\n    id: \"\"\r\n", "spec:\r\n    id: \"new\"\r\n"),
            ("spec:\n  'id' : 'a b'", "spec:\n  'id' : 'new'"),
            ("spec:\n  id:   # later\n  a: 1\n", "spec:\n  id: new   # later\n  a: 1\n"),
            ("spec:\n  id:\n    old\n", "spec:\n  id:\n    new\n"),
            ("spec: # é\r\n\r\n  # c\r\n    a: 1\r\n", "spec: # é\r\n    id: new\r\n\r\n  # c\r\n    a: 1\r\n"),
            (
                "a: {spec: {id: x}}\nspec:\n  b: |\n    id: x\n",
                "a: {spec: {id: x}}\nspec:\n  id: new\n  b: |\n    id: x\n",
            ),
            ("spec: {a: 1}", "spec: {id: new, a: 1}"),
            ("spec: {a: 1, id: old}", "spec: {a: 1, id: new}"),
            ("{\n\t\"spec\": {\n\t\t\"a\": 1\n\t}\n}", "{\n\t\"spec\": {\n\t\t\"id\": \"new\",\n\t\t\"a\": 1\n\t}\n}"),
            ("a: &a {id: x}\nspec: &b\n  <<: *a\n", "a: &a {id: x}\nspec: &b\n  <<: *a\n  id: new\n"),
            ("spec:\n  id: new\n", "spec:\n  id: new\n"),
        ] {
            assert_eq!(set(before, "", &["spec", "id"], "new").as_deref(), Some(after), "{before}");
        }
    }

    #[test]
    fn mappings_are_made_on_the_way_and_in_the_right_item() {
        let path = ["a", "b", "c.d/e"];
        let list = "items:\n- a:\n    x: 1\n- a:\n    x: 1\n";
        assert_eq!(
            set(list, "/items/1", &path, "v").unwrap(),
            list.replace("1\n- a:", "1\n- a:\n    b:\n      c.d/e: v")
        );
        assert_eq!(set("a: {x: 1}", "", &path, "v").unwrap(), "a: {b: {c.d/e: v}, x: 1}");
        assert_eq!(set("a:\n  b: {}", "", &path, "v").unwrap(), "a:\n  b: {c.d/e: v}");
        assert_eq!(set("a:\n  b:\n  x: 1", "", &path, "v").unwrap(), "a:\n  b:\n    c.d/e: v\n  x: 1");
    }

    #[test]
    fn an_edit_that_would_reach_further_is_not_made() {
        for document in ["spec: &s {id: old}\nother: *s", "spec: [1]", "spec: text", "spec: {"] {
            assert_eq!(set(document, "", &["spec", "id"], "new"), None, "{document}");
        }
    }

    #[test]
    fn the_encoding_comes_back() {
        for bytes in [&b"\xff\xfea\0\xe9\0"[..], b"\xfe\xff\0a\0\xe9", b"\xef\xbb\xbfa", b"a"] {
            assert_eq!(encode_like(bytes, &crate::yaml::decode(bytes).unwrap()), bytes);
        }
    }
}
