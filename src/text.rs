//! Text that must fit somewhere.

use crate::digest;

/// The longest name of a Secret or pod.
pub const LONGEST_NAME: usize = 253;
/// The longest value of a label.
pub const LONGEST_LABEL: usize = 63;

/// Keeps the first `limit` bytes, and marks the cut.
pub fn cut(mut text: String, limit: usize) -> String {
    if text.len() > limit {
        text.truncate(text.floor_char_boundary(limit));
        text.push_str("...");
    }
    text
}

/// Joins as many whole items as fit in about `limit` bytes, and counts the rest.
pub fn list<T: AsRef<str>>(items: &[T], limit: usize) -> String {
    let mut size = 0;
    let fits = |item: &String| {
        size += item.len() + ", ".len();
        size <= limit || size == item.len() + ", ".len()
    };
    let shown: Vec<String> = items.iter().map(|item| cut(item.as_ref().to_owned(), limit)).take_while(fits).collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Shortens a Kubernetes name as tofu-controller does, keeping different names different.
pub fn fit_name(name: &str, limit: usize) -> String {
    const DIGITS: usize = 16;
    if name.len() <= limit {
        return name.to_owned();
    }
    let head = &name[..name.floor_char_boundary(limit - DIGITS - 1)];
    // A part of a name can't begin with `-`.
    format!("{}-{}", head.trim_end_matches('.'), &digest::sha256(name)[..DIGITS])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_between_characters() {
        assert_eq!(cut("añb".into(), 2), "a...");
        assert_eq!(cut("añb".into(), 4), "añb");
    }

    #[test]
    fn a_list_counts_what_it_leaves_out() {
        assert_eq!(list(&["one", "two", "three"], 100), "one, two, three");
        assert_eq!(list(&["one", "two", "three"], 10), "one, two and 1 more");
        assert_eq!(list(&["three", "two"], 2), "th... and 1 more");
    }

    #[test]
    fn long_names_fit_and_stay_distinct() {
        let [a, b] = ["a", "b"].map(|end| fit_name(&("x".repeat(70) + end), LONGEST_LABEL));
        assert_eq!((a.len(), b.len()), (63, 63));
        assert_ne!(a, b);
        assert_eq!(fit_name("short", LONGEST_LABEL), "short");
    }
}
