//! Durations as Go writes them, such as `1h30m`.

use std::time::Duration;

/// Go's limit. It also keeps every date that is worked out from a duration in range.
const LONGEST: Duration = Duration::from_nanos(i64::MAX as u64);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a duration: write it as 30s, 10m or 1h30m")]
pub struct InvalidDuration(String);

pub fn parse(text: &str) -> Result<Duration, InvalidDuration> {
    total_seconds(text.strip_prefix('+').unwrap_or(text))
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .filter(|duration| *duration <= LONGEST)
        .ok_or_else(|| InvalidDuration(text.to_owned()))
}

fn total_seconds(mut rest: &str) -> Option<f64> {
    if rest == "0" {
        return Some(0.0);
    }
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0.0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        total += number.parse::<f64>().ok()? * unit_seconds(unit)?;
        if tail.is_empty() {
            return Some(total);
        }
        rest = tail;
    }
}

fn unit_seconds(unit: &str) -> Option<f64> {
    match unit {
        "ns" => Some(1e-9),
        "us" | "µs" | "μs" => Some(1e-6),
        "ms" => Some(1e-3),
        "s" => Some(1.0),
        "m" => Some(60.0),
        "h" => Some(3600.0),
        _ => None,
    }
}

/// Up to 5 % more or less, as `chance` is between 0 and 1.
pub fn jittered(interval: Duration, chance: f64) -> Duration {
    interval.mul_f64(0.95 + 0.1 * chance)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_go_reads() {
        for (text, millis) in [("30s", 30_000), ("1h30m0s", 5_400_000), ("1.5m", 90_000), ("250ms", 250), ("0", 0)] {
            assert_eq!(parse(text), Ok(Duration::from_millis(millis)), "{text}");
        }
    }

    #[test]
    fn refuses_the_rest() {
        for text in ["", "30", "1d", "-5s", "5 m", "s", "1..2s", "1h30", "9999999999h"] {
            assert_eq!(parse(text), Err(InvalidDuration(text.into())));
        }
    }
}
