use super::*;

fn at(time: &str) -> Timestamp {
    format!("2027-{time}Z").parse().unwrap()
}

fn windows(windows: &[(&str, &str, &str)]) -> Value {
    let window = |(kind, cron, duration): &(_, _, _)| json!({"type": kind, "cron": cron, "duration": duration});
    json!({"windows": windows.iter().map(window).collect::<Vec<_>>()})
}

#[test]
fn an_allow_window_is_open_from_its_start_to_just_before_its_end() {
    let window = json!({"type": "allow", "cron": "0 9 * * 1-5", "duration": "8h", "timeZone": "Europe/Berlin"});
    let guard = guard_of(&[("office", json!({"windows": [window]}))]);
    assert_eq!(guard.closed(at("03-26 07:59:59")).unwrap().until, Some(at("03-26 08:00")));
    for open in ["03-26 08:00", "03-26 15:59:59.9"] {
        assert_eq!((guard.closed(at(open)), guard.closes_at(at(open))), (None, Some(at("03-26 16:00"))));
    }
    // The clocks change over that weekend.
    let message = "PlanPolicy office allows no apply until 2027-03-29T07:00:00Z".to_owned();
    assert_eq!(guard.closed(at("03-26 16:00")), Some(Closed { until: Some(at("03-29 07:00")), message }));
    assert_eq!(guard.closes_at(at("03-26 16:00")), Some(at("03-26 16:00")));
}

#[test]
fn windows_that_touch_or_overlap_join_up_and_deny_wins() {
    let spec = windows(&[
        ("allow", "0 8 * * *", "2h"),
        ("allow", "0 10-12 * * *", "90m"),
        ("deny", "0 9 2 * *", "1h"),
        ("deny", "30 9 2 * *", "2h"),
    ]);
    let guard = guard_of(&[("p", spec)]);
    assert_eq!(guard.closes_at(at("01-01 08:00")), Some(at("01-01 13:30")));
    assert_eq!(guard.closes_at(at("01-02 08:00")), Some(at("01-02 09:00")));
    assert_eq!(guard.closed(at("01-02 09:00")).unwrap().until, Some(at("01-02 11:30")));
}

#[test]
fn every_policy_must_be_open() {
    let guard = guard_of(&[
        ("mornings", windows(&[("allow", "0 8 * * *", "4h")])),
        ("freeze", windows(&[("deny", "0 0 2 1 *", "36h")])),
        ("elsewhere", windows(&[("deny", "0 0 1 6 *", "1h")])),
    ]);
    let closed = guard.closed(at("01-01 13:00")).unwrap();
    assert_eq!(closed.message, "PlanPolicies freeze, mornings allow no apply until 2027-01-04T08:00:00Z");
    assert_eq!(
        (Guard::default().closed(at("01-01 00:00")), Guard::default().closes_at(at("01-01 00:00"))),
        (None, None)
    );
}

#[test]
fn a_search_for_what_never_comes_ends() {
    let now = at("01-01 00:00");
    let apart = [("a", windows(&[("allow", "0 8 * * *", "1h")])), ("b", windows(&[("allow", "0 9 * * *", "1h")]))];
    for guard in [guard_of(&apart), guard_of(&[("p", windows(&[("deny", "* * * * *", "1m")]))])] {
        let closed = guard.closed(now).unwrap();
        assert!(closed.until.is_none() && closed.message.ends_with("no opening is in sight"), "{closed:?}");
    }
    let always = guard_of(&[("p", windows(&[("allow", "* * * * *", "1m")]))]);
    assert_eq!((always.closed(now), always.closes_at(now)), (None, Some(at("01-08 00:00"))));
}

#[test]
fn a_window_that_cannot_be_read_keeps_closed() {
    for (window, fault) in [
        (("deny", "0 25 * * *", "1h"), r#"has the hour "25""#),
        (("deny", "@daily", "1d"), "is not a duration"),
        (("allow", "@daily", "0s"), "under a second"),
        (("maybe", "@daily", "1h"), "unknown variant"),
    ] {
        let spec = windows(&[("allow", "@daily", "24h"), window]);
        let named = Policy::read("p", &spec).faults().remove(0);
        assert!(named.starts_with("spec.windows[1] can't be read") && named.contains(fault), "{named}");
        let message = format!("PlanPolicy p allows no apply until it is mended: {named}");
        assert_eq!(guard_of(&[("p", spec)]).closed(at("01-01 12:00")), Some(Closed { until: None, message }));
    }
}
