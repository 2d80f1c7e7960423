//! Rewrites a `known_hosts` file for libssh2, which matches no wildcards, ignores `@revoked` and
//! gives up on the whole file for one bad line.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};

const KEY_TYPES: [&str; 5] =
    ["ssh-ed25519", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521", "ssh-rsa"];
/// The lengths of a key, in bytes, that libssh2's line reader accepts.
const KEY_LENGTHS: std::ops::Range<usize> = 20..2500;
const SHA1_LENGTH: usize = 20;

struct Line<'a> {
    marker: Option<&'a str>,
    hosts: &'a str,
    key_type: &'a str,
    key: &'a str,
}

/// The keys that `text` trusts for this server, one plain line each.
pub fn for_server(text: &str, host: &str, port: u16) -> String {
    let lines: Vec<Line> = text.lines().filter_map(parse).collect();
    let revoked: HashSet<_> =
        lines.iter().filter(|line| line.marker == Some("@revoked")).map(|line| line.key).collect();
    let trusted = lines.iter().filter(|line| line.marker.is_none() && !revoked.contains(line.key));
    // As in OpenSSH, an entry without a port serves for every port.
    let names = [format!("[{host}]:{port}"), host.to_owned()];
    trusted
        .filter_map(|line| {
            // libssh2 matches hashed names itself.
            let hosts = if is_hashed(line.hosts) { line.hosts } else { covers(line.hosts, &names).then_some(host)? };
            Some(format!("{hosts} {} {}\n", line.key_type, line.key))
        })
        .collect()
}

fn parse(line: &str) -> Option<Line<'_>> {
    let mut words = line.split_whitespace().peekable();
    let marker = words.next_if(|word| word.starts_with('@'));
    let line = Line { marker, hosts: words.next()?, key_type: words.next()?, key: words.next()? };
    let readable = KEY_TYPES.contains(&line.key_type) && KEY_LENGTHS.contains(&decoded_length(line.key)?);
    (readable && !line.hosts.starts_with('#')).then_some(line)
}

fn is_hashed(hosts: &str) -> bool {
    let parts = hosts.strip_prefix("|1|").and_then(|rest| rest.split_once('|'));
    parts.is_some_and(|(salt, hash)| [salt, hash].map(decoded_length) == [Some(SHA1_LENGTH); 2])
}

fn decoded_length(base64: &str) -> Option<usize> {
    BASE64_STANDARD.decode(base64).ok().map(|bytes| bytes.len())
}

/// Whether a list of patterns takes in one of the names, and shuts out none with `!`.
fn covers(patterns: &str, names: &[String]) -> bool {
    let hits = |pattern: &str| names.iter().any(|name| matches(pattern, name));
    patterns.split(',').any(hits) && !patterns.split(',').filter_map(|pattern| pattern.strip_prefix('!')).any(hits)
}

/// Matches `*` and `?`, ignoring case.
fn matches(pattern: &str, name: &str) -> bool {
    let name = name.as_bytes();
    // Whether the pattern so far matches each beginning of the name.
    let mut reached: Vec<bool> = (0..=name.len()).map(|length| length == 0).collect();
    for symbol in pattern.bytes() {
        if symbol == b'*' {
            (1..=name.len()).for_each(|end| reached[end] |= reached[end - 1]);
        } else {
            let fits = |byte: &u8| symbol == b'?' || symbol.eq_ignore_ascii_case(byte);
            let longer = name.iter().zip(&reached).map(|(byte, before)| *before && fits(byte));
            reached = [false].into_iter().chain(longer).collect();
        }
    }
    reached[name.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(fill: u8) -> String {
        format!("ssh-ed25519 {}", BASE64_STANDARD.encode([fill; 51]))
    }

    #[test]
    fn patterns_are_matched_as_openssh_matches_them() {
        for (hosts, trusted) in [
            ("git.example.com", true),
            ("other,GIT.example.com", true),
            ("[git.example.com]:2222", true),
            ("[git.example.com]:22", false),
            ("*.example.???", true),
            ("[*.example.com]:2222", true),
            ("*", true),
            ("*.example.com,!git.*", false),
            ("!other", false),
            ("git.example.co", false),
            ("it.example.com", false),
        ] {
            let expected = if trusted { format!("git.example.com {}\n", key(1)) } else { String::new() };
            assert_eq!(
                for_server(&format!("{hosts} {} a comment", key(1)), "git.example.com", 2222),
                expected,
                "{hosts}"
            );
        }
    }

    #[test]
    fn a_revoked_key_is_trusted_under_no_name() {
        let hashed = format!("|1|{0}|{0}", BASE64_STANDARD.encode([7; 20]));
        let (bad, good) = (key(1), key(2));
        let text = format!("h {bad}\n{hashed} {bad}\n{hashed} {good}\n@revoked * {bad}\n");
        assert_eq!(for_server(&text, "h", 22), format!("{hashed} {good}\n"));
    }

    #[test]
    fn bad_lines_spoil_no_others() {
        let (bad, good) = (key(1), key(2));
        let text = format!("#*,h {bad}\njunk\nh ssh-rsa !!\n|1|x|y {bad}\n@cert-authority h {bad}\n\nh\t{good}");
        assert_eq!(for_server(&text, "h", 22), format!("h {good}\n"));
    }
}
