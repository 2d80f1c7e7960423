//! Times by the clock.

api_struct! {
    /// Times by the clock.
    pub struct Schedule {
        required {
            /// Five fields, as in a CronJob.
            cron: String,
        }
        optional {
            /// Such as `Europe/Berlin`. The default is UTC.
            time_zone: Option<String>,
        }
    }
}
