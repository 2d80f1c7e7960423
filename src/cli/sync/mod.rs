//! `furrow sync`.

mod follow;
mod report;

use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use kube::api::{DynamicObject, Patch};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use super::cluster::{self, Connection};
use super::output::note;
use crate::argo::application::{self, Application};
use crate::{api_error, duration, steer};

/// The controller's own writes to the status make a request conflict.
const ATTEMPTS: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// The Application's name
    #[arg(value_name = "APP", value_parser = cluster::name)]
    name: String,
    /// Delete what is no longer in Git
    #[arg(long)]
    prune: bool,
    /// Say what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// A branch, tag or commit, in place of the Application's targetRevision
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    revision: Option<String>,
    /// How long to follow the sync, which then goes on; 0 is no limit
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration::parse)]
    timeout: Duration,
    /// Ask for the sync, and don't follow it
    #[arg(long, visible_alias = "async", conflicts_with = "timeout")]
    no_wait: bool,
    /// The Application's namespace
    #[arg(short, long, default_value = "argocd", value_parser = cluster::name)]
    namespace: String,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let client = args.connection.connect().await?;
    let user = steer::username(&client).await.unwrap_or_else(|| "furrow sync".into());
    let api = Api::namespaced_with(client, &args.namespace, &application::resource("Application"));
    let requested = request(&api, &args, &user).await?;
    note!("Asked for a {} of {}", if args.dry_run { "dry run" } else { "sync" }, args.name);
    if args.no_wait {
        return Ok(());
    }
    report::print(&follow::to_its_end(&api, requested, args.timeout).await?)
}

async fn request(api: &Api<DynamicObject>, args: &Args, user: &str) -> anyhow::Result<DynamicObject> {
    let Args { name, namespace, .. } = args;
    let refused = |verb, error| anyhow!("can't {verb} the Application {name}: {}", api_error::describe(&error));
    for _ in 0..ATTEMPTS {
        let found = api_error::found(api.get(name).await).map_err(|error| refused("read", error))?;
        let app = Application::read(found.with_context(|| format!("there is no Application {name} in {namespace}"))?)?;
        check(&app, args)?;
        // With the version, it can't replace an operation that began meanwhile.
        let patch = json!({
            "metadata": {"resourceVersion": app.raw.resource_version()},
            "operation": operation(&app, args, user),
            "status": {"operationState": null},
        });
        match api.patch(name, &Default::default(), &Patch::Merge(patch)).await {
            Err(error) if api_error::is_conflict(&error) => {}
            result => return result.map_err(|error| refused("change", error)),
        }
    }
    bail!("the Application {name} keeps changing: try again")
}

fn check(app: &Application, args: &Args) -> anyhow::Result<()> {
    let name = &args.name;
    ensure!(
        application::is_served(&app.raw),
        "{name} is not furrow's: it lacks FluxSubsystem=true in spec.syncPolicy.syncOptions"
    );
    ensure!(app.raw.metadata.deletion_timestamp.is_none(), "{name} is being deleted");
    if !app.raw.data["operation"].is_null() {
        bail!("another operation is already in progress. {}", follow::way_out(&app.raw));
    }
    let is_automated = app.spec.sync_policy.automated.as_ref().is_some_and(|it| it.enabled != Some(false));
    let target = app.spec.source.as_ref().map(|source| source.target_revision.as_str());
    let target = target.filter(|target| !target.is_empty()).unwrap_or("HEAD");
    if let Some(revision) = args.revision.as_ref().filter(|it| is_automated && !args.dry_run && *it != target) {
        bail!("can't sync to {revision}: automation keeps {name} at {target}");
    }
    Ok(())
}

/// Argo CD reads the options from the operation alone. A merge patch leaves out the nulls.
fn operation(app: &Application, args: &Args, user: &str) -> Value {
    let spec = &app.raw.data["spec"];
    json!({
        "initiatedBy": {"username": user},
        "retry": app.spec.sync_policy.retry,
        "sync": {
            "revision": args.revision,
            "prune": args.prune.then_some(true),
            "dryRun": args.dry_run.then_some(true),
            "source": spec["source"],
            "syncOptions": app.spec.sync_policy.sync_options,
        },
    })
}
