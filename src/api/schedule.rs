//! Times by the clock.

api_struct! {
    /// Times by the clock.
    pub struct Schedule {
        required {
            /// Five fields, as in a CronJob.
            #[schemars(schema_with = "cron_line")]
            cron: String,
        }
        optional {
            /// Such as `Europe/Berlin`. The default is UTC.
            #[schemars(length(max = 64), pattern(TIME_ZONE))]
            time_zone: Option<String>,
        }
    }
}

pub(super) const TIME_ZONE: &str = "^([A-Za-z][-+/_A-Za-z0-9]*)?$";

/// Admission checks a line's shape, and the controller its values.
pub(super) fn cron_line(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    const FIELD: &str = "[-*?,/0-9A-Za-z]+";
    const WORDS: &str = "@(hourly|daily|midnight|weekly|monthly|yearly|annually)";
    schemars::json_schema!({
        "type": "string",
        "maxLength": 256,
        "x-kubernetes-validations": [{
            "rule": format!(r"self.matches(r'^\s*({WORDS}|{FIELD}(\s+{FIELD}){{4}})\s*$')"),
            "message": "write five fields (minute, hour, day, month, weekday) or a word such as @daily, and a time zone in timeZone",
        }],
    })
}
