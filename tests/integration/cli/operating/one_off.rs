use serde_json::{Value, json};

use super::{Session, User, wait_reason};
use crate::cli::user::Ran;
use crate::support::{condition, is_ready};
use crate::terraform::stack::{KIND, MODULE, NAME, Stack, pending};

const ANNOTATION: &str = "furrow.dev/one-off";

fn is_at_rest(object: &Value) -> bool {
    is_ready(object) && pending(object).is_none() && object["metadata"]["annotations"][ANNOTATION].is_null()
}

#[test]
fn a_replacement_is_held_under_auto_can_be_withdrawn_and_happens_once() {
    let stack = Stack::applied(json!({}));
    let mut session = Session::of(&stack);
    session.run(&["replace app note", "replace app data.a.b", "replace apl a.b", "replace app --withdraw"]);
    session.run(&["replace app local_file.nose", "import app local_file.note x"]);
    assert!(is_at_rest(&stack.object()));
    let rules =
        json!([{"apiGroups": ["infra.contrib.fluxcd.io"], "resources": ["terraforms"], "verbs": ["get", "patch"]}]);
    session.run_as(&User::with_rules(&stack.ns, rules), &["replace app local_file.typo"]);
    stack.wait("recover", is_at_rest);

    session.run(&["replace app local_file.note"]);
    let (withdrawn, _) = stack.wait_held("OneOff");
    assert_eq!(condition(&stack.object(), "Drifted").status, "False");
    session.run(&["cancel app", "import app --withdraw", "replace app --withdraw"]);
    stack.approve(&withdrawn);
    stack.wait("rest", is_at_rest);

    session.run(&["replace app local_file.note --no-wait"]);
    let id = stack.wait_plan(&withdrawn);
    let annotation = stack.object()["metadata"]["annotations"][ANNOTATION].take();
    assert_eq!(stack.creations(), 1);
    stack.approve(&id);
    stack.wait_applied(&id);
    stack.wait("drop the request", is_at_rest);
    assert_eq!(session.wait_run("Applied")[0]["oneOff"], true);

    // As a restore of the object would.
    stack.ns.annotate(KIND, NAME, ANNOTATION, annotation.as_str().unwrap());
    stack.check();
    stack.wait("drop it again", is_at_rest);
    assert_eq!(stack.creations(), 2);

    stack.ns.annotate(KIND, NAME, ANNOTATION, "local_file.note");
    stack.wait_failed("can't be read, so remove it");
    session.run(&["replace app local_file.note"]);
    stack.edit(json!({"planOnly": true}));
    session.run(&["replace app local_file.note"]);
    session.assert_snapshot("replace");
}

#[test]
fn imports_add_up_to_one_plan_and_their_text_stays_text() {
    let stack = Stack::applied(json!({}));
    let mut session = Session::of(&stack);
    let (key, id) = (r#"a "b" ${c} ]"#, "-x\"\n}${file(\"/etc/hostname\")}%{ if true }\\");
    let more = r#"
resource "terraform_data" "plain" {}
resource "terraform_data" "keyed" { for_each = toset(["a \"b\" $${c} ]"]) }
"#;
    session.user.run("freeze app").succeeds();
    stack.push(&[("infra/main.tf", &format!("{MODULE}{more}"))]);
    wait_reason(&stack, "Frozen");

    session.run(&["import app terraform_data.uncoded x", "import app terraform_data.plain i-123"]);
    let address = format!("terraform_data.keyed[{}]", json!(key));
    Ran::of(session.user.command("import app --").args([&address, id])).succeeds();
    let summary = stack.object()["status"]["plan"]["summary"].take();
    assert_eq!(json!([summary["import"], summary["add"]]), json!([2, 0]));
    let plan = stack.wait_held("OneOff").0;
    stack.approve(&plan);
    wait_reason(&stack, "Frozen");
    session.user.run("thaw app").succeeds();
    stack.wait_applied(&plan);

    let resources = stack.state()["resources"].take();
    let (keyed, plain) = (&resources[1]["instances"][0], &resources[2]["instances"][0]);
    assert_eq!(
        json!([keyed["index_key"], keyed["attributes"]["id"], plain["attributes"]["id"]]),
        json!([key, id, "i-123"])
    );
    assert_eq!(condition(&stack.check(), "Ready").reason, "NoDrift");

    Ran::of(session.user.command("replace app").arg(&address)).succeeds();
    assert_eq!(stack.object()["status"]["plan"]["summary"]["destroy"], 1);
    session.assert_snapshot("import");
}
