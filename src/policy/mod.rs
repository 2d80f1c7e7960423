//! What a plan may do, and when it may be applied. Pure.
