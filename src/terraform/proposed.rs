//! What an object would plan if its source held other code. It only reads.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::PathBuf;
use std::sync::Arc;

use super::desire::{Materials, backend, desire_of, find_module};
use super::sources::{ARTIFACT_FAILED, Checkout};
use super::world::{Desired, Obstacle};
use super::{Context, judging, observe};
use crate::api::{Artifact, SourceKind, Terraform};
use crate::conditions::Problem;
use crate::inputs::{Index, Module};
use crate::live::Live;
use crate::object_key::ObjectKey;
use crate::protocol::{Blob, PlanTask, Task};
use crate::run::{Preview, Previewed, Turn};
use crate::source::Side;
use crate::store::{Judgement, Ledger, Store};

/// One side of a merge, read once for all objects.
pub struct Code {
    artifact: Artifact,
    file: PathBuf,
    index: Arc<Index>,
}

impl Code {
    pub async fn read(side: &Side) -> Result<Self, Problem> {
        let file = side.file.clone();
        let index = tokio::task::spawn_blocking(move || Index::read(BufReader::new(File::open(file)?))).await;
        let index = index.map_err(io::Error::other).flatten();
        let index = index.map_err(|error| Problem::retry(ARTIFACT_FAILED, format!("can't read the merge: {error}")))?;
        Ok(Self { artifact: side.artifact.clone(), file: side.file.clone(), index: Arc::new(index) })
    }

    fn checkout(&self) -> Checkout {
        Checkout::of(self.artifact.clone(), self.file.clone(), self.index.clone())
    }
}

impl Context {
    /// `None` if it is of another kind or out of reach, or the object is a running tofu-controller's.
    pub fn git_source_of(&self, object: &Live<Terraform>) -> Option<ObjectKey> {
        let reference = &object.spec.as_ref().ok()?.source_ref;
        let counts = reference.kind == SourceKind::GitRepository && !observe::is_ceded(self, object);
        self.sources.permitted(&object.key(), reference).ok().filter(|_| counts)
    }

    /// Whether the object's inputs differ between the two. If that can't be told, they do.
    pub async fn is_changed_by(&self, object: &Live<Terraform>, before: &Code, after: &Code) -> bool {
        let ledger = Ledger::new(&object.key().name);
        let Ok((_, mut new)) = self.desire_proposed(object, &ledger, after).await else {
            // Such as for a missing Secret, which must not fail the requests that leave the object alone.
            let Ok(spec) = &object.spec else { return false };
            let module = |code: &Code| -> Option<Module> {
                let mut module = Module::find(&code.index, spec.path.as_deref().unwrap_or("."), false).ok()?;
                spec.tf_vars_files.iter().for_each(|file| _ = module.add_file(&code.index, file));
                Some(module)
            };
            return module(before) != module(after);
        };
        !find_module(&new.spec, &before.checkout(), &new.environment, &mut new.setup).is_ok_and(|old| old == new.module)
    }

    /// Plans `code` against the object's state. Gives `None` if nothing would change.
    pub async fn preview(
        &self,
        turn: Turn,
        object: &Live<Terraform>,
        (store, ledger): (Store, &Ledger),
        code: &Code,
    ) -> Result<Option<(Previewed, Judgement)>, Problem> {
        let key = object.key();
        let (desired, materials) = self.desire_proposed(object, ledger, code).await?;
        if desired.options.breaks_glass {
            return Err(Problem::retry("AccessDenied", "the object is not planned while its glass is broken"));
        }
        let task = PlanTask { destroy: desired.destroy, send_json: desired.rules.is_some(), ..PlanTask::default() };
        let mut job = materials.job(&desired, observe::approval(object).mode, ledger, Task::Plan(task));
        let place = ledger.place.clone().unwrap_or(backend::choose(&key, &materials.spec)?.place);
        if let Some(state) = store.at(Some(&place)).read_state().await? {
            job.state = Blob(state.bytes);
        }
        let (secrets, blueprint) = (job.secrets.clone(), materials.blueprint(&key, ledger));
        let Some(mut plan) = turn.plan(Preview { job, artifact: code.file.clone(), blueprint }).await? else {
            return Ok(None);
        };
        let judgement = judging::judge(&materials.guard, plan.json.take(), &secrets).await;
        Ok(Some((plan, judgement.unwrap_or_default())))
    }

    async fn desire_proposed(
        &self,
        object: &Live<Terraform>,
        ledger: &Ledger,
        code: &Code,
    ) -> Result<(Desired, Materials), Problem> {
        desire_of(self, object, ledger, Some(code.checkout())).await.map_err(|obstacle| match obstacle {
            Obstacle::Problem(problem) => problem,
            Obstacle::Passing(message) => Problem::retry(ARTIFACT_FAILED, message),
        })
    }
}
