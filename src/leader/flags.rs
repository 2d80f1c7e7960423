//! The election's flags, which have tofu-controller's names.

use std::time::Duration;

use anyhow::ensure;
use clap::ArgAction;
use clap::builder::BoolishValueParser;

use crate::duration;

#[derive(Clone, Copy, clap::Args)]
#[group(id = "election")]
pub struct Flags {
    /// Work only while holding the Lease furrow-leader, or that of the shard
    #[arg(long = "enable-leader-election", value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    #[arg(default_value = "true", default_missing_value = "true")]
    pub(super) is_enabled: bool,
    /// How long a standby waits for a leader that has gone silent
    #[arg(long = "leader-election-lease-duration", value_name = "DURATION")]
    #[arg(default_value = "35s", value_parser = duration::parse)]
    pub(super) lease_duration: Duration,
    /// How long a leader works on without a renewal
    #[arg(long = "leader-election-renew-deadline", value_name = "DURATION")]
    #[arg(default_value = "30s", value_parser = duration::parse)]
    pub(super) renew_deadline: Duration,
    /// How often the Lease is renewed, or tried for
    #[arg(long = "leader-election-retry-period", value_name = "DURATION")]
    #[arg(default_value = "2s", value_parser = duration::parse)]
    pub(super) retry_period: Duration,
    /// Release the Lease when stopping
    #[arg(long = "leader-election-release-on-cancel", value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    #[arg(default_value = "true", default_missing_value = "true")]
    pub(super) releases: bool,
}

impl Flags {
    pub fn check(&self) -> anyhow::Result<()> {
        let Self { lease_duration: lease, renew_deadline: renew, retry_period: retry, .. } = *self;
        ensure!(
            !self.is_enabled || (lease > renew && renew > retry && !retry.is_zero()),
            "--leader-election-lease-duration ({lease:?}) must be longer than --leader-election-renew-deadline \
             ({renew:?}), that longer than --leader-election-retry-period ({retry:?}), and that longer than 0"
        );
        Ok(())
    }
}
