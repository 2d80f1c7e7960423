//! `furrow create`.

use anyhow::{bail, ensure};
use kube::api::PostParams;
use serde_json::{Value, json};

use super::cluster::{self, Place};
use super::get;
use super::output::{Format, Notation, note, say};
use super::source::Source;
use super::wait::{Wait, report};
use crate::api::SourceKind;
use crate::steer::{self, FIELD_MANAGER, Object};
use crate::{api_error, duration};

const KINDS: [SourceKind; 4] =
    [SourceKind::GitRepository, SourceKind::OciRepository, SourceKind::Bucket, SourceKind::ExternalArtifact];

#[derive(clap::Args)]
pub struct Args {
    /// The new object's name
    #[arg(value_parser = cluster::name)]
    name: String,
    /// Where the code comes from; the kind is GitRepository unless it is given
    #[arg(long, value_name = "[KIND/]NAME", value_parser = source)]
    source: (SourceKind, String),
    /// The source's namespace, if it is another
    #[arg(long, value_name = "NAMESPACE", value_parser = cluster::name)]
    source_namespace: Option<String>,
    /// The module's folder in the source
    #[arg(long)]
    path: Option<String>,
    /// The time between checks for drift
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = interval)]
    interval: String,
    /// How plans are approved [default: manual]
    #[arg(long, value_name = "MODE", value_parser = ["auto", "manual", "disable"])]
    approve_plan: Option<String>,
    /// An input variable, as text; may be repeated
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = variable)]
    vars: Vec<(String, String)>,
    /// An object that must be ready first; may be repeated
    #[arg(long, value_name = "NAME", value_parser = cluster::name)]
    depends_on: Vec<String>,
    /// Destroy the resources when the object is deleted
    #[arg(long)]
    destroy_on_deletion: bool,
    /// Make it suspended, such as to push a state first
    #[arg(long, conflicts_with = "wait")]
    suspend: bool,
    /// Print the manifest, and ask no cluster
    #[arg(long, conflicts_with = "wait")]
    export: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    wait: Wait,
    #[command(flatten)]
    place: Place,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let (name, manifest) = (&args.name, args.manifest());
    if args.export {
        return Format { output: args.format.output.or(Some(Notation::Yaml)) }.print(&manifest).map(drop);
    }
    ensure!(args.format.output.is_none() || !args.wait.wait, "-o prints the object as it is made, so it can't --wait");
    let (client, namespace) = args.place.connect().await?;
    let params = PostParams { field_manager: Some(FIELD_MANAGER.into()), ..PostParams::default() };
    let object = match steer::api(&client, Some(&namespace)).create(&params, &serde_json::from_value(manifest)?).await {
        Ok(created) if args.format.output.is_some() => return args.format.print(&get::as_printed(created)).map(drop),
        Ok(created) => Object::from(created),
        Err(error) if api_error::is_conflict(&error) => {
            bail!("there is a Terraform object {name} in {namespace} already")
        }
        Err(error) if api_error::describe(&error).starts_with("namespaces ") => {
            bail!("there is no namespace {namespace}")
        }
        Err(error) => bail!(steer::Error::api_of_kind(&format!("create {namespace}/{name}"), &error)),
    };
    say!("{name} is created");
    if args.wait.wait {
        return report(name, &object, &args.wait.patience.until(&client, &object, Object::is_settled).await?);
    }
    let source = Source::of(&client, &object).await;
    if source.problem.is_some() {
        note!("It waits for its source, {}", source.line(&namespace));
    }
    Ok(())
}

impl Args {
    fn manifest(&self) -> Value {
        let vars: Vec<_> = self.vars.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        let depends_on: Vec<_> = self.depends_on.iter().map(|name| json!({"name": name})).collect();
        let (kind, source) = &self.source;
        json!({
            "apiVersion": "infra.contrib.fluxcd.io/v1alpha2",
            "kind": "Terraform",
            "metadata": without_unset(json!({"name": self.name, "namespace": self.place.namespace})),
            "spec": without_unset(json!({
                "sourceRef": without_unset(json!({"kind": kind, "name": source, "namespace": self.source_namespace})),
                "path": self.path,
                "interval": self.interval,
                "approvePlan": self.approve_plan,
                "vars": vars,
                "dependsOn": depends_on,
                "destroyResourcesOnDeletion": self.destroy_on_deletion,
                "suspend": self.suspend,
            })),
        })
    }
}

fn without_unset(mut mapping: Value) -> Value {
    if let Some(fields) = mapping.as_object_mut() {
        fields.retain(|_, value| ![Value::Null, json!(false), json!([])].contains(value));
    }
    mapping
}

fn source(text: &str) -> Result<(SourceKind, String), &'static str> {
    let (kind, name) = text.split_once('/').unwrap_or(("GitRepository", text));
    let kind = KINDS.into_iter().find(|known| known.to_string().eq_ignore_ascii_case(kind));
    Ok((kind.ok_or("the kinds are GitRepository, OCIRepository, Bucket and ExternalArtifact")?, cluster::name(name)?))
}

fn interval(text: &str) -> Result<String, String> {
    match duration::parse(text).map_err(|error| error.to_string())?.as_secs() {
        0 => Err("it must be a second at least".into()),
        _ => Ok(text.to_owned()),
    }
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}
