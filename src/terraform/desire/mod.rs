//! Works out what an object and all that it refers to ask for.

pub mod backend;
pub mod settings;
pub mod values;

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use jiff::Timestamp;

use super::sources::{ARTIFACT_FAILED, Checkout};
use super::world::{Desired, Obstacle};
use super::{Context, dependencies, glass, observe, requests};
use crate::api::{DEFAULT_SERVICE_ACCOUNT, Terraform, TerraformSpec, unsupported_message};
use crate::conditions::Problem;
use crate::inputs::{self, Inputs, Module};
use crate::live::Live;
use crate::object_key::ObjectKey;
use crate::policy::Guard;
use crate::protocol::{OwnBackend, Setup};
use crate::run::{Environment, PLAN_FAILED};
use crate::store::Ledger;

/// The bulky things behind what is desired, which an order is made from.
pub struct Materials {
    pub spec: TerraformSpec,
    pub checkout: Checkout,
    pub module: Module,
    pub setup: Setup,
    pub environment: Environment,
    pub secrets: BTreeSet<String>,
    pub service_account: Option<String>,
    pub time_limits: settings::TimeLimits,
    pub guard: Guard,
}

pub async fn desire(
    context: &Context,
    object: &Live<Terraform>,
    ledger: &Ledger,
) -> Result<(Desired, Materials), Obstacle> {
    desire_of(context, object, ledger, None).await
}

/// `proposed` is code that stands in for the source's. It is never applied, so no dependency, freeze or one-off
/// request bears on it.
pub async fn desire_of(
    context: &Context,
    object: &Live<Terraform>,
    ledger: &Ledger,
    proposed: Option<Checkout>,
) -> Result<(Desired, Materials), Obstacle> {
    let (key, spec) = (object.key(), object.spec.clone()?);
    if let Some(message) = unsupported_message(&spec.unsupported_fields()) {
        return Err(Problem::stall("UnsupportedField", message).into());
    }
    let (interval, mut options) = (settings::interval("interval", &spec.interval)?, settings::options(&spec)?);
    let interval = settings::spread(interval, &key);
    options.breaks_glass = glass::is_wanted(object);
    if options.breaks_glass && !context.options.allow_break_the_glass {
        let message = "Breaking the glass is not allowed: the controller needs --allow-break-the-glass";
        return Err(Problem::stall("AccessDenied", message).into());
    }
    settings::check_reference_count(&spec)?;
    let time_limits = settings::time_limits(&spec, context.options.plan_timeout, context.options.apply_timeout)?;
    let schedule = settings::schedule(&spec)?;
    let guard = context.memory.policies.guard(&context.client, object).await?;
    let destroy = spec.destroy || object.is_deleting();
    let mut setup = settings::setup(&spec, destroy)?;
    let is_real = proposed.is_none();
    let can_apply = is_real && observe::approval(object).mode.can_apply();
    let one_offs = if can_apply && !destroy { requests::one_offs(object, ledger)? } else { Vec::new() };

    let checkout = match proposed {
        Some(checkout) => checkout,
        None => context.sources.checkout(&context.client, &key, &spec.source_ref).await?,
    };
    let revision = checkout.artifact.revision.clone();
    if is_real && !object.is_deleting() && !options.breaks_glass {
        dependencies::check(context, &key, &spec, &revision).await?;
    }
    let mut secrets = read_references(context, &key, &spec, options.breaks_glass, &mut setup).await?;
    if !setup.webhooks.is_empty() {
        setup.object = object.to_json();
    }
    let template = spec.runner_pod_template.clone().unwrap_or_default();
    let environment = Environment::resolve(&context.client, &key, &context.runs.defaults().env, &template.spec).await?;
    secrets.extend(environment.secrets.iter().cloned());
    let named = spec.service_account_name.as_deref().filter(|name| !name.is_empty()).unwrap_or(DEFAULT_SERVICE_ACCOUNT);
    let service_account = context.runs.launcher.service_account(&key, named, ledger.service_account.as_deref()).await?;

    let module = find_module(&spec, &checkout, &environment, &mut setup)?;
    let (breaks_glass, values) = (options.breaks_glass, &environment.values);
    let inputs = Inputs { spec: &spec, destroy, breaks_glass, module: &module, setup: &setup, environment: values };
    let own_state = module.own_state.clone().filter(|_| setup.backend.is_none());
    let (inputs, rules, closed) = (inputs.fingerprint().finish(), guard.digest(), guard.closed(Timestamp::now()));
    let may_soon_apply =
        can_apply && ledger.apply.is_none() && (ledger.plan.is_some() || ledger.settled.as_ref() != Some(&inputs));
    let frozen = if may_soon_apply { context.memory.freezes.on(&context.client, &key).await? } else { None };
    let desired =
        Desired { inputs, revision, destroy, interval, schedule, rules, closed, frozen, one_offs, own_state, options };
    Ok((
        desired,
        Materials { spec, checkout, module, setup, environment, secrets, service_account, time_limits, guard },
    ))
}

/// Returns the values that must be masked.
async fn read_references(
    context: &Context,
    key: &ObjectKey,
    spec: &TerraformSpec,
    breaks_glass: bool,
    setup: &mut Setup,
) -> Result<BTreeSet<String>, Problem> {
    let mut reader = values::Reader::new(&context.client, key, spec);
    setup.variables = reader.variables().await?;
    setup.files = reader.files().await?;
    setup.cli_config = reader.cli_config(context.sources.allow_cross_namespace).await?;
    setup.cached_registries = context.options.cached_registries.clone();

    let (choice, lock_flags) = (backend::choose(key, spec)?, settings::lock_flags(spec)?);
    // A person's commands must reach the real state, and not a copy that is thrown away.
    if choice.place.is_own() || breaks_glass {
        let (settings, unlock) = (reader.backend_settings().await?, settings::unlock(key, spec));
        let lasting_folders = context.runs.launcher.lasting_folders(spec.runner_pod_template.as_ref());
        let (block, is_cloud) = (choice.block, spec.cloud.is_some());
        setup.backend =
            Some(OwnBackend { block, is_cloud, settings, lock_flags, unlock, lasting_folders, is_read_only: false });
    }
    setup.workspace = choice.place.workspace;
    reader.secrets.extend(spec.cloud.iter().filter_map(|cloud| cloud.token.clone()));
    Ok(reader.secrets)
}

pub fn find_module(
    spec: &TerraformSpec,
    checkout: &Checkout,
    environment: &Environment,
    setup: &mut Setup,
) -> Result<Module, Problem> {
    let (path, revision) = (spec.path.as_deref().unwrap_or("."), &checkout.artifact.revision);
    let mut module = Module::find(&checkout.index, path, inputs::reach_outside(setup, &environment.values))
        .map_err(|error| Problem::retry(ARTIFACT_FAILED, format!("spec.path {path:?} {error}, at {revision}")))?;
    for file in &spec.tf_vars_files {
        let plain =
            |path: &Path| path.components().filter(|it| matches!(it, Component::Normal(_))).collect::<PathBuf>();
        let mut mapped =
            setup.files.iter().filter(|it| !it.in_home).map(|it| plain(&Path::new(&module.folder).join(&it.path)));
        if let Some(mapped) = mapped.find(|mapped| *mapped == plain(file.as_ref())) {
            setup.variable_files.push(mapped.to_string_lossy().into_owned());
            continue;
        }
        let failed = |error| {
            Problem::retry(PLAN_FAILED, format!("{file:?} in spec.tfVarsFiles {error}, from the root of {revision}"))
        };
        setup.variable_files.push(module.add_file(&checkout.index, file).map_err(failed)?);
    }
    Ok(module)
}
