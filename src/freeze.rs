//! Which freezes stop an object's applies. They are read past every cache.

use std::fmt;

use jiff::Timestamp;
use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::{Api, Client, ResourceExt};
use serde::Serialize;

use crate::api::{ClusterFreeze, Freeze};
use crate::api_error;
use crate::conditions::Problem;
use crate::live::is_served;
use crate::object_key::ObjectKey;

/// The reason of `Ready` while an approved plan waits for a thaw.
pub const FROZEN: &str = "Frozen";
const UNAVAILABLE: &str = "FreezesUnavailable";

/// The widest comes last.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Object(ObjectKey),
    Namespace(String),
    Cluster,
}

/// What a Freeze or a ClusterFreeze says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Frozen {
    #[serde(skip)]
    pub scope: Scope,
    /// Of the Freeze or ClusterFreeze.
    #[serde(skip)]
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Scope {
    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Object(ObjectKey { namespace, .. }) | Self::Namespace(namespace) => Some(namespace),
            Self::Cluster => None,
        }
    }

    pub fn covers(&self, other: &Self) -> bool {
        match self {
            Self::Object(_) => self == other,
            Self::Namespace(_) => self.namespace() == other.namespace(),
            Self::Cluster => true,
        }
    }

    /// The kind that freezes it.
    pub fn kind(&self) -> ApiResource {
        if *self == Self::Cluster {
            ApiResource::erase::<ClusterFreeze>(&())
        } else {
            ApiResource::erase::<Freeze>(&())
        }
    }

    /// Untyped, so that one that can't be decoded hides no other.
    pub fn api(&self, client: &Client) -> Api<DynamicObject> {
        match self.namespace() {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, &self.kind()),
            None => Api::all_with(client.clone(), &self.kind()),
        }
    }

    /// Without the program's name.
    pub fn thaw_command(&self) -> String {
        match self {
            Self::Object(ObjectKey { namespace, name }) => format!("thaw {name} -n {namespace}"),
            Self::Namespace(namespace) => format!("thaw --all -n {namespace}"),
            Self::Cluster => "thaw -A".into(),
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Object(key) => f.write_str(&key.name),
            Self::Namespace(namespace) => write!(f, "the namespace {namespace}"),
            Self::Cluster => f.write_str("the cluster"),
        }
    }
}

impl Frozen {
    /// With an end that can't be read, it has none.
    fn read(stored: &DynamicObject) -> Self {
        let field = |name: &str| stored.data["spec"][name].as_str().filter(|it| !it.is_empty()).map(str::to_owned);
        let scope = match (stored.namespace(), field("terraform")) {
            (Some(namespace), Some(name)) => Scope::Object(ObjectKey { namespace, name }),
            (Some(namespace), None) => Scope::Namespace(namespace),
            (None, _) => Scope::Cluster,
        };
        let until = field("until").and_then(|until| until.parse().ok());
        Self { scope, name: stored.name_any(), until, by: field("by"), reason: field("reason") }
    }

    pub fn stops(&self, scope: &Scope, now: Timestamp) -> bool {
        self.scope.covers(scope) && self.until.is_none_or(|until| now < until)
    }

    /// With how to end it.
    pub fn explain(&self) -> String {
        format!("{self}. `furrow {}` ends that", self.scope.thaw_command())
    }
}

impl fmt::Display for Frozen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is frozen", self.scope)?;
        self.by.iter().try_for_each(|by| write!(f, " by {by}"))?;
        self.until.iter().try_for_each(|until| write!(f, " until {until}"))?;
        self.reason.iter().try_for_each(|reason| write!(f, " ({reason})"))
    }
}

/// Of those that stop the object now, the one that ends last.
pub async fn in_force(client: &Client, key: &ObjectKey) -> Result<Option<Frozen>, Problem> {
    let object = Scope::Object(key.clone());
    let (near, wide) = tokio::try_join!(installed(client, &object), installed(client, &Scope::Cluster))?;
    Ok(longest([near, wide].concat(), &object, Timestamp::now()))
}

/// Ended or not.
pub async fn list(api: &Api<DynamicObject>) -> kube::Result<Vec<Frozen>> {
    Ok(api.list(&ListParams::default()).await?.iter().map(Frozen::read).collect())
}

fn longest(all: Vec<Frozen>, scope: &Scope, now: Timestamp) -> Option<Frozen> {
    let stopping = all.into_iter().filter(|frozen| frozen.stops(scope, now));
    stopping.max_by_key(|frozen| (frozen.until.unwrap_or(Timestamp::MAX), frozen.scope.clone()))
}

/// A cluster whose CRDs are an earlier release's has none.
async fn installed(client: &Client, scope: &Scope) -> Result<Vec<Frozen>, Problem> {
    match api_error::found(list(&scope.api(client)).await) {
        Ok(found) => Ok(found.unwrap_or_default()),
        // Without rights to the kind the answer is 403, whether or not it is installed.
        Err(error) if api_error::is_forbidden(&error) && is_served(client, &scope.kind()).await == Some(false) => {
            Ok(Vec::new())
        }
        Err(error) => Err(api_error::problem(UNAVAILABLE, "see whether applies are frozen", &error)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn frozen(namespace: Option<&str>, spec: Value) -> Frozen {
        let stored = json!({"metadata": {"name": "it", "namespace": namespace}, "spec": spec});
        Frozen::read(&serde_json::from_value(stored).unwrap())
    }

    #[test]
    fn an_object_waits_for_the_one_that_covers_it_and_ends_last() {
        let (app, now) = (Scope::Object(ObjectKey::new("team", "app")), "2030-01-01T12:00:00Z".parse().unwrap());
        let said = |all: &[&Frozen]| longest(all.iter().copied().cloned().collect(), &app, now).map(|it| it.explain());
        let ended = frozen(None, json!({"until": "2030-01-01T12:00:00Z"}));
        let (sibling, stranger) = (frozen(Some("team"), json!({"terraform": "db"})), frozen(Some("other"), json!({})));
        assert_eq!(said(&[&ended, &sibling, &stranger]), None);

        let cluster = frozen(None, json!({"until": "2030-01-01T14:00:00+01:00", "by": "root", "reason": "audit"}));
        let words = "the cluster is frozen by root until 2030-01-01T13:00:00Z (audit). `furrow thaw -A` ends that";
        assert_eq!(said(&[&ended, &cluster]).unwrap(), words);
        let endless = frozen(Some("team"), json!({"terraform": "app", "until": "soon"}));
        assert_eq!(said(&[&endless, &cluster]).unwrap(), "app is frozen. `furrow thaw app -n team` ends that");
        assert!(said(&[&frozen(Some("team"), Value::Null), &endless]).unwrap().starts_with("the namespace team is"));
    }
}
