//! The stock `kubernetes` backend's lock, so that furrow and a person's CLI keep out of each other's way.
//!
//! Its Lease also names the one object that may write the state.

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use serde_json::{Value, json};

use super::names::OBJECT;
use super::{FAILED, MOST_ATTEMPTS, Store, failed};
use crate::conditions::Problem;
use crate::live::post_params;
use crate::{api_error, digest};

const INFO_ANNOTATION: &str = "app.terraform.io/lock-info";
/// The CLI's own lock ids are UUIDs.
const OUR_PREFIX: &str = "furrow-";
/// Not `OUR_PREFIX`: the controller frees such a lock whenever it knows of no apply.
const EDIT_PREFIX: &str = "edit-";

/// Whether it is held for a person's edit, which takes a moment.
pub fn is_edit_lock(id: &str) -> bool {
    id.starts_with(EDIT_PREFIX)
}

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

impl LockRecord {
    /// For an apply of this object or another.
    pub fn is_held_by_furrow(&self) -> bool {
        match &self.lock {
            Lock::Free => false,
            Lock::Ours { .. } => true,
            Lock::Foreign { id, .. } => id.starts_with(OUR_PREFIX) && self.writer.is_some(),
        }
    }
}

impl Store {
    /// With a backend of the object's own, the CLI does the locking, and this is always free.
    pub async fn read_lock(&self) -> Result<LockRecord, Problem> {
        Ok(self.read_lease().await?.map(|lease| self.record_of(&lease)).unwrap_or_default())
    }

    /// Takes the lock for `run`, if it is free and the state is this object's to write.
    pub async fn try_lock(&self, run: &str, plan_id: &str) -> Result<bool, Problem> {
        let who = format!("furrow, for the Terraform object {}", self.names.object);
        let is_available = |now: &LockRecord| now.lock == Lock::Free && now.writer.as_ref() == Some(&self.names.object);
        let take = |lease: &mut Lease| take(lease, &format!("{OUR_PREFIX}{run}"), &who, "OperationTypeApply", plan_id);
        Ok(self.names.is_own_backend || self.change_lease(is_available, take).await?)
    }

    /// Does `work` under the lock, if that is free and the state is no other object's to write.
    pub(super) async fn locked_for_edit<T>(
        &self,
        who: &str,
        what: &str,
        work: impl Future<Output = Result<T, Problem>>,
    ) -> Result<T, Problem> {
        let id = format!("{EDIT_PREFIX}{:.16}", digest::random_token());
        let is_available = |now: &LockRecord| self.obstacle_to_edit(now).is_none();
        let done = match self.change_lease(is_available, |lease| take(lease, &id, who, "state-edit", what)).await {
            Ok(true) => work.await,
            Ok(false) => {
                self.check_editable().await?;
                return Err(Problem::retry(FAILED, "the state's lock was taken just now: try again"));
            }
            // The request may have been carried out all the same.
            Err(problem) => Err(problem),
        };
        let lock = Lock::Foreign { id: id.clone(), who: who.to_owned() };
        let mut freed = Ok(());
        for _ in 0..MOST_ATTEMPTS {
            freed = self.unlock(&lock).await;
            if self.read_lock().await.is_ok_and(|now| now.lock != lock) {
                return done;
            }
        }
        let cause = done.and(freed).err().map(|problem| format!("{problem}, and ")).unwrap_or_default();
        Err(Problem::retry(FAILED, format!("{cause}the lock {id} may still be held: free it with furrow force-unlock")))
    }

    /// Fails if an edit could not take the lock now.
    pub async fn check_editable(&self) -> Result<(), Problem> {
        self.obstacle_to_edit(&self.read_lock().await?).map_or(Ok(()), |why| Err(Problem::retry(FAILED, why)))
    }

    fn obstacle_to_edit(&self, now: &LockRecord) -> Option<String> {
        match (&now.writer, &now.lock) {
            (Some(other), _) if *other != self.names.object => {
                Some(format!("the Terraform object {other} writes this state: change it through that one"))
            }
            (_, Lock::Free) => None,
            (_, Lock::Ours { .. }) => Some("an apply holds the state's lock: try again when it has ended".into()),
            (_, Lock::Foreign { id, who }) => Some(format!("the state is locked by {who}, with the lock {id}")),
        }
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

fn take(lease: &mut Lease, id: &str, who: &str, operation: &str, about: &str) {
    let info = json!({"ID": id, "Operation": operation, "Info": about, "Who": who, "Created": Timestamp::now()});
    lease.annotations_mut().insert(INFO_ANNOTATION.into(), info.to_string());
    lease.spec.get_or_insert_default().holder_identity = Some(id.to_owned());
}
