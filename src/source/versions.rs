//! Versions in tag names and ranges of them, by the rules of Flux's library, Masterminds/semver.
//! Cargo's differ: there a bare `1.2.3` is a caret range, and there is no `||`.

use semver::{BuildMetadata, Prerelease};

/// Build metadata is left out, since it has no say in the order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    numbers: [u64; 3],
    prerelease: Prerelease,
}

/// Alternatives, each a list of bounds that must all hold.
pub struct Range(Vec<Vec<Bound>>);

struct Bound {
    operator: Operator,
    /// With zeros for the numbers that were left open.
    version: Version,
    /// How many numbers come before the first missing one or wildcard.
    given: usize,
}

#[derive(Clone, Copy)]
enum Operator {
    Equal,
    NotEqual,
    Above,
    AtLeast,
    Below,
    AtMost,
    Tilde,
    Caret,
}

impl Version {
    /// `None` for a tag that is no version.
    pub fn of_tag(tag: &str) -> Option<Self> {
        parse_partial(tag).and_then(|(version, given)| (given == 3).then_some(version))
    }

    /// Takes `v1` and `1.2` for versions too, as Argo CD does.
    pub fn lenient(text: &str) -> Option<Self> {
        let numbers = text.split(['-', '+']).next()?;
        parse_partial(text).and_then(|(version, given)| (given == numbers.split('.').count()).then_some(version))
    }
}

fn parse_partial(text: &str) -> Option<(Version, usize)> {
    let (text, build) = split_suffix(text.strip_prefix('v').unwrap_or(text), '+')?;
    let (text, prerelease) = split_suffix(text, '-')?;
    BuildMetadata::new(build).ok()?;
    let (mut numbers, mut given) = ([0; 3], 0);
    for (index, part) in text.split('.').enumerate() {
        let slot = numbers.get_mut(index)?;
        if !matches!(part, "x" | "X" | "*") {
            let number = part.parse().ok()?;
            if given == index {
                (*slot, given) = (number, given + 1);
            }
        }
    }
    Some((Version { numbers, prerelease: Prerelease::new(prerelease).ok()? }, given))
}

fn split_suffix(text: &str, mark: char) -> Option<(&str, &str)> {
    text.split_once(mark).map_or(Some((text, "")), |parts| (!parts.1.is_empty()).then_some(parts))
}

impl Range {
    pub fn parse(text: &str) -> Option<Self> {
        text.split("||").map(parse_bounds).collect::<Option<_>>().map(Self)
    }

    pub fn contains(&self, version: &Version) -> bool {
        self.0.iter().any(|bounds| {
            let takes_prereleases = bounds.iter().any(|bound| !bound.version.prerelease.is_empty());
            (takes_prereleases || version.prerelease.is_empty()) && bounds.iter().all(|bound| bound.admits(version))
        })
    }
}

fn parse_bounds(text: &str) -> Option<Vec<Bound>> {
    let mut words = text.split(|c: char| c == ',' || c.is_whitespace()).filter(|word| !word.is_empty()).peekable();
    let bound = |operator, text| parse_partial(text).map(|(version, given)| Bound { operator, version, given });
    let mut bounds = Vec::new();
    while let Some(word) = words.next() {
        let version = word.trim_start_matches(['=', '!', '<', '>', '~', '^']);
        let operator = match &word[..word.len() - version.len()] {
            "" if words.next_if_eq(&"-").is_some() => {
                bounds.push(bound(Operator::AtMost, words.next()?)?);
                Operator::AtLeast
            }
            "" | "=" => Operator::Equal,
            "!=" => Operator::NotEqual,
            ">" => Operator::Above,
            ">=" | "=>" => Operator::AtLeast,
            "<" => Operator::Below,
            "<=" | "=<" => Operator::AtMost,
            "~" | "~>" => Operator::Tilde,
            "^" => Operator::Caret,
            _ => return None,
        };
        bounds.push(bound(operator, if version.is_empty() { words.next()? } else { version })?);
    }
    (!bounds.is_empty()).then_some(bounds)
}

impl Bound {
    fn admits(&self, version: &Version) -> bool {
        let Self { version: own, given, .. } = self;
        let compare = |length: usize| version.numbers[..length].cmp(&own.numbers[..length]);
        let order = if *given == 3 { version.cmp(own) } else { compare(*given) };
        let keeps = |length: usize| version >= own && compare(length.min(*given)).is_eq();
        match self.operator {
            Operator::Equal => version >= own && order.is_eq(),
            Operator::NotEqual => order.is_ne(),
            Operator::Above if *given == 0 => version > own,
            Operator::Above => order.is_gt(),
            Operator::AtLeast => version >= own,
            Operator::Below => version < own,
            Operator::AtMost => order.is_le(),
            Operator::Tilde if *given == 3 && own.numbers == [0; 3] => version >= own,
            Operator::Tilde => keeps(2),
            Operator::Caret => keeps(own.numbers.iter().position(|number| *number > 0).map_or(3, |index| index + 1)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_mean_what_they_mean_to_flux() {
        for (range, inside, outside) in [
            ("1.2.3", "1.2.3 v1.2.3+b", "1.2.4 1.2.3-rc"),
            ("v1.2", "1.2.0 1.2.9", "1.3.0 1.1.9"),
            ("1.x", "1.0.0 1.9.9", "2.0.0 0.9.0 1.5.0-rc"),
            ("*", "0.0.0 9.9.9", "1.0.0-rc"),
            (">= 1.0, <2.0 != 1.5.0", "1.0.0 1.5.1", "1.5.0 2.0.0 0.9.9"),
            ("!=1.5.x", "1.4.0 2.5.0", "1.5.7"),
            (">1.2", "1.3.0", "1.2.9"),
            (">1.2.3", "1.2.4", "1.2.3"),
            ("<=1.2", "1.2.9", "1.3.0"),
            ("1.2 - 1.4.5", "1.2.0 1.4.5", "1.1.9 1.4.6"),
            ("~1.2.3", "1.2.3 1.2.9", "1.2.2 1.3.0"),
            ("~>1", "1.9.0", "2.0.0"),
            ("~0.0.0", "3.0.0", "3.0.0-rc"),
            ("^1.2.3", "1.2.3 1.9.0", "1.2.2 2.0.0"),
            ("^0.2.3", "0.2.9", "0.3.0 1.2.3"),
            ("^0.0.3", "0.0.3", "0.0.4"),
            ("^0", "0.9.0", "1.0.0"),
            (">=1.0.0-0 <2", "1.0.0-rc.1 1.5.0-a 1.5.0", "0.9.0 2.0.0"),
            ("1.x || >=3.0.0-0", "1.1.0 3.0.0-rc", "2.0.0 1.1.0-rc"),
            (">=2025.2", "2025.02.03", "2025.01.31"),
        ] {
            let parsed = Range::parse(range).expect(range);
            for (tags, expected) in [(inside, true), (outside, false)] {
                for tag in tags.split(' ') {
                    assert_eq!(parsed.contains(&Version::of_tag(tag).expect(tag)), expected, "{tag} in {range}");
                }
            }
        }
    }

    #[test]
    fn what_is_no_version_or_no_range_is_refused() {
        for tag in ["1.2", "v1", "1.2.x", "1.2.3.4", "release-1.2.3", "1.2.3-", "1.2.3-é", ""] {
            assert_eq!(Version::of_tag(tag), None, "{tag}");
        }
        for range in ["latest", ">=", "1 ||", "1 -", "<>1", "1.2.3.4", " "] {
            assert!(Range::parse(range).is_none(), "{range}");
        }
    }

    #[test]
    fn the_order_is_semantic() {
        let versions = ["1.9.0", "1.10.0-rc.2", "1.10.0-rc.10", "v1.10.0"].map(|tag| Version::of_tag(tag).unwrap());
        assert!(versions.is_sorted_by(|a, b| a < b));
    }
}
