//! Pods that are deleted or evicted in mid-apply.

use std::fs::{self, Permissions};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use flate2::read::GzDecoder;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::installation::{NAMESPACE, PATIENCE, assert_no_right_is_missing, helm, kubectl_on_running, sole_namespace};
use crate::modules::{make, source};
use crate::support::{Namespace, Run, eventually_within, is_ready, scratch};

const NAME: &str = "app";
const POD: &str = "app-tf-runner";
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";

/// Each resource records its id in the "cloud", a folder on the node. The second stays unfinished while
/// the gate is shut, under a lock that shows whether another apply is there too.
const MODULE: &str = r#"
variable "edition" { default = "0" }
resource "terraform_data" "quick" {
  triggers_replace = var.edition
  provisioner "local-exec" { command = "echo ${self.id} >>/cloud/quick" }
}
resource "terraform_data" "slow" {
  triggers_replace = terraform_data.quick.id
  provisioner "local-exec" {
    command = <<-END
      exec 9>>/cloud/lock
      flock -n 9 || echo ${self.id} >>/cloud/overlaps
      echo ${self.id} >>/cloud/slow
      while [ -e /cloud/gate ]; do sleep 0.2; done
    END
  }
}
"#;

struct Scene {
    ns: Namespace,
    home: Namespace,
    cloud: TempDir,
}

impl Scene {
    fn lines(&self, file: &str) -> Vec<String> {
        fs::read_to_string(self.cloud.path().join(file)).unwrap_or_default().lines().map(str::to_owned).collect()
    }

    /// Calls `cause`, and waits until the apply that follows is stuck halfway.
    #[track_caller]
    fn hold_apply(&self, cause: impl FnOnce()) {
        let before = self.lines("slow").len();
        fs::write(self.cloud.path().join("gate"), "").unwrap();
        cause();
        eventually_within(PATIENCE, "the apply to begin", || (self.lines("slow").len() > before).then_some(()));
    }

    fn ask_for(&self, edition: &str) {
        self.ns.patch("Terraform", NAME, json!({"spec": {"vars": [{"name": "edition", "value": edition}]}}));
    }

    /// Lets the apply end. The resources must have been made so often, and the state must have the last of each.
    #[track_caller]
    fn finish(&self, creations: [usize; 2]) {
        fs::remove_file(self.cloud.path().join("gate")).unwrap();
        let object = self.ns.wait_for("Terraform", NAME, "be ready", is_ready);
        assert_eq!(object["status"]["plan"]["hold"], Value::Null);
        let mut state = String::new();
        GzDecoder::new(&self.ns.secret_bytes("tfstate-default-app")["tfstate"][..]).read_to_string(&mut state).unwrap();
        let state: Value = serde_json::from_str(&state).unwrap();
        for (index, made) in ["quick", "slow"].map(|name| self.lines(name)).iter().enumerate() {
            let instance = &state["resources"][index]["instances"][0];
            assert_eq!(made.len(), creations[index], "{state}");
            assert!(instance["attributes"]["id"] == *made.last().unwrap() && instance["status"].is_null(), "{state}");
        }
        assert_eq!(self.lines("overlaps"), [""; 0]);
        assert_eq!(self.ns.get("Lease", "lock-tfstate-default-app")["spec"]["holderIdentity"], Value::Null);
    }

    /// Deletes the pod that holds the Lease, and waits until another does.
    #[track_caller]
    fn delete_leader(&self) {
        let leader = || {
            let holder = self.home.get("Lease", "furrow-leader")["spec"]["holderIdentity"].take();
            let pod = self.home.try_get("Pod", holder.as_str()?.split_once('_')?.0)?;
            pod["metadata"]["name"]
                .as_str()
                .filter(|_| pod["metadata"]["deletionTimestamp"].is_null())
                .map(str::to_owned)
        };
        self.home.delete("Pod", &eventually_within(PATIENCE, "a leader", leader));
        eventually_within(PATIENCE, "another leader", leader);
    }

    fn evict_runner(&self) -> Command {
        let file = self.cloud.path().join("eviction.json");
        fs::write(&file, json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": POD}}).to_string())
            .unwrap();
        let mut kubectl = kubectl_on_running(&self.ns, POD);
        let path = format!("--raw=/api/v1/namespaces/{}/pods/{POD}/eviction", self.ns.name());
        kubectl.args(["create", &path, "--filename"]).arg(file);
        kubectl
    }
}

#[test]
#[ignore = "needs the one-node cluster: make test-pods"]
fn an_apply_survives_the_loss_of_the_controller_the_leader_and_the_runner() {
    let ns = sole_namespace();
    let scene = Scene { home: Namespace::open(ns.kubeconfig(), NAMESPACE), ns, cloud: scratch() };
    let Scene { ns, home, cloud } = &scene;
    fs::set_permissions(cloud.path(), Permissions::from_mode(0o777)).unwrap();
    let _repo = source(ns, &[("app/main.tf", MODULE)]);
    let template = json!({"spec": {
        "volumes": [{"name": "cloud", "hostPath": {"path": cloud.path()}}],
        "volumeMounts": [{"name": "cloud", "mountPath": "/cloud"}],
    }});

    scene.hold_apply(|| make(ns, NAME, json!({"runnerPodTemplate": template})));
    scene.delete_leader();
    scene.finish([1, 1]);

    scene.hold_apply(|| scene.ask_for("1"));
    helm("upgrade").args(["--reuse-values", "--set=controller.replicas=2"]).succeeds();
    assert_eq!(home.get("Deployment", "furrow")["spec"]["strategy"]["type"], "RollingUpdate");
    scene.delete_leader();
    scene.finish([2, 2]);

    scene.hold_apply(|| scene.ask_for("2"));
    let applying = ns.get("Pod", POD)["metadata"].take();
    assert_eq!(applying["annotations"][SAFE_TO_EVICT], "false");
    ns.kubectl().args(["wait", "poddisruptionbudget", "--all", "--for=jsonpath={.status.currentHealthy}=1"]).succeeds();
    assert!(scene.evict_runner().fails().contains("disruption budget"));
    scene.hold_apply(|| ns.delete("Pod", POD));
    assert_ne!(ns.get("Pod", POD)["metadata"]["uid"], applying["uid"]);
    scene.finish([3, 4]);

    ns.wait_for("Pod", POD, "be free to go", |pod| pod["metadata"]["annotations"][SAFE_TO_EVICT] == "true");
    scene.evict_runner().succeeds();
    assert_no_right_is_missing();
}
