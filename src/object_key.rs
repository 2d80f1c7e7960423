//! The namespace and name of an object.

use std::fmt;

use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};

use crate::conditions::Problem;
use crate::text::LONGEST_NAME;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ObjectKey {
    pub namespace: String,
    pub name: String,
}

impl ObjectKey {
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    pub fn of(metadata: &ObjectMeta) -> Self {
        Self::new(metadata.namespace.clone().unwrap_or_default(), metadata.name.clone().unwrap_or_default())
    }
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// Whether Kubernetes allows `name`. Anything else must stay out of request paths and file names.
pub fn is_valid_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_part = |part: &str| {
        part.starts_with(is_plain) && part.ends_with(is_plain) && part.chars().all(|c| is_plain(c) || c == '-')
    };
    name.len() <= LONGEST_NAME && name.split('.').all(is_part)
}

/// Passes a name from a spec through, or says that `mention` is no name.
pub fn check_name<'a>(name: &'a str, mention: &str) -> Result<&'a str, Problem> {
    is_valid_name(name)
        .then_some(name)
        .ok_or_else(|| Problem::stall("InvalidSpec", format!("{mention}, which is not a valid name")))
}
