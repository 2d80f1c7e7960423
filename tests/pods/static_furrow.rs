//! See its entry in Cargo.toml.

include!("../../src/main.rs");
