//! What a plan may do, and when.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

pub(super) fn definitions() -> Vec<CustomResourceDefinition> {
    Vec::new()
}
