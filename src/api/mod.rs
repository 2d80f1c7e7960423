//! The Kubernetes kinds that furrow serves. The CRDs are generated from these types.
//!
//! Structs are `non_exhaustive` so that a release can add fields: start from `Default` or
//! deserialize one.

/// Declares a struct of the API: camelCase on the wire, and unset fields left out.
///
/// A field marked `= value` is given that default by the API server.
macro_rules! api_struct {
    (
        $(#[$meta:meta])*
        pub struct $name:ident {
            required { $($(#[$required_meta:meta])* $required:ident: $required_type:ty,)* }
            optional { $($(#[$optional_meta:meta])* $optional:ident: $optional_type:ty $(= $default:tt)?,)* }
        }
    ) => {
        #[derive(Clone, Debug, Default, PartialEq)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        $(#[$meta])*
        #[serde(rename_all = "camelCase")]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$required_meta])* pub $required: $required_type,)*
            $(
                $(#[$optional_meta])*
                #[serde(default, skip_serializing_if = "crate::api::is_unset")]
                $(#[schemars(extend("default" = $default))])?
                pub $optional: $optional_type,
            )*
        }
    };
}

mod crds;
mod freeze;
mod git_repository;
mod notifier;
mod plan_policy;
mod pull_request_planner;
mod schedule;
mod source_kind;
mod terraform;

pub use crds::crds;
pub use freeze::*;
pub use git_repository::*;
pub use notifier::*;
pub use plan_policy::*;
pub use pull_request_planner::*;
pub use schedule::Schedule;
pub use source_kind::SourceKind;
pub use terraform::*;

/// A new value of this annotation asks for a reconcile now.
pub const RECONCILE_REQUEST_ANNOTATION: &str = "reconcile.fluxcd.io/requestedAt";
/// Keeps a source, Secret or ConfigMap that a destroy on deletion needs.
pub const IN_USE_FINALIZER: &str = "furrow.dev/in-use";

api_struct! {
    /// An object in the same namespace.
    pub struct LocalReference {
        required { name: String, }
        optional {}
    }
}

fn is_unset<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The message for fields that are set but that this release can't honour, if there are any.
pub(crate) fn unsupported_message(fields: &[&str]) -> Option<String> {
    let names: Vec<String> = fields.iter().map(|field| format!("spec.{field}")).collect();
    let them = if names.len() == 1 { "it" } else { "them" };
    (!names.is_empty())
        .then(|| format!("this version of furrow does not support {}: remove {them} to continue", names.join(", ")))
}
