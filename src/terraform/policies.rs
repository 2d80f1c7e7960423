//! The cluster's PlanPolicies: which of them bind an object, and their status.
