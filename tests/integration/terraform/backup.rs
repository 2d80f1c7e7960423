//! Losing the cluster: `furrow backup` and `furrow restore`.
