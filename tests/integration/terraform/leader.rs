//! Two controllers, one Lease, and what happens to an apply when the lead changes.

mod balancer;

use std::fs;

use serde_json::{Value, json};

use self::balancer::Balancer;
use super::stack::{KIND, LEASE, NAME, Stack};
use crate::support::{
    Cluster, Controller, Namespace, Signal, block_on, http_get, is_ready, scratch, send_signal, wait_until,
};

const IDENTITY: &str = "furrow-identity";
/// For a controller whose Lease a test waits out.
const SHORT_LEASE: [&str; 3] = [
    "--leader-election-lease-duration=10s",
    "--leader-election-renew-deadline=8s",
    "--leader-election-retry-period=500ms",
];
/// No wait in a test outlasts it, so whoever leads after its holder has not waited.
const LONG_LEASE: [&str; 3] = [
    "--leader-election-lease-duration=1h",
    "--leader-election-renew-deadline=50m",
    "--leader-election-retry-period=500ms",
];

/// Two controllers behind one address, with one `--data-dir`, so that both know the runners.
struct Pair<'a> {
    cluster: &'a Cluster,
    first: &'a Controller,
    second: Controller,
    service: Balancer,
    home: Namespace,
}

impl Pair<'_> {
    fn start(&self, controller: &Controller, lease: [&str; 3]) {
        let url = format!("--runner-url=https://{}", self.service.address);
        controller.start_with(&[&lease[..], &[&url, "--cert-validity-duration=30s"]].concat());
    }

    fn holder(&self) -> Value {
        self.home.get("Lease", "furrow-leader")["spec"]["holderIdentity"].take()
    }

    /// The certificate that `controller` shows a runner that trusts `ca`, and the answer's status.
    fn dial(&self, controller: &Controller, ca: &str) -> Option<(Vec<u8>, u16)> {
        let ca = reqwest::Certificate::from_pem(ca.as_bytes()).unwrap();
        block_on(async {
            let client = reqwest::Client::builder().no_proxy().tls_certs_only([ca]).tls_info(true).build().unwrap();
            let answer = client.post(format!("https://{}/v1/a/b/next", controller.runner_addr)).send().await.ok()?;
            let certificate = answer.extensions().get::<reqwest::tls::TlsInfo>()?.peer_certificate()?;
            Some((certificate.to_vec(), answer.status().as_u16()))
        })
    }
}

#[test]
fn the_lead_changes_hands_and_no_apply_is_harmed() {
    let cluster = Cluster::start_with(&LONG_LEASE);
    let (first, home) = (cluster.controller(), Namespace::open(&cluster.kubeconfig(), Controller::NAMESPACE));
    let pair = Pair { cluster: &cluster, first, second: first.replica(true), service: Balancer::start(), home };
    pair.service.send_to(&[pair.second.runner_addr, first.runner_addr]);

    a_restart_leads_at_once(&pair);
    let stack = an_apply_outlives_a_new_authority_and_the_leader(&pair);
    a_paused_leader_does_nothing_when_it_wakes(&pair, &stack);
    a_leader_that_stops_hands_over_at_once(&pair);
    a_controller_outwaits_the_api_server_and_holds_an_apply_whose_runner_it_cannot_see(&pair, &stack);
}

fn a_restart_leads_at_once(pair: &Pair) {
    let holder = pair.holder();
    pair.first.kill();
    pair.start(pair.first, SHORT_LEASE);
    assert!(pair.first.is_leading());
    assert_eq!(pair.holder(), holder);
}

fn an_apply_outlives_a_new_authority_and_the_leader<'a>(pair: &Pair<'a>) -> Stack<'a> {
    let Pair { first, second, home, .. } = pair;
    pair.start(second, SHORT_LEASE);
    let before = home.secret(IDENTITY);
    let status = |controller| pair.dial(controller, &before["ca.crt"]).unwrap().1;
    assert_eq!((status(first), status(second), second.is_leading()), (401, 503, false));
    assert_eq!(http_get(&format!("http://{}/gitrepository/a/b/c", second.artifact_addr)).unwrap().0, 503);

    let shown = pair.dial(first, &before["ca.crt"]).unwrap().0;
    let stack = Stack::on(pair.cluster);
    stack.hold_apply(|| stack.create(json!({"approvePlan": "auto"})));
    assert!(!second.metrics().contains(stack.ns.name()), "the standby has reconciled");
    wait_until("a renewed certificate", || pair.dial(first, &before["ca.crt"]).unwrap().0 != shown);

    let replace = |how: &dyn Fn()| {
        let former = home.get("Secret", IDENTITY)["data"].take();
        how();
        home.wait_for("Secret", IDENTITY, "be replaced", |it| {
            former.as_object().unwrap().iter().all(|(key, value)| it["data"][key] != *value)
        });
        let ca = &home.secret(IDENTITY)["ca.crt"];
        wait_until("both to follow", || pair.dial(first, ca).and(pair.dial(second, ca)).is_some());
    };
    replace(&|| home.annotate("Secret", IDENTITY, "furrow.dev/rotate", "true"));
    replace(&|| home.delete("Secret", IDENTITY));

    let runner = stack.runner_pid();
    first.kill();
    stack.release_apply();
    assert!(stack.wait_note("hello 1")["status"]["plan"]["hold"].is_null());
    assert!(second.is_leading());
    assert_eq!((stack.state()["outputs"]["note"]["value"].take(), stack.creations()), (json!("hello 1"), 1));
    assert!(stack.ns.get("Lease", LEASE)["spec"]["holderIdentity"].is_null());

    stack.check();
    assert_ne!(stack.runner_pid(), runner, "a runner of the former authority has taken another job");
    stack
}

fn a_paused_leader_does_nothing_when_it_wakes(pair: &Pair, warm: &Stack) {
    let (old, new) = (&pair.second, pair.first);
    pair.start(new, LONG_LEASE);
    send_signal(old.pid(), Signal::STOP);
    pair.service.send_to(&[new.runner_addr]);
    let stack = Stack::on(pair.cluster).apply_first(json!({}));

    // With the new leader paused in turn, any write is the old one's, and it has cause for many.
    send_signal(new.pid(), Signal::STOP);
    for stack in [&stack, warm] {
        stack.edit(json!({"vars": stack.vars(json!({"word": "goodbye"}))}));
    }
    let everything = || {
        let kinds = [KIND, "GitRepository", "Secret", "ConfigMap", "Lease"];
        [&stack, warm].map(|stack| (kinds.map(|kind| stack.ns.list(kind)), stack.runner_pid()))
    };
    let (before, holder, logged) = (everything(), pair.holder(), old.log().len());
    send_signal(old.pid(), Signal::CONT);
    wait_until("it to stand by", || old.log()[logged..].contains("standing by"));
    assert!(everything() == before && pair.holder() == holder, "{}", &old.log()[logged..]);
    assert!(!old.is_leading() && !old.metrics().contains("furrow_ready{"));

    send_signal(new.pid(), Signal::CONT);
    pair.service.send_to(&[old.runner_addr, new.runner_addr]);
    for stack in [&stack, warm] {
        stack.wait_note("goodbye 1");
        assert_eq!(stack.creations(), 2);
    }
}

fn a_leader_that_stops_hands_over_at_once(pair: &Pair) {
    pair.first.stop();
    wait_until("the other to lead again", || pair.second.is_leading());
}

fn a_controller_outwaits_the_api_server_and_holds_an_apply_whose_runner_it_cannot_see(pair: &Pair, stack: &Stack) {
    let (api, dir) = (Balancer::start(), scratch());
    let kubeconfig = fs::read_to_string(pair.cluster.kubeconfig()).unwrap();
    let server = regex::Regex::new(r"127\.0\.0\.1:\d+").unwrap().find(&kubeconfig).unwrap().as_str();
    fs::write(dir.path().join("kubeconfig"), kubeconfig.replace(server, &api.address.to_string())).unwrap();
    let apart = pair.first.replica(false).with_kubeconfig(dir.path().join("kubeconfig"));
    let readiness = || http_get(&format!("http://{}/readyz", apart.health_addr)).unwrap().0;

    apart.start_until("healthz", &SHORT_LEASE);
    wait_until("it to say why it waits", || apart.log().contains("waiting for the API server"));
    assert_eq!(readiness(), 503);
    api.send_to(&[server.parse().unwrap()]);
    wait_until("it to be ready", || readiness() == 200);

    stack.hold_apply(|| drop(stack.push(&[("infra/edition", "2")])));
    pair.second.stop();
    stack.wait("be held", |it| it["status"]["plan"]["hold"]["reason"] == "ApplyInterrupted");
    stack.release_apply();

    api.send_to(&[]);
    wait_until("it to stop leading", || !apart.is_leading());
    api.send_to(&[server.parse().unwrap()]);
    wait_until("it to lead again", || apart.is_leading());
    assert!(is_ready(&stack.ns.reconcile("GitRepository", NAME)));
    assert_eq!(stack.creations(), 3);
}
