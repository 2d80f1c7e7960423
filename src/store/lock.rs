//! The stock `kubernetes` backend's lock, so that furrow and a person's CLI keep out of each other's way.
//!
//! Its Lease also names the one object that may write the state.

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use serde_json::{Value, json};

use super::names::OBJECT;
use super::{Store, failed};
use crate::api_error;
use crate::conditions::Problem;
use crate::live::post_params;

const INFO_ANNOTATION: &str = "app.terraform.io/lock-info";
/// The CLI's own lock ids are UUIDs.
const OUR_PREFIX: &str = "furrow-";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Lock {
    #[default]
    Free,
    /// Taken by furrow for this run of this object.
    Ours {
        run: String,
    },
    Foreign {
        id: String,
        who: String,
    },
}

#[derive(Default)]
pub struct LockRecord {
    pub lock: Lock,
    /// The object that may write the state.
    pub writer: Option<String>,
}

impl Store {
    /// With a backend of the object's own, the CLI does the locking, and this is always free.
    pub async fn read_lock(&self) -> Result<LockRecord, Problem> {
        Ok(self.read_lease().await?.map(|lease| self.record_of(&lease)).unwrap_or_default())
    }

    /// Takes the lock for `run`, if it is free and the state is this object's to write.
    pub async fn try_lock(&self, run: &str, plan_id: &str) -> Result<bool, Problem> {
        let id = format!("{OUR_PREFIX}{run}");
        let info = json!({
            "ID": id,
            "Operation": "OperationTypeApply",
            "Info": plan_id,
            "Who": format!("furrow, for the Terraform object {}", self.names.object),
            "Created": Timestamp::now(),
        });
        let is_available = |now: &LockRecord| now.lock == Lock::Free && now.writer.as_ref() == Some(&self.names.object);
        let take = |lease: &mut Lease| {
            lease.annotations_mut().insert(INFO_ANNOTATION.into(), info.to_string());
            lease.spec.get_or_insert_default().holder_identity = Some(id);
        };
        Ok(self.names.is_own_backend || self.change_lease(is_available, take).await?)
    }

    /// Frees the lock, if it is still `held`.
    pub async fn unlock(&self, held: &Lock) -> Result<(), Problem> {
        let free = |lease: &mut Lease| {
            lease.annotations_mut().remove(INFO_ANNOTATION);
            lease.spec.get_or_insert_default().holder_identity = None;
        };
        self.change_lease(|now| now.lock == *held, free).await.map(drop)
    }

    /// Makes this object the state's writer, if `former` still is.
    pub async fn claim(&self, former: Option<&str>) -> Result<(), Problem> {
        let sign = |lease: &mut Lease| drop(lease.annotations_mut().insert(OBJECT.into(), self.names.object.clone()));
        self.change_lease(|now| now.writer.as_deref() == former, sign).await.map(drop)
    }

    pub async fn give_up_claim(&self) -> Result<(), Problem> {
        let is_ours = |now: &LockRecord| now.writer.as_ref() == Some(&self.names.object);
        self.change_lease(is_ours, |lease| drop(lease.annotations_mut().remove(OBJECT))).await.map(drop)
    }

    /// Says whether the change was made. It is not if `applies` refuses, or another write comes first.
    async fn change_lease(
        &self,
        applies: impl FnOnce(&LockRecord) -> bool,
        change: impl FnOnce(&mut Lease),
    ) -> Result<bool, Problem> {
        let (name, found) = (self.names.lease(), self.read_lease().await?);
        if !applies(&found.as_ref().map(|lease| self.record_of(lease)).unwrap_or_default()) {
            return Ok(false);
        }
        let exists = found.is_some();
        let metadata =
            ObjectMeta { name: Some(name.clone()), labels: Some(self.names.state_labels()), ..Default::default() };
        let mut lease = found.unwrap_or(Lease { metadata, spec: None });
        change(&mut lease);
        let written = match exists {
            true => self.leases.replace(&name, &post_params(), &lease).await,
            false => self.leases.create(&post_params(), &lease).await,
        };
        match written {
            Err(error) if api_error::is_conflict(&error) => Ok(false),
            written => written.map(|_| true).map_err(failed("write Lease", &name)),
        }
    }

    fn record_of(&self, lease: &Lease) -> LockRecord {
        let writer = lease.annotations().get(OBJECT).cloned();
        let holder = lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_deref()).unwrap_or_default();
        let lock = match holder.strip_prefix(OUR_PREFIX).filter(|_| writer.as_ref() == Some(&self.names.object)) {
            Some(run) => Lock::Ours { run: run.to_owned() },
            None if holder.is_empty() => Lock::Free,
            None => {
                let info = lease.annotations().get(INFO_ANNOTATION).and_then(|info| serde_json::from_str(info).ok());
                let info: Value = info.unwrap_or_default();
                Lock::Foreign { id: holder.to_owned(), who: info["Who"].as_str().unwrap_or("someone").to_owned() }
            }
        };
        LockRecord { lock, writer }
    }

    async fn read_lease(&self) -> Result<Option<Lease>, Problem> {
        if self.names.is_own_backend {
            return Ok(None);
        }
        let name = self.names.lease();
        self.leases.get_opt(&name).await.map_err(failed("read Lease", &name))
    }
}
