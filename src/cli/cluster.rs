//! The flags that say where a command acts, as kubectl has them.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{anyhow, bail, ensure};
use kube::api::DynamicObject;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};

use super::output::{self, Exit, Format, note};
use super::{completion, invocation};
use crate::object_key::{ObjectKey, is_valid_name};
use crate::steer::{self, Object};

const FIRST_ANSWER_WITHIN: Duration = Duration::from_secs(30);

/// For a command that takes every namespace unless it is given one.
#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Cluster {
    /// Only this namespace
    #[arg(short, long, value_parser = name)]
    pub namespace: Option<String>,
    /// Every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Default, clap::Args)]
pub struct Connection {
    /// The kubeconfig's context to use
    #[arg(long, global = true, help_heading = "Cluster", add = completion::contexts())]
    pub context: Option<String>,
    /// The kubeconfig to use, in place of $KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE", global = true, help_heading = "Cluster")]
    pub kubeconfig: Option<PathBuf>,
    /// Act as this user, if you may impersonate them
    #[arg(long = "as", value_name = "USER", global = true, help_heading = "Cluster")]
    pub user: Option<String>,
    /// With --as, and as a member of this group; may be repeated
    #[arg(long = "as-group", value_name = "GROUP", global = true, help_heading = "Cluster")]
    pub groups: Vec<String>,
}

/// One namespace.
#[derive(clap::Args)]
pub struct Place {
    /// The namespace, in place of the kubeconfig's
    #[arg(short, long, value_parser = name, global = true, help_heading = "Cluster", add = completion::namespaces())]
    pub namespace: Option<String>,
    #[command(flatten)]
    pub connection: Connection,
}

/// One object.
#[derive(clap::Args)]
pub struct Target {
    /// The Terraform object
    #[arg(value_name = "NAME", add = completion::objects())]
    pub name: String,
    #[command(flatten)]
    pub place: Place,
}

/// One object to look at.
#[derive(clap::Args)]
pub struct Inquiry {
    #[command(flatten)]
    pub format: Format,
    #[command(flatten)]
    pub target: Target,
}

/// Objects by name or by label.
#[derive(clap::Args)]
pub struct Selection {
    /// Terraform objects
    #[arg(value_name = "NAME", conflicts_with_all = ["all_namespaces", "selector"], add = completion::objects())]
    pub names: Vec<String>,
    /// Every namespace
    #[arg(short = 'A', long, help_heading = "Cluster")]
    pub all_namespaces: bool,
    /// Only objects with these labels, such as team=web,env!=prod
    // An empty one, as from an unset variable, would select everything.
    #[arg(short = 'l', long, help_heading = "Cluster", value_parser = selector)]
    pub selector: Option<String>,
    #[command(flatten)]
    pub place: Place,
}

/// Objects to change. Taking all of them must be asked for.
#[derive(clap::Args)]
pub struct Many {
    #[command(flatten)]
    pub selection: Selection,
    /// Every object in the namespace
    #[arg(long, conflicts_with = "names")]
    all: bool,
}

impl Cluster {
    pub async fn connect(&self) -> anyhow::Result<Client> {
        self.connection.connect().await
    }
}

impl Connection {
    /// Fails unless the cluster answers.
    pub async fn connect(&self) -> anyhow::Result<Client> {
        steer::repeat_in_commands(invocation::program_name(), self.flags());
        ensure!(self.user.is_some() || self.groups.is_empty(), "--as-group needs --as");
        let mut config = self.config().await?;
        if self.user.is_some() {
            config.auth_info.impersonate = self.user.clone();
            config.auth_info.impersonate_groups = Some(self.groups.clone());
        }
        let attempt = format!("reach the cluster at {}", config.cluster_url);
        let client = Client::try_from(config).map_err(|error| steer::Error::api(&attempt, &error))?;
        match tokio::time::timeout(FIRST_ANSWER_WITHIN, client.apiserver_version()).await {
            Ok(Ok(_) | Err(kube::Error::Api(_))) => Ok(client),
            Ok(Err(error)) => Err(steer::Error::api(&attempt, &error).into()),
            Err(_) => bail!("can't {attempt}: no answer in {} seconds", FIRST_ANSWER_WITHIN.as_secs()),
        }
    }

    async fn config(&self) -> anyhow::Result<Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let kubeconfig = match (&self.kubeconfig, &self.context) {
            // It may be a pod's own account. The error speaks of that too, which says little to a person at a laptop.
            (None, None) if let Ok(config) = Config::infer().await => return Ok(config),
            _ => self.read_kubeconfig().map_err(no_cluster)?,
        };
        let known: Vec<_> = kubeconfig.contexts.iter().map(|context| context.name.as_str()).collect();
        if let Some(context) = self.context.as_deref().filter(|context| !known.contains(context)) {
            bail!("the kubeconfig has no context {context:?}{}", steer::did_you_mean(context, known));
        }
        Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(no_cluster)
    }

    pub fn read_kubeconfig(&self) -> Result<Kubeconfig, KubeconfigError> {
        self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from)
    }

    /// As they would be typed.
    pub fn flags(&self) -> impl Iterator<Item = (&'static str, String)> {
        let file = self.kubeconfig.as_ref().map(|file| ("--kubeconfig", file.display().to_string()));
        let groups: Vec<_> = self.groups.iter().map(|group| ("--as-group", group.clone())).collect();
        let identity = self.user.clone().map(|user| ("--as", user)).into_iter().chain(groups);
        self.context.clone().map(|context| ("--context", context)).into_iter().chain(file).chain(identity)
    }
}

fn no_cluster(error: KubeconfigError) -> anyhow::Error {
    let cause = match error {
        KubeconfigError::ReadConfig(cause, file) => format!("can't read {}: {cause}", file.display()),
        // A parser's further lines quote the file, with its credentials.
        other => other.to_string().lines().next().unwrap_or_default().to_owned(),
    };
    anyhow!("can't find a cluster (see KUBECONFIG and --context): {cause}")
}

impl Place {
    pub async fn connect(&self) -> anyhow::Result<(Client, String)> {
        let client = self.connection.connect().await?;
        let namespace = self.namespace.clone().unwrap_or_else(|| client.default_namespace().to_owned());
        ensure!(is_valid_name(&namespace), "the kubeconfig's namespace, {namespace:?}, is not a valid name");
        Ok((client, namespace))
    }
}

impl Target {
    pub async fn find(&self) -> anyhow::Result<(Client, Object)> {
        let (client, namespace) = self.place.connect().await?;
        let object = steer::find(&client, &ObjectKey::new(namespace, &self.name)).await?;
        Ok((client, object))
    }
}

impl Selection {
    /// The namespace is `None` under `-A`.
    pub async fn connect(&self) -> anyhow::Result<(Client, Option<String>)> {
        let (client, namespace) = self.place.connect().await?;
        Ok((client, Some(namespace).filter(|_| !self.all_namespaces)))
    }

    /// With no name, all that the other flags take in. If that is none, it says so.
    pub async fn find(&self) -> anyhow::Result<(Client, Vec<Object>)> {
        let (client, namespace) = self.connect().await?;
        let objects = self.find_in(&client, namespace.as_deref()).await?;
        if objects.is_empty() {
            note!("There are {}", self.nothing_in(namespace.as_deref()));
        }
        Ok((client, objects.into_iter().map(Object::from).collect()))
    }

    pub async fn find_in(&self, client: &Client, namespace: Option<&str>) -> steer::Result<Vec<DynamicObject>> {
        let Some(namespace) = namespace.filter(|_| !self.names.is_empty()) else {
            return steer::list_raw(client, namespace, self.selector.as_deref()).await;
        };
        let mut found = Vec::new();
        for (index, name) in self.names.iter().enumerate() {
            if !self.names[..index].contains(name) {
                found.push(steer::find_raw(client, &ObjectKey::new(namespace, name)).await?);
            }
        }
        Ok(found)
    }

    /// With its namespace, where that is not plain.
    pub fn title(&self, object: &Object) -> String {
        if self.all_namespaces { object.key().to_string() } else { object.name().to_owned() }
    }

    /// What to say when nothing is found.
    pub fn nothing_in(&self, namespace: Option<&str>) -> String {
        let labels = self.selector.as_ref().map(|selector| format!(" with {selector}")).unwrap_or_default();
        let place = namespace.map_or("any namespace".into(), |namespace| format!("the namespace {namespace}"));
        format!("no Terraform objects{labels} in {place}")
    }
}

impl Many {
    /// Fails if there is none.
    pub async fn find(&self) -> anyhow::Result<(Client, Vec<Object>)> {
        let Selection { names, all_namespaces, selector, place } = &self.selection;
        // In tfctl, -A takes in just the namespace.
        ensure!(
            !all_namespaces || place.namespace.is_none(),
            "-A is the whole cluster, so it can't go with -n: for every object in a namespace, use --all"
        );
        require_choice(self.all || *all_namespaces || selector.is_some() || !names.is_empty())?;
        let (client, namespace) = self.selection.connect().await?;
        let found = self.selection.find_in(&client, namespace.as_deref()).await?;
        ensure!(!found.is_empty(), "there are {}", self.selection.nothing_in(namespace.as_deref()));
        Ok((client, found.into_iter().map(Object::from).collect()))
    }
}

/// Lets a command go on to the next object after one has failed.
#[derive(Default)]
pub struct Failures(bool);

impl Failures {
    pub fn note<T>(&mut self, result: Result<T, impl Into<anyhow::Error>>) -> Option<T> {
        self.0 |= result.is_err();
        result.map_err(|error| output::failure(&error.into())).ok()
    }

    pub fn end(self) -> anyhow::Result<()> {
        if self.0 { Err(Exit(1).into()) } else { Ok(()) }
    }
}

/// A name from an unset variable must not come to mean every object.
pub fn require_choice(is_made: bool) -> anyhow::Result<()> {
    ensure!(is_made, "name an object, or add -l SELECTOR, --all for the namespace or -A for the cluster");
    Ok(())
}

/// For `value_parser`.
pub fn name(text: &str) -> Result<String, &'static str> {
    is_valid_name(text).then(|| text.to_owned()).ok_or("Kubernetes allows no such name")
}

pub fn selector(text: &str) -> Result<String, &'static str> {
    (!text.trim().is_empty()).then(|| text.to_owned()).ok_or("it names no label")
}
