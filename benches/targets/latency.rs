//! What one check and one change cost, beside the bare CLI.

use std::net::Ipv4Addr;

use serde_json::json;

use crate::bare::Bare;
use crate::modules;
use crate::packed_mirror::PackedMirror;
use crate::report::{self, medians, time};
use crate::site::{Converged, Site};
use crate::support::Moto;

const CHECK: [&str; 1] = ["plan -detailed-exitcode"];
const CHANGE: [&str; 4] = ["init", "plan -out=saved", "show -json saved", "apply saved"];
const UPSTREAM_CHECK: [&str; 4] = ["init -upgrade", "workspace select default", CHECK[0], "output -json"];

pub fn aws() {
    let (site, moto) = (Site::start(), Moto::start(Ipv4Addr::LOCALHOST.into()));

    let module = |edition| modules::aws("4.67.0", &moto, edition);
    let (object, bare) = (site.converge(&module(0)), Bare::applied(&site, &module(0)));
    let [check, plan] = medians(5, |_| [object.check(), bare.run(&CHECK)]);
    report::ratio("A check, AWS provider 4.67", check, plan, 1.10);
    changes("A change, AWS provider 4.67", &object, &bare, 3, module);

    let module = modules::aws("6.46.0", &moto, 0);
    let (object, bare) = (site.converge(&module), Bare::applied(&site, &module));
    let [check, plan] = medians(5, |_| [object.check(), bare.run(&CHECK)]);
    report::ratio("A check, AWS provider 6.46", check, plan, 1.10);
    beside_upstream(&site, &object, &module, check);
}

pub fn small() {
    let site = Site::start();
    let (object, bare) = (site.converge(&modules::small(0)), Bare::applied(&site, &modules::small(0)));
    let [check, plan] = medians(21, |_| [object.check(), bare.run(&CHECK)]);
    let furrow = format!("{} ({} over)", time(check), time(check - plan));
    report::row("A check, small module", furrow, time(plan), "≤ 100 ms over", check - plan <= 0.1);
    changes("A change, small module", &object, &bare, 7, modules::small);
}

fn changes(what: &str, object: &Converged, bare: &Bare, rounds: usize, module: impl Fn(usize) -> String) {
    let [furrow, baseline] = medians(rounds, |round| {
        let edited = module(round + 1);
        bare.write("main.tf", &edited);
        [object.change(&edited), bare.run(&CHANGE)]
    });
    report::ratio(what, furrow, baseline, 1.15);
}

/// Each replay is in a new folder, on the object's own state. It leaves out the start of a pod and the network.
fn beside_upstream(site: &Site, object: &Converged, module: &str, check: f64) {
    let ns = &object.ns;
    let backend = json!({"secret_suffix": Converged::NAME, "namespace": ns.name(), "config_path": ns.kubeconfig()});
    let replay = |bare: Bare| {
        bare.write("backend.tf.json", &json!({"terraform": {"backend": {"kubernetes": backend}}}).to_string());
        bare.run(&UPSTREAM_CHECK)
    };
    let mirror = PackedMirror::of_aws("6.46.0");
    let [packed, unpacked] = medians(3, |_| {
        [replay(Bare::new(site, module).with_config(&mirror.config())), replay(Bare::new(site, module))]
    });
    let beside = |baseline: f64| format!("{} ({:.2} × faster)", time(check), baseline / check);
    let what = "The same, beside tofu-controller's commands in a new runner";
    report::row(what, beside(packed), time(packed), "≥ 2.5 × faster", packed / check >= 2.5);
    report::aside("The same, if its image has the provider unpacked", beside(unpacked), time(unpacked));
}
