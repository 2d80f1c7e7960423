//! Once an anchor's name is used again, serde_yaml can give its aliases another anchor's value.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::de::IgnoredAny;

use super::scalar::is_in_anchor;

/// Gives each such anchor a name of its own, on the same lines. `None` if `may_parse_again` says no.
pub fn rename_repeated(document: &str, may_parse_again: impl Fn() -> bool) -> Option<Cow<'_, str>> {
    let name_at = |offset: usize| document[offset + 1..].split(|it| !is_in_anchor(it)).next().unwrap_or_default();
    let marks = || document.match_indices(['&', '*']).map(|(offset, mark)| (offset, mark == "&", name_at(offset)));
    let mut counts = HashMap::<&str, (usize, usize)>::new();
    for (_, is_anchor, name) in marks().filter(|(.., name)| !name.is_empty()) {
        let (anchors, aliases) = counts.entry(name).or_default();
        *(if is_anchor { anchors } else { aliases }) += 1;
    }
    counts.retain(|_, (anchors, aliases)| *anchors > 1 && *aliases > 0);
    let parses = |text: &str| serde_yaml::from_str::<IgnoredAny>(text).is_ok();
    if counts.is_empty() || !parses(document) {
        return Some(document.into());
    }
    // No name that is written in the document ends so.
    let unique = format!("{:.16}", crate::digest::sha256(document));
    let (mut renamed, mut copied, mut latest) = (String::new(), 0, HashMap::new());
    for (offset, is_anchor, name) in marks().filter(|(.., name)| counts.contains_key(name)) {
        may_parse_again().then_some(())?;
        // `@` can't start a token, and is as good as any letter inside a string or a comment.
        if parses(&format!("{}@{}", &document[..offset], &document[offset + 1..])) {
            continue;
        }
        let defined_at = latest.entry(name).or_insert(offset);
        if is_anchor {
            *defined_at = offset;
        }
        let end = offset + 1 + name.len();
        renamed += &format!("{}-{defined_at}-{unique}", &document[copied..end]);
        copied = end;
    }
    Some((renamed + &document[copied..]).into())
}
