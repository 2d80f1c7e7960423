//! The stock `kubernetes` backend's lock, so that furrow and a person's CLI keep out of each other's way.

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use serde_json::{Value, json};

use super::{Store, failed};
use crate::conditions::Problem;
use crate::live::post_params;

const INFO_ANNOTATION: &str = "app.terraform.io/lock-info";
/// The CLI's own lock ids are UUIDs.
const OUR_PREFIX: &str = "furrow-";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lock {
    Free,
    /// Taken by furrow for this run.
    Ours {
        run: String,
    },
    Foreign {
        id: String,
        who: String,
    },
}

impl Lock {
    fn of(lease: &Lease) -> Self {
        let holder = lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_deref()).unwrap_or_default();
        match holder.strip_prefix(OUR_PREFIX) {
            Some(run) => Self::Ours { run: run.to_owned() },
            None if holder.is_empty() => Self::Free,
            None => {
                let info = lease.annotations().get(INFO_ANNOTATION).and_then(|info| serde_json::from_str(info).ok());
                let info: Value = info.unwrap_or_default();
                Self::Foreign { id: holder.to_owned(), who: info["Who"].as_str().unwrap_or("someone").to_owned() }
            }
        }
    }
}

impl Store {
    pub async fn read_lock(&self) -> Result<Lock, Problem> {
        Ok(self.read_lease().await?.as_ref().map_or(Lock::Free, Lock::of))
    }

    /// Takes the lock for `run`, if it is free.
    pub async fn try_lock(&self, run: &str, plan_id: &str) -> Result<bool, Problem> {
        let (name, found) = (self.names.lease(), self.read_lease().await?);
        if found.as_ref().is_some_and(|lease| Lock::of(lease) != Lock::Free) {
            return Ok(false);
        }
        let exists = found.is_some();
        let metadata =
            ObjectMeta { name: Some(name.clone()), labels: Some(self.names.state_labels()), ..Default::default() };
        let mut lease = found.unwrap_or(Lease { metadata, spec: None });
        let id = format!("{OUR_PREFIX}{run}");
        let info = json!({
            "ID": id,
            "Operation": "OperationTypeApply",
            "Info": plan_id,
            "Who": format!("furrow, for the Terraform object {}", self.names.object),
            "Created": Timestamp::now(),
        });
        lease.annotations_mut().insert(INFO_ANNOTATION.into(), info.to_string());
        lease.spec.get_or_insert_default().holder_identity = Some(id);
        let written = match exists {
            true => self.leases.replace(&name, &post_params(), &lease).await,
            false => self.leases.create(&post_params(), &lease).await,
        };
        match written {
            Err(error) if crate::api_error::is_conflict(&error) => Ok(false),
            written => written.map(|_| true).map_err(failed("take Lease", &name)),
        }
    }

    /// Frees the lock, if `run` holds it.
    pub async fn unlock(&self, run: &str) -> Result<(), Problem> {
        let held = |lease: &Lease| Lock::of(lease) == Lock::Ours { run: run.to_owned() };
        let Some(mut lease) = self.read_lease().await?.filter(held) else { return Ok(()) };
        lease.annotations_mut().remove(INFO_ANNOTATION);
        lease.spec.get_or_insert_default().holder_identity = None;
        let name = self.names.lease();
        self.leases.replace(&name, &post_params(), &lease).await.map(drop).map_err(failed("free Lease", &name))
    }

    async fn read_lease(&self) -> Result<Option<Lease>, Problem> {
        let name = self.names.lease();
        self.leases.get_opt(&name).await.map_err(failed("read Lease", &name))
    }
}
