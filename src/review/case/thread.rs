//! A request's comments: furrow's own, and those that ask for a new plan.

use std::collections::BTreeSet;

use crate::conditions::Problem;
use crate::review::comment;
use crate::review::forge::{Author, Comment, Pages};
use crate::review::record::Record;
use crate::review::rounds::Scene;

#[derive(Default)]
pub struct Thread {
    pub is_unread: bool,
    pages: Pages<Note>,
    /// What was last written above the plans.
    lead: Option<String>,
}

#[derive(Clone)]
enum Note {
    Own(Comment),
    Replan(u64, Author),
}

impl Thread {
    /// Notes in `record` a new `!replan` from someone who may write.
    pub async fn hear(&mut self, scene: &Scene<'_>, record: &mut Record) -> Result<(), Problem> {
        if !self.is_unread {
            return Ok(());
        }
        let (mut newest, mut refused) = (record.heard.unwrap_or_default(), BTreeSet::new());
        for note in self.read(scene, record.number).await? {
            let Note::Replan(id, author) = note else { continue };
            newest = newest.max(id);
            // The first plan answers all that came before it.
            if record.heard.is_some_and(|heard| id > heard) && !refused.contains(&author.id) {
                match scene.forge.may_write(&author).await? {
                    true => record.asked = record.asked.max(id),
                    false => _ = refused.insert(author.id),
                }
            }
        }
        (record.heard, self.is_unread) = (Some(newest), false);
        Ok(())
    }

    /// Replaces the whole comment. If there is none, it is added only if that `is_wanted`.
    pub async fn set_plans(
        &mut self,
        scene: &Scene<'_>,
        number: u64,
        plans: &str,
        is_wanted: bool,
    ) -> Result<(), Problem> {
        let id = self.own(scene, number).await?.map(|own| own.id);
        if id.is_some() || is_wanted {
            scene.forge.write_comment(number, id, &comment::whole(&scene.duty.key, "", plans)).await?;
        }
        self.lead = None;
        Ok(())
    }

    /// Puts `lead` above the plans, if there is a comment.
    pub async fn set_lead(&mut self, scene: &Scene<'_>, number: u64, lead: &str) -> Result<(), Problem> {
        if self.lead.as_deref() == Some(lead) {
            return Ok(());
        }
        if let Some(own) = self.own(scene, number).await? {
            let body = comment::whole(&scene.duty.key, lead, &comment::plans_in(&own.body));
            if body != own.body {
                scene.forge.write_comment(number, Some(own.id), &body).await?;
            }
        }
        self.lead = Some(lead.to_owned());
        Ok(())
    }

    /// Looked for before each write, so that neither a lost reply nor a restart makes a second one.
    async fn own(&mut self, scene: &Scene<'_>, number: u64) -> Result<Option<Comment>, Problem> {
        let notes = self.read(scene, number).await?;
        Ok(notes.into_iter().find_map(|note| if let Note::Own(own) = note { Some(own) } else { None }))
    }

    async fn read(&mut self, scene: &Scene<'_>, number: u64) -> Result<Vec<Note>, Problem> {
        let (account, marker) = (scene.forge.account().await?, comment::marker(&scene.duty.key));
        // Anyone can copy the marker.
        let keep = move |it: Comment| match it.body.starts_with(&marker) && account.is(&it.author) {
            true => Some(Note::Own(it)),
            false => comment::asks_for_plan(&it.body).then_some(Note::Replan(it.id, it.author)),
        };
        scene.forge.comments(number, &mut self.pages, keep).await
    }
}
