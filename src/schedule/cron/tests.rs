use proptest::prelude::*;

use super::*;

/// Times are in UTC, to the minute.
#[track_caller]
fn assert_times(line: &str, zone: &str, from: &str, wanted: &[&str]) {
    let cron = Cron::parse(line, Some(zone)).unwrap();
    let first = cron.next_after(format!("{from}Z").parse().unwrap());
    let times = std::iter::successors(first, |time| cron.next_after(*time)).take(wanted.len());
    let times: Vec<_> = times.map(|time| time.strftime("%F %R").to_string()).collect();
    assert_eq!(times, wanted, "{line} in {zone}");
}

#[test]
fn reads_lines_as_kubernetes_does() {
    for (line, wanted) in [
        ("*/20 * * * *", ["2027-01-01 00:20", "2027-01-01 00:40", "2027-01-01 01:00"]),
        ("50/5 3 * * ?", ["2027-01-01 03:50", "2027-01-01 03:55", "2027-01-02 03:50"]),
        (" 0 9-17/8 * * MON-fri ", ["2027-01-01 09:00", "2027-01-01 17:00", "2027-01-04 09:00"]),
        ("0 0 31 jan,Apr,may *", ["2027-01-31 00:00", "2027-05-31 00:00", "2028-01-31 00:00"]),
        // The day or the weekday, and a star with a step counts as naming days.
        ("0 0 5 * 1", ["2027-01-04 00:00", "2027-01-05 00:00", "2027-01-11 00:00"]),
        ("0 0 */5 * 1", ["2027-01-04 00:00", "2027-01-06 00:00", "2027-01-11 00:00"]),
        ("0 0 */1 * 1", ["2027-01-04 00:00", "2027-01-11 00:00", "2027-01-18 00:00"]),
        ("0 0 30 2 1", ["2027-02-01 00:00", "2027-02-08 00:00", "2027-02-15 00:00"]),
        ("0 0 29 2 *", ["2028-02-29 00:00", "2032-02-29 00:00", "2036-02-29 00:00"]),
        ("@hourly", ["2027-01-01 01:00", "2027-01-01 02:00", "2027-01-01 03:00"]),
        ("@daily", ["2027-01-02 00:00", "2027-01-03 00:00", "2027-01-04 00:00"]),
        ("@weekly", ["2027-01-03 00:00", "2027-01-10 00:00", "2027-01-17 00:00"]),
        ("@monthly", ["2027-02-01 00:00", "2027-03-01 00:00", "2027-04-01 00:00"]),
        ("@yearly", ["2028-01-01 00:00", "2029-01-01 00:00", "2030-01-01 00:00"]),
    ] {
        assert_times(line, "", "2027-01-01 00:00", &wanted);
    }
    assert_times("0 0 29 2 *", "UTC", "2096-02-29 00:00", &["2104-02-29 00:00"]);
}

#[test]
fn says_what_is_wrong() {
    for (line, fault) in [
        ("", "and has 0"),
        ("0 0 0 * * *", "and has 6"),
        ("60 * * * *", r#"the minute "60", which is not from 0 to 59"#),
        ("* * 0 * *", r#"the day "0""#),
        ("* * L * *", r#"the day "L""#),
        ("* * * * 7", r#"the weekday "7", which is not from 0 to 6"#),
        ("* * * * 1#2", r#"the weekday "1#2""#),
        ("* 22-2 * * *", "runs backwards"),
        ("*/0 * * * *", "step"),
        ("*/2/2 * * * *", "step"),
        (", * * * *", "has no minute"),
        ("0 0 30 2 *", "never comes"),
        ("@every 1h", "is not @hourly"),
        ("CRON_TZ=UTC 0 * * * *", "use the field timeZone"),
    ] {
        let error = Cron::parse(line, None).unwrap_err().to_string();
        assert!(error.contains(fault), "{error}");
    }
    for zone in ["Local", "Mars/Olympus", "+02:00"] {
        assert_eq!(Cron::parse("@daily", Some(zone)), Err(InvalidSchedule::Zone(zone.into())));
    }
}

#[test]
fn a_skipped_time_comes_once_as_the_gap_ends() {
    let wanted = ["2027-03-27 01:15", "2027-03-27 01:45", "2027-03-28 01:00", "2027-03-29 00:15"];
    assert_times("15,45 2 * * *", "Europe/Berlin", "2027-03-27 00:00", &wanted);
    assert_times("@daily", "America/Havana", "2027-03-13 06:00", &["2027-03-14 05:00", "2027-03-15 04:00"]);
    // Samoa skipped 30 December 2011.
    assert_times("0 12 * * *", "Pacific/Apia", "2011-12-29 23:00", &["2011-12-30 10:00", "2011-12-30 22:00"]);
}

#[test]
fn a_repeated_time_comes_once_unless_the_line_names_every_hour() {
    assert_times("30 2 * * *", "Europe/Berlin", "2027-10-30 12:00", &["2027-10-31 00:30", "2027-11-01 01:30"]);
    assert_times("30 2 * * *", "Europe/Berlin", "2027-10-31 01:10", &["2027-11-01 01:30"]);
    let wanted = ["2027-10-31 00:30", "2027-10-31 01:00", "2027-10-31 01:30", "2027-10-31 02:00"];
    assert_times("*/30 * * * *", "Europe/Berlin", "2027-10-31 00:00", &wanted);
}

#[test]
fn the_ends_of_time_are_no_trouble() {
    let cron = Cron::parse("@daily", Some("Asia/Tokyo")).unwrap();
    assert_eq!(cron.next_after(Timestamp::MAX), None);
    assert!(cron.next_after(Timestamp::MIN).is_some());
}

proptest! {
    #[test]
    fn any_line_is_refused_or_has_a_next_time(line in "([-*?,/0-9]{1,3} ){5}|.{0,20}") {
        if let Ok(cron) = Cron::parse(&line, None) {
            let now = Timestamp::from_second(1_800_000_000).unwrap();
            prop_assert!(cron.next_after(now) > Some(now));
        }
    }

    /// Around the changes of 2027 in Berlin, and on Lord Howe Island, whose clocks move by half an hour.
    #[test]
    fn the_next_time_is_the_same_from_any_moment_before_it(
        (zone, change) in prop::sample::select(vec![
            ("Europe/Berlin", "2027-03-28T01:00Z"),
            ("Europe/Berlin", "2027-10-31T01:00Z"),
            ("Australia/Lord_Howe", "2027-04-03T15:00Z"),
            ("Australia/Lord_Howe", "2027-10-02T15:30Z"),
        ]),
        line in r"([0-5][0-9]|\*/[1-9]) ([0-3]|\*|1-3) \* \* \*",
        shift in -7200..7200i64,
        part in 0.0..1.0f64,
    ) {
        let cron = Cron::parse(&line, Some(zone)).unwrap();
        let at = |second| Timestamp::from_second(second).unwrap();
        let from = change.parse::<Timestamp>().unwrap().as_second() + shift;
        let next = cron.next_after(at(from)).unwrap();
        let wait = next.as_second() - from;
        prop_assert!((1..=DAY + 3600).contains(&wait));
        prop_assert_eq!(cron.next_after(at(from + (wait as f64 * part) as i64)), Some(next));
    }
}
