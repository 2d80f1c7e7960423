//! What a request's plan can't do.

use std::fs::{self, File};
use std::process::Command;

use reqwest::{Certificate, Client, Method};
use serde_json::{Value, json};

use super::project::{NAME, Project, SOURCE};
use crate::support::forge::{Forge, Kind, Mock};
use crate::support::{Cluster, HttpBackend, Run, Web, block_on, eventually, free_address, scratch, tool, wait_until};

#[test]
fn a_plan_that_hangs_delays_no_apply_and_its_credential_writes_nothing() {
    let (gitlab, folder) = (Mock::start(Kind::GitLab), scratch());
    let (project, pipe) = (Project::new(Cluster::shared(), &gitlab), folder.path().join("pipe"));
    project.add_object(NAME, json!({}));
    project.wait_edition("1");
    // The plan reads a pipe that has a writer and no data.
    Command::new("mkfifo").arg(&pipe).succeeds();
    let writer = File::options().read(true).write(true).open(&pipe).unwrap();
    let head = gitlab
        .push("slow", &[("app/wait.tf", &format!("data \"local_file\" \"pipe\" {{ filename = {} }}", json!(pipe)))]);
    let number = gitlab.open("slow");
    project.add_planner(json!({}));
    let runner = eventually("the plan to read the pipe", || {
        project
            .previews()
            .pop()
            .filter(|it| fs::read_to_string(it.join("runner.log")).is_ok_and(|log| log.contains("pipe: Reading")))
    });
    assert_eq!(project.ns.get("Lease", "lock-tfstate-default-app")["spec"]["holderIdentity"], Value::Null);
    project.land(&[("app/edition", "2")]);
    project.wait_edition("2");
    assert_eq!(project.state_of(number), "Planning");

    let config: Value = serde_json::from_slice(&fs::read(runner.join("runner.json")).unwrap()).unwrap();
    let [own, ca, credential] = ["url", "ca", "credential"].map(|field| config[field].as_str().unwrap());
    let send = |method: Method, url: String| {
        block_on(async {
            let client = Client::builder().no_proxy().tls_certs_only([Certificate::from_pem(ca.as_bytes()).unwrap()]);
            let request = client.build().unwrap().request(method, url).bearer_auth(credential);
            let reply = request.body(r#"{"version": 4, "serial": 99, "lineage": "x"}"#).send().await.unwrap();
            (reply.status().as_u16(), reply.json::<Value>().await.unwrap_or_default())
        })
    };
    let (stored, job) = (project.stored(), send(Method::POST, format!("{own}/next")).1);
    let run = job["run"].as_str().unwrap();
    assert!(job["task"]["Plan"].is_object(), "{job}");
    assert_eq!(send(Method::GET, format!("{own}/providers/no/such/path")).0, 202);
    let objects_own = format!("{}/v1/{}/{NAME}", own.split_once("/preview/").unwrap().0, project.ns.name());
    for (start, refusal) in [(own, 410), (&objects_own, 401), (&own.replace("/preview/", "/"), 401)] {
        for what in ["state", "journal"] {
            assert_eq!(send(Method::PUT, format!("{start}/runs/{run}/{what}")).0, refusal, "{start} {what}");
        }
    }
    assert_eq!(send(Method::POST, format!("{objects_own}/next")).0, 401);
    assert_eq!(project.stored(), stored);

    gitlab.close(number);
    wait_until("the credential to be void", || send(Method::POST, format!("{own}/next")).0 == 401);
    drop(writer);
    assert_eq!(project.wait_status(&head, "plan", "fail"), "The request ended before it was planned");
    project.wait_clean();
    assert_eq!(gitlab.comments(number), []);
}

#[test]
fn another_backend_is_read_and_neither_locked_nor_written() {
    let (gitlab, backend) = (Mock::start(Kind::GitLab), Web::<HttpBackend>::start());
    let (project, url) = (Project::new(Cluster::shared(), &gitlab), backend.url());
    let block =
        format!("backend \"http\" {{\naddress = \"{url}\"\nlock_address = \"{url}\"\nunlock_address = \"{url}\"\n}}");
    project.add_object(NAME, json!({"backendConfig": {"customConfiguration": block}}));
    project.wait_edition("1");
    // A plan that asked for the lock would be refused.
    let lock = Some(json!({"ID": "someone's", "Who": "someone@laptop"}));
    backend.data().lock.clone_from(&lock);
    let (state, stored) = (backend.data().state.clone(), project.stored());

    gitlab.push("change", &[("app/edition", "2")]);
    project.add_planner(json!({}));
    project.wait_comment(gitlab.open("change"), &[r#""1" -> "2""#]);
    assert_eq!(project.stored(), stored);
    let after = backend.data();
    assert_eq!((&after.state, &after.lock), (&state, &lock));
}

#[test]
fn a_cloud_backend_is_refused_before_it_is_asked_anything() {
    let gitlab = Mock::start(Kind::GitLab);
    let project = Project::new(Cluster::shared(), &gitlab);
    // Nothing listens there, so `init` would fail in other words.
    let cloud = json!({"hostname": free_address(), "organization": "team", "workspaces": {"name": NAME}});
    project.add_object(NAME, json!({"cloud": cloud}));
    let head = gitlab.push("change", &[("app/edition", "2")]);
    project.add_planner(json!({}));
    project.wait_comment(gitlab.open("change"), &["not planned on a `cloud` or `remote` backend"]);
    project.wait_status(&head, "plan", "fail");
}

#[test]
fn where_the_source_asks_for_signatures_an_unsigned_request_runs_nothing() {
    let (gitlab, folder) = (Mock::start(Kind::GitLab), scratch());
    let (project, key) = (Project::new(Cluster::shared(), &gitlab), folder.path().join("key"));
    tool("ssh-keygen").args(["-t", "ed25519", "-N", "", "-f"]).arg(&key).succeeds();
    gitlab.repo.git().args(["config", "user.signingKey"]).arg(&key).succeeds();
    gitlab.repo.git().args(["config", "gpg.format", "ssh"]).succeeds();
    let push = |branch: &str, edition: &str, is_signed: &str| {
        gitlab.repo.git().args(["config", "commit.gpgSign", is_signed]).succeeds();
        gitlab.push(branch, &[("app/edition", edition)])
    };
    push("main", "2", "true");
    project.ns.apply_secret("keys", &[("me.sshpub", &fs::read_to_string(key.with_extension("pub")).unwrap())]);
    project.ns.patch(SOURCE, NAME, json!({"spec": {"verify": {"secretRef": {"name": "keys"}}}}));
    project.add_object(NAME, json!({}));
    project.wait_edition("2");

    let (unsigned, number) = (push("change", "3", "false"), gitlab.open("change"));
    project.add_planner(json!({}));
    project.wait_comment(number, &["could not be planned", &unsigned, "it is not signed"]);
    push("change", "4", "true");
    project.wait_comment(number, &[r#""2" -> "4""#]);
}
