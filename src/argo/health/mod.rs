//! The health of a resource, as the shipped Lua judges it.
