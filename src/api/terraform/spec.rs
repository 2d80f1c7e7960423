//! The spec, and its small parts.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::SecretReference;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    BackendConfig, BackendConfigReference, Cloud, FileMapping, HealthCheck, InputsFromSecret, RunnerPodTemplate,
    StateLocking, TerraformStatus, Variable, VariablesReference, Webhook,
};
use crate::api::crds::any_json;

api_struct! {
    /// A module to plan and apply.
    #[derive(CustomResource)]
    #[kube(
        group = "infra.contrib.fluxcd.io",
        version = "v1alpha2",
        kind = "Terraform",
        namespaced,
        shortname = "tf",
        status = "TerraformStatus",
        doc = "An OpenTofu or Terraform module that is kept applied.",
        printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
        printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#,
        printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
    )]
    pub struct TerraformSpec {
        required {
            /// Where the code comes from.
            source_ref: SourceReference,
            /// The time between checks for drift, such as `10m`.
            interval: String,
        }
        optional {
            /// The module's folder in the source. The default is its root.
            path: Option<String>,
            /// The wait after a failure. The default is `15s`.
            retry_interval: Option<String>,
            /// Whether that wait grows with each failure.
            retry_strategy: Option<RetryStrategy> = "StaticInterval",
            /// The longest wait under `ExponentialBackoff`.
            max_retry_interval: Option<String>,
            /// When to check for drift, in place of `interval`.
            drift_schedule: Option<crate::api::Schedule>,
            /// How long a plan may take. The default is the controller's `--plan-timeout`; `0s` is no limit.
            plan_timeout: Option<String>,
            /// How long an apply may take. The default is the controller's `--apply-timeout`; `0s` is no limit.
            apply_timeout: Option<String>,
            /// A limit on retries.
            remediation: Option<Remediation>,
            /// Starts no more runs. An apply in progress finishes.
            suspend: bool,
            /// `auto` applies every plan; a plan's id applies that plan; empty or `manual` waits;
            /// `disable` only checks for drift.
            approve_plan: Option<String>,
            /// Applies without approval.
            force: bool = false,
            /// A plan that destroys or replaces a resource needs approval by its id, even under `auto`.
            hold_destructive: bool,
            /// Plans, and never applies.
            plan_only: bool,
            /// Plans to destroy everything. The plan needs the usual approval.
            destroy: bool,
            /// Destroys the resources when this object is deleted.
            destroy_resources_on_deletion: bool = false,
            /// Turns checks for drift off.
            disable_drift_detection: bool = false,
            /// Objects that must be ready first.
            depends_on: Vec<Dependency>,
            /// Pauses the runner so that a person can work in it.
            break_the_glass: bool,
            /// Settings for plans on merge requests.
            branch_planner: Option<BranchPlanner>,
            /// Reserved.
            #[schemars(schema_with = "any_json")]
            enterprise: Option<Value>,

            /// Input variables. A later entry replaces an earlier one of the same name.
            vars: Vec<Variable>,
            /// Input variables from Secrets and ConfigMaps.
            vars_from: Vec<VariablesReference>,
            /// The value of the variable `values`.
            #[schemars(schema_with = "any_json")]
            values: Option<Value>,
            /// Data for templates in `values`.
            read_inputs_from_secrets: Vec<InputsFromSecret>,
            /// Variable files, relative to the source's root.
            tf_vars_files: Vec<String>,
            /// Files to write from Secrets before a run.
            file_mappings: Vec<FileMapping>,

            /// Where state is kept. The default is the Secret `tfstate-default-<name>`.
            backend_config: Option<BackendConfig>,
            /// Backend settings from Secrets and ConfigMaps.
            backend_configs_from: Vec<BackendConfigReference>,
            /// Keeps state in a service that speaks the `cloud` protocol.
            cloud: Option<Cloud>,
            /// A Secret with the CLI's configuration file.
            cli_config_secret_ref: Option<SecretReference>,
            /// The CLI's workspace.
            workspace: Option<String> = "default",
            /// Lets `init` move to the newest allowed providers and modules.
            upgrade_on_init: Option<bool> = true,
            /// Limits runs to these addresses.
            targets: Vec<String>,
            /// How many operations an apply runs at once. 0 is the CLI's default.
            parallelism: i32 = 0,
            /// Refreshes before an apply.
            refresh_before_apply: bool = false,
            /// Settings for `plan`.
            plan: Option<PlanSettings>,
            /// What to do about the state's lock.
            tfstate: Option<StateLocking>,
            /// Also stores each plan as text or JSON.
            store_readable_plan: Option<ReadablePlan> = "none",
            /// Lists the resources in the status.
            enable_inventory: bool,

            /// Copies the module's outputs into a Secret.
            write_outputs_to_secret: Option<OutputsSecret>,
            /// Checks to run after an apply.
            health_checks: Vec<HealthCheck>,
            /// Services that can reject a plan.
            webhooks: Vec<Webhook>,

            /// The runner pod's ServiceAccount.
            service_account_name: Option<String> = "tf-runner",
            /// Ends the runner after each run, where it would otherwise stay warm.
            always_cleanup_runner_pod: Option<bool>,
            /// How long a stopped runner has to save its state.
            runner_termination_grace_period_seconds: Option<i64> = 30,
            /// Additions to the runner pod.
            runner_pod_template: Option<RunnerPodTemplate>,
        }
    }
}

api_struct! {
    /// A source object.
    pub struct SourceReference {
        required {
            kind: crate::api::SourceKind,
            name: String,
        }
        optional {
            /// Another namespace needs the controller's `--allow-cross-namespace-refs`.
            namespace: Option<String>,
            /// Any version of `source.toolkit.fluxcd.io`; they all name the same object.
            api_version: Option<String>,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum RetryStrategy {
    #[default]
    StaticInterval,
    ExponentialBackoff,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ReadablePlan {
    #[default]
    None,
    Json,
    Human,
}

api_struct! {
    /// A limit on retries.
    pub struct Remediation {
        required {}
        optional {
            /// How many failures to retry. A negative number means no limit.
            retries: Option<i64>,
        }
    }
}

api_struct! {
    /// Another Terraform object.
    pub struct Dependency {
        required { name: String, }
        optional { namespace: Option<String>, }
    }
}

api_struct! {
    /// Settings for plans on merge requests.
    pub struct BranchPlanner {
        required {}
        optional {
            /// Has no effect: a request is planned only if it changes the object's inputs.
            enable_path_scope: bool,
        }
    }
}

api_struct! {
    /// Settings for `plan`.
    pub struct PlanSettings {
        required {}
        optional {
            /// Whether a plan takes the state's lock.
            lock: Option<bool>,
        }
    }
}

api_struct! {
    /// The Secret that outputs are copied to.
    pub struct OutputsSecret {
        required { name: String, }
        optional {
            /// Which outputs, each as `name` or `name:key`. The default is all.
            outputs: Vec<String>,
            labels: BTreeMap<String, String>,
            annotations: BTreeMap<String, String>,
        }
    }
}
