//! What a process uses, from /proc.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// Linux gives every program this many, whatever its own clock.
const TICKS_PER_SECOND: f64 = 100.0;

pub struct Usage(pub u32);

impl Usage {
    pub fn peak_megabytes(&self) -> f64 {
        self.megabytes("VmHWM:")
    }

    /// Of one core, over the next `window`.
    pub fn percent_over(&self, window: Duration) -> f64 {
        let before = self.processor_seconds();
        sleep(window);
        100.0 * (self.processor_seconds() - before) / window.as_secs_f64()
    }

    /// Waits for a second in which it all but rests, and gives that second's start.
    pub fn until_quiet(&self) -> Instant {
        let mut seconds = (0..600).map(|_| (Instant::now(), self.percent_over(Duration::from_secs(1))));
        seconds.find(|(_, percent)| *percent <= 2.0).expect("it never came to rest").0
    }

    fn processor_seconds(&self) -> f64 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0)).unwrap();
        let user_and_system = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
        user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_PER_SECOND
    }

    fn megabytes(&self, field: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0)).unwrap();
        let kibibytes = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
        kibibytes.unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
    }
}
