//! examples/ec2 from its first commit to its deletion, changed only in its Git URL and AWS endpoint.

use std::fs;

use serde_json::{Value, json};

use crate::installation::{PATIENCE, assert_no_right_is_missing, kubectl_on_running, namespace, node_ip};
use crate::support::{Instance, Moto, Namespace, Repo, Run, checkout, eventually_within, is_ready, scratch, tofu};

const NAME: &str = "gitops-book-tf";
const POD: &str = "gitops-book-tf-tf-runner";
const PLACEHOLDER_URL: &str = "ssh://git@git.example.com/team/terraform-infrastructure.git";
const CREDENTIALS: [(&str, &str); 3] =
    [("AWS_ACCESS_KEY_ID", "test-key-id"), ("AWS_SECRET_ACCESS_KEY", "test-secret-key"), ("AWS_REGION", "us-west-2")];

#[test]
#[ignore = "needs the one-node cluster: make test-pods"]
fn a_commit_becomes_an_instance_that_follows_git_until_it_is_deleted() {
    let example = Example::start();
    let ns = &example.ns;

    example.wait_applied(&example.commit_with_tag("EC2Instance"));
    let created = example.instance();
    assert_eq!((created.state.as_str(), created.tags["Name"].as_str()), ("running", "EC2Instance"));
    let pod = ns.get("Pod", POD);
    assert_eq!(ns.try_get("ServiceAccount", "tf-runner"), None);
    assert_eq!(pod["spec"]["serviceAccountName"], "default");
    assert_eq!(pod["spec"]["automountServiceAccountToken"], false);
    assert_shows_init_plan_and_apply(&kubectl_on_running(ns, POD).args(["logs", POD]).succeeds());
    ns.get("Secret", &format!("tfplan-default-{NAME}"));

    example.wait_applied(&example.commit_with_tag("Renamed"));
    assert_eq!(example.instance().tags["Name"], "Renamed");

    // Nothing asks for this check: the interval must.
    example.moto.set_tag(&created.id, "Name", "Vandalized");
    eventually_within(PATIENCE, "the tag to be put back", || {
        (example.instance().tags["Name"] == "Renamed").then_some(())
    });
    ns.wait_ready("Terraform", NAME);
    assert_eq!(example.instance().id, created.id);
    assert_eq!(ns.get("Pod", POD)["metadata"]["uid"], pod["metadata"]["uid"], "the runner did not stay warm");

    example.assert_plain_tofu_plans_no_changes();

    ns.patch("Terraform", NAME, json!({"spec": {"destroyResourcesOnDeletion": true}}));
    ns.wait_ready("Terraform", NAME);
    ns.delete("Terraform", NAME);
    ns.wait_gone("Terraform", NAME);
    assert_eq!(example.instance().state, "terminated");
    ns.wait_gone("Pod", POD);

    assert_no_right_is_missing();
}

fn assert_shows_init_plan_and_apply(log: &str) {
    let milestones = [
        "OpenTofu has been successfully initialized!",
        "# aws_instance.app_server will be created",
        "Plan: 1 to add, 0 to change, 0 to destroy.",
        "aws_instance.app_server: Creating...",
        "Apply complete! Resources: 1 added, 0 changed, 0 destroyed.",
    ];
    let mut rest = log;
    for milestone in milestones {
        rest = rest.split_once(milestone).unwrap_or_else(|| panic!("{milestone:?} is not next in:\n{log}")).1;
    }
    assert!(!log.contains("test-secret-key"));
}

fn read(path: &str) -> String {
    fs::read_to_string(checkout().join("examples/ec2").join(path)).unwrap()
}

struct Example {
    // First, so that its objects go before the servers that they use.
    ns: Namespace,
    repo: Repo,
    moto: Moto,
}

impl Example {
    fn start() -> Self {
        let (repo, moto, ns) = (Repo::ssh_on(node_ip()), Moto::start(node_ip()), namespace());
        ns.apply_secret("ssh-credentials", &repo.ssh_server().secret());
        ns.apply_secret("aws-credentials", &CREDENTIALS);
        Self { ns, repo, moto }
    }

    /// Commits the module, and makes the objects if they are not there yet.
    fn commit_with_tag(&self, tag: &str) -> String {
        let module = read("terraform/main.tf").replace("EC2Instance", tag);
        let endpoints = self.moto.provider_override();
        let commit = self.repo.commit(&[("terraform/main.tf", &module), ("terraform/moto_override.tf", &endpoints)]);
        let source = read("flux/git-repository.yaml");
        assert!(source.contains(PLACEHOLDER_URL));
        self.ns.apply(source.replace(PLACEHOLDER_URL, &self.repo.url()));
        self.ns.apply(read("flux/terraform.yaml"));
        commit
    }

    #[track_caller]
    fn wait_applied(&self, commit: &str) {
        self.ns.wait_for("Terraform", NAME, "apply the commit", |object: &Value| {
            is_ready(object) && object["status"]["lastAppliedRevision"] == format!("main@sha1:{commit}")
        });
    }

    #[track_caller]
    fn instance(&self) -> Instance {
        let [only] = self.moto.instances().try_into().expect("there should be one instance");
        only
    }

    fn assert_plain_tofu_plans_no_changes(&self) {
        let dir = scratch();
        for file in ["main.tf", "moto_override.tf"] {
            fs::copy(self.repo.work_dir().join("terraform").join(file), dir.path().join(file)).unwrap();
        }
        let settings = json!({"secret_suffix": NAME, "namespace": self.ns.name(), "config_path": self.ns.kubeconfig()});
        let backend = json!({"terraform": {"backend": {"kubernetes": settings}}});
        fs::write(dir.path().join("backend.tf.json"), backend.to_string()).unwrap();
        let run = |arguments: &[&str]| tofu().current_dir(dir.path()).envs(CREDENTIALS).args(arguments).succeeds();
        run(&["init"]);
        let plan = run(&["plan", "-no-color", "-detailed-exitcode", "-lock-timeout=60s"]);
        assert!(plan.contains(&self.instance().id) && plan.contains("No changes."), "{plan}");
    }
}
