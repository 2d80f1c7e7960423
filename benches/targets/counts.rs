//! Processes, writes and plans, which are the same on any machine.

use std::time::{Duration, Instant};

use crate::modules;
use crate::report::{self, time};
use crate::site::{GIT_REPOSITORY, SOURCE, Site, TERRAFORM, object, revision, source};
use crate::support::{Registry, Repo, is_ready};
use crate::watch::Watch;

const MODULES: usize = 500;
const COLD_OBJECTS: usize = 50;

pub fn one_object() {
    let (site, proxy) = Site::counting_behind_proxy();
    let object = site.converge(&modules::small(0));
    let cost = |work: &dyn Fn()| {
        site.usage().until_quiet();
        let starts = site.cli_starts().len();
        proxy.clear(object.ns.name());
        work();
        site.usage().until_quiet();
        (site.cli_starts().len() - starts, proxy.tally(object.ns.name()).writes.len())
    };
    // The first check after an apply changes the status's reasons.
    object.check();

    let (processes, writes) = cost(&|| _ = object.check());
    report::count("CLI processes for a warm check", processes, 1);
    report::count("Kubernetes writes for a clean check", writes, 1);
    let (processes, _) = cost(&|| _ = object.change(&modules::small(1)));
    report::row("CLI processes for a warm change", processes, "", "≤ 4", processes <= 4);

    // By its interval, since a request would have to be answered in the status.
    let edited = object.ns.patch(GIT_REPOSITORY, SOURCE, serde_json::json!({"spec": {"interval": "1s"}}));
    let generation = &edited["metadata"]["generation"];
    object.ns.wait_for(GIT_REPOSITORY, SOURCE, "see the edit", |it| it["status"]["observedGeneration"] == *generation);
    let listings = || object.repo.http_server().requests().listings;
    let (_, writes) = cost(&|| {
        let before = listings();
        crate::support::wait_until("three polls", || listings() > before + 3);
    });
    report::count("Kubernetes writes for polls that find nothing", writes, 0);
}

pub fn downloads() {
    let (registry, repo) = (Registry::start(), Repo::http());
    registry.publish("random", "1.0.0");
    repo.commit(&[("module/main.tf", &modules::small(0))]);
    let cluster = registry.cluster(&[&format!("--concurrent={COLD_OBJECTS}")]);
    let ns = cluster.namespace().with_timeout(Duration::from_secs(600));
    let names: Vec<String> = (0..COLD_OBJECTS).map(|number| format!("cold-{number}")).collect();
    for name in &names {
        let mut manifest = object(name, "module");
        manifest["spec"]["runnerPodTemplate"] = Registry::template("tofu", &[]);
        ns.apply(manifest);
    }
    // Last, so that all start together.
    ns.apply(source(&repo.url()));
    names.iter().for_each(|name| _ = ns.wait_ready(TERRAFORM, name));
    let state = registry.state();
    let what = format!("Downloads of a provider, for {COLD_OBJECTS} objects that start cold at once");
    report::count(&what, state.downloads, 1);
}

pub fn monorepo() {
    let (site, repo) = (Site::counting(), Repo::http());
    let names: Vec<String> = (0..MODULES).map(|number| format!("module-{number}")).collect();
    let shared_by_three = |number| if number < 3 { "module \"shared\" { source = \"../shared\" }\n" } else { "" };
    let file = |(number, name)| (format!("{name}/main.tf"), modules::built_in(0) + shared_by_three(number));
    let mut files: Vec<(String, String)> = names.iter().enumerate().map(file).collect();
    files.push(("shared/main.tf".into(), modules::built_in(0)));
    repo.commit(&files.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect::<Vec<_>>());
    let ns = site.namespace(&repo);
    let objects = Watch::start(site.api(TERRAFORM, ns.name()));
    names.iter().for_each(|name| ns.apply(object(name, name)));
    objects.until_all(MODULES, is_ready);

    let plans = || site.cli_starts().iter().filter(|(command, _)| command == "plan").count();
    let edits =
        [("one", "module-7/main.tf", 1), ("one that three share", "shared/main.tf", 3), ("the README", "README.md", 0)];
    for (what, path, target) in edits {
        let (before, revision) = (plans(), revision(&repo.commit(&[(path, &modules::built_in(1))])));
        let start = Instant::now();
        ns.request_reconcile(GIT_REPOSITORY, SOURCE);
        let end = objects.until_all(MODULES, |it| is_ready(it) && it["status"]["lastAppliedRevision"] == revision);
        site.usage().until_quiet();
        let (counted, took) = (plans() - before, time((end - start).as_secs_f64()));
        let what = format!("Plans among {MODULES} modules, for a commit to {what}");
        report::row(&what, format!("{counted}; all at the new revision in {took}"), "", target, counted == target);
    }
}
