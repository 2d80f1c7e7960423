//! What one check and one change cost, beside the bare CLI.

use std::net::Ipv4Addr;

use serde_json::json;

use crate::bare::Bare;
use crate::modules;
use crate::report::{self, medians, time};
use crate::site::{Converged, Site};
use crate::support::Moto;

const CHECK: [&str; 1] = ["plan -detailed-exitcode"];
const CHANGE: [&str; 4] = ["init", "plan -out=saved", "show -json saved", "apply saved"];
const UPSTREAM_CHECK: [&str; 4] = ["init -upgrade", "workspace select default", CHECK[0], "output -json"];

pub fn measure() {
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
    let [upstream] = medians(3, |_| [check_as_upstream(&site, &object, &module)]);
    let gain = upstream / check;
    let furrow = format!("{} ({gain:.2} × faster)", time(check));
    report::row("The same, beside tofu-controller's commands", furrow, time(upstream), "≥ 2.5 × faster", gain >= 2.5);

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

/// In a new folder, on the object's own state. It leaves out the start of a pod and any download.
fn check_as_upstream(site: &Site, object: &Converged, module: &str) -> f64 {
    let ns = &object.ns;
    let backend = json!({"secret_suffix": Converged::NAME, "namespace": ns.name(), "config_path": ns.kubeconfig()});
    let bare = Bare::new(site, module);
    bare.write("backend.tf.json", &json!({"terraform": {"backend": {"kubernetes": backend}}}).to_string());
    bare.run(&UPSTREAM_CHECK)
}
