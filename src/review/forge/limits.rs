//! A forge's rate limits. They count by token, so planners that share one wait together.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::HeaderMap;
use tokio::time::Instant;

use crate::conditions::Problem;
use crate::notify::outbound::retry_after;

const RATE_LIMITED: &str = "RateLimited";
/// When the forge names no time.
const USUAL_WAIT: Duration = Duration::from_secs(60);
/// Its clock may be behind.
const SHORTEST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// As GitHub asks.
const BETWEEN_WRITES: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Gates(Mutex<HashMap<String, Weak<Gate>>>);

#[derive(Default)]
pub struct Gate {
    shut_until: Mutex<Timestamp>,
    last_write: tokio::sync::Mutex<Option<Instant>>,
}

impl Gates {
    /// `login` is a digest of the host and the token.
    pub fn of(&self, login: &str) -> Arc<Gate> {
        let mut gates = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        gates.retain(|_, gate| gate.strong_count() > 0);
        let gate = gates.get(login).and_then(Weak::upgrade).unwrap_or_default();
        gates.insert(login.to_owned(), Arc::downgrade(&gate));
        gate
    }
}

impl Gate {
    pub fn check(&self) -> Result<(), Problem> {
        if self.time_left().is_zero() { Ok(()) } else { Err(self.problem()) }
    }

    pub fn problem(&self) -> Problem {
        Problem::retry(
            RATE_LIMITED,
            format!("the forge's rate limit is reached: nothing is asked until {:.0}", self.until()),
        )
    }

    pub fn time_left(&self) -> Duration {
        self.until().duration_since(Timestamp::now()).try_into().unwrap_or_default()
    }

    pub fn shut_for(&self, wait: Duration) {
        let mut until = self.shut_until.lock().unwrap_or_else(PoisonError::into_inner);
        *until = (*until).max(Timestamp::now() + wait);
    }

    pub async fn space_write(&self) {
        let mut last = self.last_write.lock().await;
        if let Some(last) = *last {
            tokio::time::sleep_until(last + BETWEEN_WRITES).await;
        }
        *last = Some(Instant::now());
    }

    fn until(&self) -> Timestamp {
        *self.shut_until.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// How long a reply asks its client to keep away, if it does. One that succeeded can.
pub fn wait_asked(status: u16, headers: &HeaderMap, body: &[u8], now: Timestamp) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let either = |name: &str| header(&format!("x-{name}")).or(header(name))?.trim().parse::<i64>().ok();
    let is_spent = either("ratelimit-remaining") == Some(0);
    let until_reset = either("ratelimit-reset")
        .filter(|_| is_spent)
        .map(|reset| Duration::from_secs(reset.saturating_sub(now.as_second()).max(0).unsigned_abs()));
    let named = header("retry-after").filter(|_| status >= 400).and_then(|value| retry_after(value, now));
    let is_limited =
        status == 429 || (status == 403 && (is_spent || String::from_utf8_lossy(body).contains("rate limit")));
    named.or(until_reset).or(is_limited.then_some(USUAL_WAIT)).map(|wait| wait.clamp(SHORTEST_WAIT, LONGEST_WAIT))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_of_asking_for_a_pause_is_understood() {
        let wait = |status, headers: &[(&'static str, &str)], body: &str| {
            let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
            wait_asked(status, &headers, body.as_bytes(), Timestamp::from_second(1000).unwrap()).map(|it| it.as_secs())
        };
        let (spent, reset) = (("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1090"));
        assert_eq!(wait(403, &[("retry-after", "7"), spent, reset], ""), Some(7));
        assert_eq!([wait(403, &[spent, reset], ""), wait(200, &[spent, reset], "")], [Some(90); 2]);
        assert_eq!(wait(429, &[("ratelimit-remaining", "0"), ("ratelimit-reset", "5")], ""), Some(1));
        assert_eq!(wait(429, &[spent, ("x-ratelimit-reset", "9223372036854775807")], ""), Some(3600));
        assert_eq!([wait(429, &[], ""), wait(403, &[], "a secondary rate limit")], [Some(60); 2]);
        assert_eq!(wait(403, &[("x-ratelimit-remaining", "9"), reset], "forbidden"), None);
    }
}
