//! The status. It is a report: no decision to apply rests on it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

api_struct! {
    /// What was last planned and applied.
    pub struct TerraformStatus {
        required {}
        optional {
            /// The generation that the conditions speak of.
            observed_generation: Option<i64>,
            conditions: Vec<Condition>,
            /// The last reconcile request that was served.
            last_handled_reconcile_at: Option<String>,
            /// The last revision that was worked on, whatever the result.
            last_attempted_revision: Option<String>,
            /// The last revision that was planned.
            last_planned_revision: Option<String>,
            /// The last generation that was planned.
            last_planned_generation: Option<i64>,
            /// The last revision that was applied.
            last_applied_revision: Option<String>,
            /// The end of the last plan, checks that found nothing aside.
            last_plan_at: Option<Time>,
            /// The end of the last plan or check.
            last_check_at: Option<Time>,
            /// Stands for the inputs and the state that it was of, so that a restart need not repeat it.
            last_check_digest: Option<String>,
            /// The end of the last run that did not fail.
            last_successful_reconcile_at: Option<Time>,
            /// When drift was last found.
            last_drift_detected_at: Option<Time>,
            /// When drift was last repaired.
            last_applied_by_drift_detection_at: Option<Time>,
            /// Failed runs since the last success, revision or generation.
            reconciliation_failures: i64,
            plan: PlanStatus,
            drift: Option<DriftStatus>,
            /// The names of the module's outputs.
            available_outputs: Vec<String>,
            inventory: Option<Inventory>,
            lock: LockStatus,
        }
    }
}

api_struct! {
    /// The waiting plan, and the last one applied.
    pub struct PlanStatus {
        required {}
        optional {
            /// The id of the plan that waits to be applied.
            pending: Option<String>,
            /// The id of the last plan that was applied.
            last_applied: Option<String>,
            /// The plan destroys everything.
            is_destroy_plan: bool,
            /// The plan repairs drift.
            is_drift_detection_plan: bool,
            summary: Option<PlanSummary>,
            hold: Option<PlanHold>,
        }
    }
}

api_struct! {
    /// How many resources the plan touches. A replacement counts as one added and one destroyed.
    pub struct PlanSummary {
        required {
            add: i64,
            change: i64,
            destroy: i64,
            import: i64,
            #[serde(rename = "move")]
            moved: i64,
            forget: i64,
        }
        optional {}
    }
}

api_struct! {
    /// Why a plan needs approval by its id, even under `auto`.
    pub struct PlanHold {
        required {
            reason: String,
            message: String,
        }
        optional {}
    }
}

api_struct! {
    /// How the infrastructure differs from code that it once matched.
    pub struct DriftStatus {
        required {
            resources: Vec<DriftedResource>,
        }
        optional {
            /// When it was first found.
            since: Option<Time>,
            /// How many more resources have drifted than are listed.
            omitted: i64,
        }
    }
}

api_struct! {
    /// One resource that has drifted.
    pub struct DriftedResource {
        required {
            address: String,
            /// What the repair does: `create`, `update`, `replace` or `delete`.
            action: String,
        }
        optional {
            /// The paths of the attributes that differ, such as `tags.Name`.
            attributes: Vec<String>,
        }
    }
}

api_struct! {
    /// The resources in the state.
    pub struct Inventory {
        required { entries: Vec<InventoryEntry>, }
        optional {}
    }
}

api_struct! {
    /// One resource in the state.
    pub struct InventoryEntry {
        required {
            #[serde(rename = "n")]
            name: String,
            #[serde(rename = "t")]
            resource_type: String,
            id: String,
        }
        optional {}
    }
}

api_struct! {
    /// Locks on the state that others hold.
    pub struct LockStatus {
        required {}
        optional {
            /// The id of the lock that is being waited for.
            pending: Option<String>,
            /// The id of the one before it.
            last_applied: Option<String>,
        }
    }
}
