use jiff::Timestamp;
use proptest::prelude::*;

use super::*;
use crate::conditions::Problem;
use crate::protocol::Summary;
use crate::review::forge::Light;
use crate::review::planning::{Finding, Outcome, Planned, Plans};
use crate::review::record::Effects;
use crate::store::Judgement;

const LIMIT: usize = 65_536;

fn changes(destroy: u32, text: &str, denied: Option<&str>) -> Finding {
    let judgement = Judgement { denied: denied.map(Into::into), ..Judgement::default() };
    Finding::Changes {
        summary: Summary { add: 1, destroy, ..Summary::default() },
        effects: Effects::None,
        text: text.into(),
        judgement,
    }
}

fn plans_of(findings: Vec<Finding>) -> Plans {
    let planned = |(number, finding)| Planned {
        object: ObjectKey::new("ns", format!("o{number}")),
        stamp: String::new(),
        applies: 0,
        finding,
    };
    Plans { onto: "b".repeat(40), objects: findings.into_iter().enumerate().map(planned).collect() }
}

fn merge() -> Merge {
    Merge { commit: "c".repeat(40), seen_at: Timestamp::UNIX_EPOCH, is_fetched: true, outran_review: true }
}

fn body(outcome: &Outcome, lead: &str) -> String {
    let plans = plans(&"a".repeat(40), outcome, |key| key.name.clone(), room_for_plans(LIMIT), Timestamp::UNIX_EPOCH);
    whole(&ObjectKey::new("n".repeat(63), "p".repeat(253)), lead, &plans)
}

#[test]
fn destroys_come_first_and_a_denial_fails() {
    let findings =
        vec![Finding::Unchanged, changes(0, "", None), changes(0, "", Some("no | way")), changes(2, "", None)];
    let outcome = Ok(plans_of(findings));
    let body = body(&outcome, "");
    let rows: Vec<_> = body.lines().filter(|line| line.starts_with("| `")).collect();
    let expected = [
        "| `o3` | 1 | 0 | **2** | Planned |",
        "| `o2` | 1 | 0 | 0 | **Denied by policy**: `no ¦ way` |",
        "| `o1` | 1 | 0 | 0 | Planned |",
        "| `o0` | 0 | 0 | 0 | No changes |",
    ];
    assert_eq!(rows, expected);
    let check = verdict(&outcome);
    assert_eq!((check.light, check.description.as_str()), (Light::Failure, "Failed or denied: o2"));
}

#[test]
fn any_number_of_plans_fits_with_the_longest_lead_and_short_ones_stay_whole() {
    let (long, fate) = ("é = \"```\" @x\n".repeat(9000), Fate::Failed("x".repeat(200)));
    let lead = merged(&merge(), &vec![("o".repeat(253), &fate); 500], true);
    for (count, text) in [(1, &long[..]), (30, &long), (3000, "+ it\n+ that")] {
        let mut findings: Vec<_> = (0..count).map(|_| changes(0, text, None)).collect();
        findings.push(changes(1, "short\nand whole", None));
        let body = body(&Ok(plans_of(findings)), &lead);
        assert!(body.len() <= LIMIT && body.contains("\nshort\nand whole\n```"), "{count}: {}", body.len());
        assert_eq!(body.contains("[cut to fit"), count < 3000);
    }
    assert!(body(&Err(Problem::retry("Failed", "@".repeat(LIMIT))), &lead).len() <= LIMIT);
}

#[test]
fn a_lead_can_be_replaced_and_leaves_the_plans() {
    let outcome = Ok(plans_of(vec![changes(0, DIVIDER, None)]));
    let kept = plans_in(&body(&outcome, CLOSED).replace('\n', "\r\n"));
    assert_eq!(whole(&ObjectKey::new("n".repeat(63), "p".repeat(253)), "", &kept), body(&outcome, ""));
}

#[test]
fn only_a_persons_own_word_asks_for_a_plan() {
    for body in ["!replan", "Fixed the Secret.\r\n!replan, please"] {
        assert!(asks_for_plan(body), "{body}");
    }
    for body in ["> !replan", "!replanned", "try `!replan`", &whole(&ObjectKey::new("a", "b"), "", "!replan")] {
        assert!(!asks_for_plan(body), "{body}");
    }
}

proptest! {
    #[test]
    fn no_text_ends_its_fence_mentions_anyone_or_runs_an_action(text in r"(`|```|\n|\r|\x00|/merge|@all| |>>>|</details>|\||a){0,30}") {
        let findings = vec![changes(0, &text, Some(&text)), Finding::Failed(Problem::retry("Failed", text.as_str()))];
        let body = body(&Ok(plans_of(findings)), &merged(&merge(), &[("o".into(), &Fate::Failed(text.clone()))], false));
        prop_assert_eq!(body.matches("```").count(), 4);
        prop_assert_eq!(body.lines().filter(|line| line.starts_with("</details>")).count(), 2);
        prop_assert!(!body.contains('\r') && !body.contains("\n/") && !body.contains("\n>"));
        prop_assert!(body.match_indices("@all").all(|(at, _)| body[..at].ends_with(|it: char| it.is_ascii_alphanumeric())));
        let outside = body.split("```").step_by(2).flat_map(|part| part.split('`').step_by(2)).collect::<String>();
        prop_assert!(!outside.contains('@') && !outside.contains("/merge"), "{}", body);
    }
}
