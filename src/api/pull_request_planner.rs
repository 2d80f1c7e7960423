//! Plans for a repository's open merge requests.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::LocalReference;
use super::crds::selector_rules;

/// A Secret with this label set to `true` is the secret of a push hook.
pub const HOOK_LABEL: &str = "furrow.dev/hook";
/// Set to `true` on the copies of objects that tofu-controller's branch planner makes.
pub(crate) const PLANNER_COPY_LABEL: &str = "infra.weave.works/branch-planner";

api_struct! {
    /// Plans the open merge requests of one repository, and reports to its forge.
    #[derive(CustomResource)]
    #[kube(
        group = "furrow.dev",
        version = "v1alpha1",
        kind = "PullRequestPlanner",
        namespaced,
        status = "PullRequestPlannerStatus",
        doc = "Plans the open merge requests of one repository, and reports to its forge.",
        printcolumn = r#"{"name":"Source","type":"string","jsonPath":".spec.sourceRef.name"}"#,
        printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
        printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#,
        printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
    )]
    pub struct PullRequestPlannerSpec {
        required {
            /// The GitRepository. Requests into the branch that it follows are planned.
            source_ref: LocalReference,
            forge: ForgeType,
            /// A Secret with the `token` for the forge's API, or a GitHub App's keys, and optionally a `ca.crt`.
            secret_ref: LocalReference,
        }
        optional {
            /// With its base path, such as `https://git.example.com/api/v1`. The default is on the source's host.
            #[serde(rename = "apiURL")]
            #[schemars(length(max = 2048), pattern(r"^https?://"))]
            api_url: Option<String>,
            /// The repository's path on the forge, such as `team/infra`. The default is from the source's URL.
            #[schemars(length(max = 512))]
            repository: Option<String>,
            /// How often the forge is asked. The default is `1m`.
            #[schemars(length(max = 32), pattern(r"^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$"))]
            interval: Option<String>,
            /// Which of the source's Terraform objects in this namespace, by their labels. The default is all.
            #[schemars(extend("x-kubernetes-validations" = selector_rules()))]
            selector: Option<LabelSelector>,
            /// Plans requests from forks too. Whoever can open one can then read the objects' credentials and state.
            allow_forks: bool,
            /// Plans nothing, and leaves the forge alone.
            suspend: bool,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ForgeType {
    #[default]
    GitHub,
    GitLab,
    Gitea,
}

api_struct! {
    /// Whether the forge answers, and where each request stands.
    pub struct PullRequestPlannerStatus {
        required {}
        optional {
            /// The generation that the conditions speak of.
            observed_generation: Option<i64>,
            conditions: Vec<Condition>,
            /// The last reconcile request that was served.
            last_handled_reconcile_at: Option<String>,
            /// The newest hundred of those that are open, or merged and not yet applied.
            requests: Vec<PullRequestStatus>,
        }
    }
}

api_struct! {
    /// One merge request.
    pub struct PullRequestStatus {
        required {
            number: i64,
            /// Its last commit.
            commit: String,
            /// `Planning`, `Planned`, `Failed`, `Merged`, or `Fork` for one that is not planned.
            state: String,
        }
        optional {}
    }
}
