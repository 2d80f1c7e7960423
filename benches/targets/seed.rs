//! Makes many converged objects by copying one that really converged: its spec, status, Secrets and Lease.

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::{StreamExt, stream};
use kube::api::{DynamicObject, Patch};
use serde_json::{Value, json};

use crate::site::{Converged, GIT_REPOSITORY, REQUESTS_AT_ONCE, Site, TERRAFORM, source};
use crate::support::block_on;

pub struct Original {
    namespace: String,
    /// The `Terraform` object comes last.
    parts: Vec<(&'static str, Value)>,
}

impl Original {
    pub fn of(converged: &Converged) -> Self {
        let of_kind = |kind| converged.ns.list(kind).into_iter().map(move |object| (kind, object));
        let parts = ["Secret", "Lease", TERRAFORM].into_iter().flat_map(of_kind).collect();
        Self { namespace: converged.ns.name().to_owned(), parts }
    }

    /// Makes each namespace, with a source for its URL and `count` copies. The controller must be stopped.
    pub fn copy(&self, site: &Site, namespaces_and_urls: &[(String, String)], count: usize) {
        block_on(stream::iter(namespaces_and_urls).for_each_concurrent(REQUESTS_AT_ONCE, async |(namespace, url)| {
            let manifest = serde_json::from_value(json!({"metadata": {"name": namespace}})).unwrap();
            site.everywhere("Namespace").create(&Default::default(), &manifest).await.unwrap();
            create(site, GIT_REPOSITORY, namespace, source(url)).await;
        }));
        let copies = namespaces_and_urls.iter().flat_map(|(namespace, _)| (0..count).map(move |n| (namespace, n)));
        block_on(stream::iter(copies).for_each_concurrent(REQUESTS_AT_ONCE, async |(namespace, number)| {
            self.copy_one(site, namespace, &format!("copy-{number}")).await;
        }));
    }

    async fn copy_one(&self, site: &Site, namespace: &str, name: &str) {
        let rename = |text: &str| text.replace(&self.namespace, namespace).replace(Converged::NAME, name);
        for (kind, part) in &self.parts {
            let mut copy = part.clone();
            let kept = ["name", "labels", "annotations", "finalizers"];
            copy["metadata"].as_object_mut().unwrap().retain(|field, _| kept.contains(&field.as_str()));
            let mut copy: Value = serde_json::from_str(&rename(&copy.to_string())).unwrap();
            if let Some(ledger) = copy.pointer_mut("/data/ledger") {
                let text = String::from_utf8(BASE64_STANDARD.decode(ledger.as_str().unwrap()).unwrap()).unwrap();
                *ledger = json!(BASE64_STANDARD.encode(rename(&text)));
            }
            let status = Patch::Merge(json!({"status": copy["status"]}));
            create(site, kind, namespace, copy).await;
            if *kind == TERRAFORM {
                site.api(kind, namespace).patch_status(name, &Default::default(), &status).await.unwrap();
            }
        }
    }
}

async fn create(site: &Site, kind: &str, namespace: &str, manifest: Value) {
    let object: DynamicObject = serde_json::from_value(manifest).unwrap();
    site.api(kind, namespace).create(&Default::default(), &object).await.unwrap();
}
