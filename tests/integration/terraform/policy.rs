//! PlanPolicies, apply windows and schedules.
