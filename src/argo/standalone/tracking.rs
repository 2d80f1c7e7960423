//! Argo CD's marks on an object: whose it is, and how it is synced.

use std::fmt;

use serde_json::Value;

use crate::argo::args::GroupKind;
use crate::object_key::{ObjectKey, is_valid_name};

pub const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
pub const SYNC_WAVE: &str = "argocd.argoproj.io/sync-wave";
pub const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id {
    pub kind: GroupKind,
    /// Empty if the kind is cluster-scoped.
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.kind.kind, self.namespace, self.name)
    }
}

impl Id {
    pub fn namespace(&self) -> Option<&str> {
        Some(self.namespace.as_str()).filter(|namespace| !namespace.is_empty())
    }

    /// As Argo does, it gives a cluster-scoped object the destination's namespace.
    pub fn tracking_id(&self, app: &ObjectKey, argo_namespace: &str, destination: &str) -> String {
        let prefix = if app.namespace == argo_namespace { String::new() } else { format!("{}_", app.namespace) };
        let (GroupKind { group, kind }, namespace) = (&self.kind, self.namespace().unwrap_or(destination));
        format!("{prefix}{}:{group}/{kind}:{namespace}/{}", app.name, self.name)
    }

    /// The Application in a tracking id. `None` if the id names another object, as a copied one does.
    pub fn owner(&self, tracking_id: &str, argo_namespace: &str) -> Option<ObjectKey> {
        let (app, rest) = tracking_id.split_once(':')?;
        let (kind, place) = rest.split_once(':')?;
        let ((group, kind), (namespace, name)) = (kind.split_once('/')?, place.split_once('/')?);
        let is_this =
            self.kind.is(group, kind) && name == self.name && self.namespace().is_none_or(|it| it == namespace);
        application_key(app, argo_namespace).filter(|_| is_this)
    }

    pub fn owner_of(&self, object: &Value, argo_namespace: &str) -> Option<ObjectKey> {
        self.owner(annotation(object, TRACKING_ID)?, argo_namespace)
    }
}

/// Reads `NAME` or `NAMESPACE_NAME`.
pub fn application_key(instance: &str, argo_namespace: &str) -> Option<ObjectKey> {
    let (namespace, name) = instance.split_once('_').unwrap_or((argo_namespace, instance));
    (is_valid_name(namespace) && is_valid_name(name)).then(|| ObjectKey::new(namespace, name))
}

pub fn annotation<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][name].as_str()
}

/// The items of an annotation that is a comma list.
pub fn listed<'a>(object: &'a Value, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    annotation(object, name).unwrap_or_default().split(',').map(str::trim)
}

pub fn wave(object: &Value) -> i64 {
    annotation(object, SYNC_WAVE).and_then(|wave| wave.parse().ok()).unwrap_or_default()
}

pub fn is_terminating(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_gives_its_application_only_on_the_object_that_it_names() {
        let id = |kind, namespace: &str, name: &str| Id { kind, namespace: namespace.into(), name: name.into() };
        let secret = id(GroupKind::new("", "Secret"), "dev-infra", "aws");
        let role = id(GroupKind::new("rbac.authorization.k8s.io", "ClusterRole"), "", "a:b");
        let (inside, outside) = (ObjectKey::new("argocd", "app"), ObjectKey::new("team", "app"));
        for (id, app, text) in [
            (&secret, &inside, "app:/Secret:dev-infra/aws"),
            (&secret, &outside, "team_app:/Secret:dev-infra/aws"),
            (&role, &inside, "app:rbac.authorization.k8s.io/ClusterRole:to/a:b"),
        ] {
            assert_eq!(id.tracking_id(app, "argocd", "to"), text);
            assert_eq!(id.owner(text, "argocd").as_ref(), Some(app));
        }
        for text in ["app:/Secret:other/aws", "app:/ConfigMap:dev-infra/aws", "../x:/Secret:dev-infra/aws", "app", ""] {
            assert_eq!(secret.owner(text, "argocd"), None, "{text}");
        }
    }
}
