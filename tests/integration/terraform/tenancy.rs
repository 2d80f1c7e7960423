//! What a runner and an object can reach.
