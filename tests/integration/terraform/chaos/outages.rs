//! Faults that last: the object says so and waits, the runner keeps its state, and all ends well when they pass.

use std::thread;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::site::Site;
use crate::support::{Aim, ApiProxy, Cluster, Controller, Fault, Namespace, is_running, wait_until};

const FIRST_APPLY: [&str; 2] = ["made base", "made top 1"];
const STATE_PATH: &str = "/secrets/tfstate-";
const RUNNER_HOLDS_STATE: &str = "The runner holds a state that can't be stored yet";

#[test]
fn a_full_quota_on_secrets_keeps_a_plan_back_and_a_state_in_its_runner() {
    let site = Site::on(Cluster::shared());
    fill_quota(&site.stack.ns);
    site.create();
    site.stack.wait_failed("exceeded quota");
    site.stack.ns.delete("ResourceQuota", "secrets");
    let plan = site.stack.wait_plan("");

    site.apply_halfway(&plan);
    fill_quota(&site.stack.ns);
    site.stack.release_apply();
    wait_with_state_in_runner(&site, "exceeded quota");
    site.stack.ns.delete("ResourceQuota", "secrets");
    assert_ends_well(&site, &plan, &FIRST_APPLY);
}

#[test]
fn an_apply_outlasts_writes_that_are_refused_or_hang_and_an_api_server_that_is_away() {
    let (cluster, proxy) = Cluster::behind_proxy();
    thread::scope(|threads| {
        threads.spawn(|| writes_are_refused(&cluster, &proxy));
        threads.spawn(|| a_write_hangs_and_lands_late(&cluster, &proxy));
    });
    the_api_server_is_away(&cluster, &proxy);
}

fn writes_are_refused(cluster: &Cluster, proxy: &ApiProxy) {
    let (site, plan) = planned(cluster);
    site.shut_gate();
    // Without the lock, or without the ledger, no apply begins.
    for path in ["/leases/", "/secrets/"] {
        proxy.plant(site.namespace(), Fault::Refuse, Aim::Path(path));
        site.stack.approve(&plan);
        wait_until("a second try", || proxy.tally(site.namespace()).struck.len() >= 2);
        site.stack.wait_failed(ApiProxy::REFUSAL);
        assert_eq!((site.history().len(), &site.ledger()["applies"]), (0, &json!(0)));
    }
    proxy.clear(site.namespace());

    site.apply_halfway(&plan);
    proxy.plant(site.namespace(), Fault::Refuse, Aim::Path("/secrets"));
    site.stack.release_apply();
    wait_with_state_in_runner(&site, ApiProxy::REFUSAL);
    proxy.clear(site.namespace());
    assert_ends_well(&site, &plan, &FIRST_APPLY);
}

fn a_write_hangs_and_lands_late(cluster: &Cluster, proxy: &ApiProxy) {
    let (site, first) = planned(cluster);
    site.stack.approve(&first);
    site.stack.wait_applied(&first);
    site.commit_second_edition();
    let second = site.stack.wait_plan(&first);

    // The write that hangs is of the state from halfway, which has no `top`.
    proxy.plant(site.namespace(), Fault::Hang, Aim::Path(STATE_PATH));
    site.shut_gate();
    site.stack.approve(&second);
    wait_until("a write to hang", || !proxy.tally(site.namespace()).struck.is_empty());
    // Later writes fail at once, so that only one has to time out.
    proxy.plant(site.namespace(), Fault::Refuse, Aim::Path("/secrets"));
    site.stack.release_apply();
    wait_until("the runner to hear why", || site.stack.runner_log().contains("the API server has not answered"));
    site.stack.wait_failed(RUNNER_HOLDS_STATE);
    assert_eq!(site.stored(), ["base", "top 1"]);
    proxy.clear(site.namespace());
    site.stack.wait_applied(&second);

    assert_eq!(proxy.deliver_hung(), 1);
    assert_ends_well(&site, &second, &["made base", "made top 1", "unmade top 1", "made top 2"]);
}

fn the_api_server_is_away(cluster: &Cluster, proxy: &ApiProxy) {
    cluster.controller().stop();
    cluster.controller().start_with(&["--leader-election-lease-duration=8s", "--leader-election-renew-deadline=6s"]);
    let [(applying, plan), (waiting, waiting_plan)] = [planned(cluster), planned(cluster)];
    applying.apply_halfway(&plan);
    let controller = cluster.controller().pid();

    proxy.go_away();
    applying.stack.release_apply();
    waiting.stack.approve(&waiting_plan);
    wait_until("the CLI to end", || applying.stack.runner_log().contains("Apply complete!"));
    let own = Namespace::open(&cluster.kubeconfig(), Controller::NAMESPACE);
    wait_until("the leader's Lease to run out", || has_run_out(&own.get("Lease", "furrow-leader")["spec"]));
    wait_until("the controller to stand by", || !cluster.controller().is_leading());
    assert_eq!((applying.stored(), waiting.history()), (vec!["base".to_owned()], Vec::new()));
    assert!(applying.lock_holder().is_string() && applying.stack.runner_pid().is_some());

    proxy.come_back();
    assert_ends_well(&applying, &plan, &FIRST_APPLY);
    assert_ends_well(&waiting, &waiting_plan, &FIRST_APPLY);
    assert!(is_running(controller));
}

fn planned(cluster: &Cluster) -> (Site<'_>, String) {
    let site = Site::on(cluster);
    site.create();
    let plan = site.stack.wait_plan("");
    (site, plan)
}

/// No new Secret can then be made.
fn fill_quota(ns: &Namespace) {
    let spec = json!({"hard": {"secrets": "0"}});
    ns.apply(json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "secrets"}, "spec": spec}));
    let probe = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "probe"}});
    wait_until("the quota to be enforced", || match ns.try_apply(&probe) {
        Ok(()) => {
            ns.delete("Secret", "probe");
            false
        }
        Err(refusal) => refusal.contains("exceeded quota"),
    });
}

/// For a first apply whose final state is refused with `words`.
#[track_caller]
fn wait_with_state_in_runner(site: &Site, words: &str) {
    wait_until("the CLI to end", || site.stack.runner_log().contains("Apply complete!"));
    let ready = site.stack.wait_failed(RUNNER_HOLDS_STATE);
    assert!(ready.message.contains(words), "{ready:?}");
    assert_eq!(site.stored(), ["base"]);
    assert!(site.lock_holder().is_string() && site.stack.runner_pid().is_some());
}

#[track_caller]
fn assert_ends_well(site: &Site, plan: &str, history: &[&str]) {
    site.stack.wait_applied(plan);
    let end = site.picture();
    assert_eq!(json!(site.stored()), end["resources"]);
    assert_eq!(json!([end["history"], end["lock"], end["hold"], end["setAside"]]), json!([history, null, null, []]));
}

fn has_run_out(lease: &Value) -> bool {
    let renewed: Timestamp = lease["renewTime"].as_str().unwrap().parse().unwrap();
    Timestamp::now() > renewed + SignedDuration::from_secs(lease["leaseDurationSeconds"].as_i64().unwrap())
}
