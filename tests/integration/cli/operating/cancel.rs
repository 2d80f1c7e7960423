use std::fs;

use serde_json::json;

use super::{Session, User, wait_reason};
use crate::support::wait_until;
use crate::terraform::stack::{LEASE, MODULE, Stack};

#[test]
fn a_cancelled_apply_keeps_its_state_and_the_next_plan_is_held() {
    let stack = Stack::applied(json!({}));
    let mut session = Session::of(&stack);
    session.run(&["cancel app", "cancel apl"]);

    let ordered = MODULE.replace("  provisioner", "  depends_on = [terraform_data.first]\n  provisioner");
    let module = format!("resource \"terraform_data\" \"first\" {{}}\n{ordered}");
    stack.hold_apply(|| drop(stack.push(&[("infra/main.tf", &module), ("infra/edition", "2")])));
    let runner = stack.runner_pid();
    stack.wait("say so", |it| it["status"]["plan"]["pending"].is_string());
    let rules = json!([{"apiGroups": ["infra.contrib.fluxcd.io"], "resources": ["terraforms"], "verbs": ["get"]}]);
    session.run_as(&User::with_rules(&stack.ns, rules), &["cancel app"]);
    session.run(&["cancel app"]);
    let resources = stack.state()["resources"].take();
    assert_eq!(json!([resources[0]["instances"][0]["status"], resources[1]["name"]]), json!(["tainted", "first"]));
    assert!(stack.ns.get("Lease", LEASE)["spec"]["holderIdentity"].is_null());
    assert_eq!(stack.runner_pid(), runner);
    session.wait_run("Cancelled");

    stack.release_apply();
    stack.check();
    let (id, message) = stack.wait_held("Cancelled");
    assert!(message.starts_with("A run was cancelled by ") && !message.ends_with("someone"), "{message}");
    assert_eq!(stack.creations(), 2);

    // An approval whose apply has not begun is taken back too.
    session.user.run("freeze app").succeeds();
    stack.approve(&id);
    wait_reason(&stack, "Frozen");
    session.run(&["cancel app"]);
    session.user.run("thaw app").succeeds();
    let id = stack.wait_plan(&id);
    assert_eq!(stack.creations(), 2);
    stack.approve(&id);
    stack.wait_applied(&id);
    stack.push(&[("infra/edition", "3")]);
    stack.wait_note("hello 3");
    session.assert_snapshot("cancel");
}

#[test]
fn a_cancelled_plan_is_not_applied() {
    let stack = Stack::new();
    let (session, pipe) = (Session::of(&stack), stack.file("pipe"));
    // The CLI waits for what is written into it.
    rustix::fs::mknodat(rustix::fs::CWD, &pipe, rustix::fs::FileType::Fifo, 0o600.into(), 0).unwrap();
    let module = format!("{MODULE}\noutput \"slow\" {{ value = file(\"${{var.cloud}}/pipe\") }}");
    stack.push(&[("infra/main.tf", &module)]);
    stack.create(json!({"approvePlan": "auto"}));
    let writer = fs::File::options().write(true).open(&pipe).unwrap();

    let mut terminal = session.user.terminal("cancel app");
    terminal.wait_for("the CLI has yet to stop");
    wait_until("the runner to hear", || stack.runner_log().contains("Interrupt received"));
    fs::remove_file(&pipe).unwrap();
    fs::write(&pipe, "").unwrap();
    drop(writer);
    let (code, screen) = terminal.finish();
    assert!(code == 0 && screen.contains("Nothing was applied."), "{screen}");
    assert_eq!(session.wait_run("Cancelled")[0]["kind"], "Plan");
    stack.check();
    stack.wait_held("Cancelled");
    assert_eq!(stack.note(), None);
}
