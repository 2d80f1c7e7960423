//! Stops on applies. They are objects of their own, so that no sync of another object undoes them.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{CustomResource, CustomResourceExt};

api_struct! {
    /// Lets no apply begin in its namespace. Plans, checks and alerts go on.
    #[derive(CustomResource)]
    #[kube(
        group = "furrow.dev",
        version = "v1alpha1",
        kind = "Freeze",
        plural = "freezes",
        namespaced,
        doc = "Lets no apply begin in its namespace, or for one Terraform object there.",
        printcolumn = r#"{"name":"Terraform","type":"string","jsonPath":".spec.terraform"}"#,
        printcolumn = r#"{"name":"Until","type":"string","jsonPath":".spec.until"}"#,
        printcolumn = r#"{"name":"By","type":"string","jsonPath":".spec.by"}"#,
        printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".spec.reason"}"#,
        printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
    )]
    pub struct FreezeSpec {
        required {}
        optional {
            /// The name of the one Terraform object that it stops. The default is all.
            #[schemars(length(min = 1, max = 253))]
            terraform: Option<String>,
            /// When it ends. The default is when it is deleted.
            until: Option<Time>,
            /// Who says so. The status of each object that waits shows it.
            #[schemars(length(max = 256))]
            by: Option<String>,
            /// Why. The status of each object that waits shows it.
            #[schemars(length(max = 512))]
            reason: Option<String>,
        }
    }
}

api_struct! {
    /// Lets no apply begin in any namespace. Plans, checks and alerts go on.
    #[derive(CustomResource)]
    #[kube(
        group = "furrow.dev",
        version = "v1alpha1",
        kind = "ClusterFreeze",
        plural = "clusterfreezes",
        doc = "Lets no apply begin in any namespace.",
        printcolumn = r#"{"name":"Until","type":"string","jsonPath":".spec.until"}"#,
        printcolumn = r#"{"name":"By","type":"string","jsonPath":".spec.by"}"#,
        printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".spec.reason"}"#,
        printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
    )]
    pub struct ClusterFreezeSpec {
        required {}
        optional {
            /// When it ends. The default is when it is deleted.
            until: Option<Time>,
            /// Who says so. The status of each object that waits shows it.
            #[schemars(length(max = 256))]
            by: Option<String>,
            /// Why. The status of each object that waits shows it.
            #[schemars(length(max = 512))]
            reason: Option<String>,
        }
    }
}

pub(super) fn definitions() -> Vec<CustomResourceDefinition> {
    vec![Freeze::crd(), ClusterFreeze::crd()]
}
