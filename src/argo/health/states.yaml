# Each state of a Terraform object, with the health that both terraform.rs and the shipped Lua must give it.
# The object has generation 2, and its status has seen that unless it says otherwise.
- name: just created
  status: {observedGeneration: -1}
  health: {status: Progressing, message: Waiting for the controller to see this spec}
- name: ready for an older spec
  status: {observedGeneration: 1, conditions: [&ready {type: Ready, status: "True", reason: NoDrift, message: No drift}]}
  health: {status: Progressing, message: Waiting for the controller to see this spec}
- name: failed for an older spec
  status:
    observedGeneration: 1
    conditions: [&failed {type: Ready, status: "False", reason: TFExecPlanFailed, message: It broke}]
  health: {status: Progressing, message: Waiting for the controller to see this spec}
- name: ready
  status: {conditions: [*ready, {type: Drifted, status: "False", reason: NoDrift, message: No drift}]}
  health: {status: Healthy, message: No drift}
- name: ready, and slow to check
  status: {conditions: [*ready, {type: Reconciling, status: "True", reason: Progressing, message: Queued}]}
  health: {status: Healthy, message: No drift}
- name: never converges
  status: {conditions: [*ready, {type: Converged, status: "False", reason: NotConverging, message: Restless}]}
  health: {status: Healthy, message: "No drift\nRestless"}
- name: applying
  status:
    conditions: [&applying {type: Ready, status: Unknown, reason: Progressing, message: Applying}]
    plan: &plan {pending: plan-0123456789ab, summary: {add: 1, change: 0, destroy: 20, import: 0, move: 0, forget: 0}}
  health: {status: Progressing, message: Applying}
- name: repairing drift
  status: {conditions: [*applying, &drifted {type: Drifted, status: "True", reason: DriftDetected, message: a.b drifted}]}
  health: {status: Progressing, message: "Applying\na.b drifted"}
- name: waits for approval
  status:
    conditions: [&asks {type: Ready, status: Unknown, reason: TerraformPlannedWithChanges, message: Plan generated}]
    plan: *plan
  health:
    status: Suspended
    message: "plan-0123456789ab waits for approval: 1 to add, 0 to change, 20 to destroy\nPlan generated"
- name: waits with the rarer changes
  status:
    conditions: [*asks]
    plan: {pending: plan-0123456789ab, summary: {add: 0, change: 0, destroy: 0, import: 3, move: 0, forget: 1}}
  health:
    status: Suspended
    message: |-
      plan-0123456789ab waits for approval: 0 to add, 0 to change, 0 to destroy, 3 to import, 1 to forget
      Plan generated
- name: waits as tofu-controller reports it
  status: {conditions: [*asks], plan: {pending: plan-main-0123456789}}
  health: {status: Suspended, message: "plan-main-0123456789 waits for approval\nPlan generated"}
- name: waits with no plan in its status
  status: {conditions: [*asks]}
  health: {status: Suspended, message: "The plan waits for approval\nPlan generated"}
- name: a repair waits for approval
  status: {conditions: [*asks, *drifted], plan: *plan}
  health:
    status: Suspended
    message: "plan-0123456789ab waits for approval: 1 to add, 0 to change, 20 to destroy\nPlan generated\na.b drifted"
- name: held
  spec: {approvePlan: auto}
  status: {conditions: [*asks], plan: {pending: plan-0123456789ab, hold: {reason: Takeover, message: Not ours}}}
  health: {status: Suspended, message: "plan-0123456789ab is held for approval\nPlan generated"}
- name: waits for a window
  status: {conditions: [{type: Ready, status: Unknown, reason: ApplyWindowClosed, message: Until 9}], plan: *plan}
  health:
    status: Suspended
    message: "plan-0123456789ab waits for an apply window: 1 to add, 0 to change, 20 to destroy\nUntil 9"
- name: frozen
  status: {conditions: [{type: Ready, status: Unknown, reason: Frozen, message: Until 9}], plan: *plan}
  health:
    status: Suspended
    message: "plan-0123456789ab waits for a thaw: 1 to add, 0 to change, 20 to destroy\nUntil 9"
- name: plan only, with changes
  spec: {planOnly: true}
  status: {conditions: [*asks], plan: *plan}
  health:
    status: Suspended
    message: "plan-0123456789ab is not applied under planOnly: 1 to add, 0 to change, 20 to destroy\nPlan generated"
- name: plan only, with none
  spec: {planOnly: true}
  status: {conditions: [*ready]}
  health: {status: Healthy, message: No drift}
- name: plan only, with drift
  spec: {planOnly: true}
  status: {conditions: [*asks, *drifted], plan: {pending: plan-0123456789ab}}
  health: {status: Degraded, message: "plan-0123456789ab is not applied under planOnly\nPlan generated\na.b drifted"}
- name: drift that is only reported
  spec: {approvePlan: disable}
  status: {conditions: [{type: Ready, status: "False", reason: DriftDetected, message: Drift detected}, *drifted]}
  health: {status: Degraded, message: "Drift detected\na.b drifted"}
- name: denied
  status: {conditions: [{type: Ready, status: "False", reason: PolicyDenied, message: Denied}], plan: *plan}
  health: {status: Degraded, message: Denied}
- name: failed
  status: {conditions: [*failed]}
  health: {status: Degraded, message: It broke}
- name: locked
  status: {conditions: [{type: Ready, status: "False", reason: LockHeld, message: Locked}]}
  health: {status: Degraded, message: Locked}
- name: waits for a dependency
  status: {conditions: [{type: Ready, status: "False", reason: DependencyNotReady, message: Not yet}]}
  health: {status: Progressing, message: Not yet}
- name: in a cycle of dependencies
  status: {conditions: [{type: Ready, status: "False", reason: DependencyCycle, message: A cycle}]}
  health: {status: Degraded, message: A cycle}
- name: tfctl asked for a plan
  status: {conditions: [{type: Ready, status: "False", reason: ReplanRequested, message: Replan requested}]}
  health: {status: Progressing, message: Replan requested}
- name: suspended from the start
  spec: {suspend: true}
  status: {observedGeneration: -1}
  health: {status: Suspended, message: "spec.suspend is set, so nothing runs"}
- name: suspended after a failure, with drift
  spec: {suspend: true}
  status: {observedGeneration: 1, conditions: [*failed, *drifted]}
  health: {status: Suspended, message: "spec.suspend is set, so nothing runs\na.b drifted"}
- name: not suspended
  spec: {suspend: false, planOnly: false}
  status: {conditions: [*ready]}
  health: {status: Healthy, message: No drift}
