//! Which fields of the spec this release honours.

use super::{StateLocking, TerraformSpec};
use crate::api::is_unset;
use crate::duration;

impl TerraformSpec {
    /// The fields that are set to something that this release can't honour.
    pub(crate) fn unsupported_fields(&self) -> Vec<&'static str> {
        // No `..` here: a new field must be given a place on one side or the other.
        let Self {
            interval: _,
            path: _,
            retry_interval: _,
            suspend: _,
            approve_plan: _,
            destroy: _,
            destroy_resources_on_deletion: _,
            write_outputs_to_secret: _,
            service_account_name: _,
            always_cleanup_runner_pod: _,
            runner_termination_grace_period_seconds: _,
            runner_pod_template: _,
            source_ref,
            retry_strategy,
            max_retry_interval,
            remediation,
            force,
            plan_only,
            disable_drift_detection,
            depends_on,
            break_the_glass,
            branch_planner,
            enterprise,
            vars,
            vars_from,
            values,
            read_inputs_from_secrets,
            tf_vars_files,
            file_mappings,
            backend_config,
            backend_configs_from,
            cloud,
            cli_config_secret_ref,
            workspace,
            upgrade_on_init,
            targets,
            parallelism,
            refresh_before_apply,
            plan,
            tfstate,
            store_readable_plan,
            enable_inventory,
            health_checks,
            webhooks,
        } = self;
        let StateLocking { force_unlock, lock_identifier, lock_timeout } = tfstate.clone().unwrap_or_default();
        let source_group = source_ref.api_version.as_deref().and_then(|version| version.split('/').next());
        let fields = [
            (
                "sourceRef.apiVersion outside source.toolkit.fluxcd.io",
                !matches!(source_group, None | Some("" | "source.toolkit.fluxcd.io")),
            ),
            ("retryStrategy", is_set(retry_strategy)),
            ("maxRetryInterval", is_set(max_retry_interval)),
            ("remediation", is_set(remediation)),
            ("force", *force),
            ("planOnly", *plan_only),
            ("disableDriftDetection", *disable_drift_detection),
            ("dependsOn", !depends_on.is_empty()),
            ("breakTheGlass", *break_the_glass),
            ("branchPlanner", is_set(branch_planner)),
            ("enterprise", enterprise.is_some()),
            ("vars[].valueFrom", vars.iter().any(|variable| variable.value_from.is_some())),
            ("varsFrom", !vars_from.is_empty()),
            ("values", values.is_some()),
            ("readInputsFromSecrets", !read_inputs_from_secrets.is_empty()),
            ("tfVarsFiles", !tf_vars_files.is_empty()),
            ("fileMappings", !file_mappings.is_empty()),
            // Even an empty one names another state Secret.
            ("backendConfig", backend_config.is_some()),
            ("backendConfigsFrom", !backend_configs_from.is_empty()),
            ("cloud", cloud.is_some()),
            ("cliConfigSecretRef", is_set(cli_config_secret_ref)),
            ("workspace", !matches!(workspace.as_deref(), None | Some("" | "default"))),
            ("upgradeOnInit", *upgrade_on_init == Some(false)),
            ("targets", !targets.is_empty()),
            ("parallelism", *parallelism != 0),
            ("refreshBeforeApply", *refresh_before_apply),
            ("plan.lock", is_set(plan)),
            ("tfstate.forceUnlock", is_set(&force_unlock)),
            ("tfstate.lockIdentifier", is_set(&lock_identifier)),
            (
                "tfstate.lockTimeout",
                lock_timeout.is_some_and(|text| !duration::parse(&text).is_ok_and(|timeout| timeout.is_zero())),
            ),
            ("storeReadablePlan", is_set(store_readable_plan)),
            ("enableInventory", *enable_inventory),
            ("healthChecks", !health_checks.is_empty()),
            ("webhooks", !webhooks.is_empty()),
        ];
        fields.into_iter().filter_map(|(name, set)| set.then_some(name)).collect()
    }
}

fn is_set<T: Default + PartialEq>(field: &Option<T>) -> bool {
    field.as_ref().is_some_and(|value| !is_unset(value))
}
