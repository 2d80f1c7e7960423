//! Has `init` keep the providers that are here already, and take the others from the controller's cache.

mod cli_config;
mod lock;
mod relay;

use std::ffi::OsString;
use std::path::Path;
use std::{env, fs};

pub use lock::Verified;

use self::cli_config::UserConfig;
use self::relay::Relay;
use super::engine::{self, Output};
use super::module::{LOCK_FILE, remove};
use super::session::{Session, at};
use crate::protocol::{Failure, Stage};

/// It exists only while `init` runs.
const MERGED_CONFIG: &str = ".furrow/init.tfrc";
const TIMEOUT_VARIABLE: &str = "TF_REGISTRY_CLIENT_TIMEOUT";
/// The usual 10 seconds can pass while the cache waits for a registry that is down.
const TIMEOUT_SECONDS: &str = "60";

/// What the CLI needs in its environment, in the module's `folder`.
pub fn variables(folder: &Path) -> Vec<(&'static str, OsString)> {
    let config = folder.join(MERGED_CONFIG);
    if !config.exists() {
        return Vec::new();
    }
    let timeout = env::var_os(TIMEOUT_VARIABLE).unwrap_or_else(|| TIMEOUT_SECONDS.into());
    vec![("TF_CLI_CONFIG_FILE", config.into()), (TIMEOUT_VARIABLE, timeout)]
}

/// Runs the CLI with `arguments`, which begin with `init`.
pub async fn init(session: &mut Session<'_>, arguments: &[&str]) -> Result<(), Failure> {
    let module = session.module();
    let read_lock = || fs::read_to_string(module.0.join(LOCK_FILE)).unwrap_or_default();
    let given = read_lock();
    let completed = match session.job.provider_lock {
        Some(_) => given.clone(),
        None => session.workspace.verified.complete(&given, session.job.setup.upgrade),
    };
    if completed != given {
        module.write(LOCK_FILE, &completed).map_err(at(Stage::Init))?;
        let result = through_cache(session, arguments).await;
        if result.is_ok() && !lock::went_back(&given, &completed, &read_lock()) {
            session.workspace.verified.note(&given, &read_lock());
            return Ok(());
        }
        module.write(LOCK_FILE, &given).map_err(at(Stage::Init))?;
        result?;
    }
    through_cache(session, arguments).await?;
    session.workspace.verified.note(&given, &read_lock());
    Ok(())
}

async fn through_cache(session: &Session<'_>, arguments: &[&str]) -> Result<(), Failure> {
    let (job, module) = (session.job, session.module());
    let init = async { session.cli(Stage::Init, arguments, Output::Show, &[0]).await.map(drop) };
    let (engine, _) = engine::find_program().map_err(at(Stage::Init))?;
    let variables = env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value))).collect();
    // What can't be read is left for the CLI to report.
    let Some(own) = UserConfig::read(job.setup.cli_config.as_ref(), engine, &module.0, &variables) else {
        return init.await;
    };
    let mut registries = job.setup.cached_registries.clone();
    registries.retain(|host, _| own.leaves_alone(host));
    if registries.is_empty() {
        return init.await;
    }
    let listener = match tokio::net::TcpListener::bind("127.0.0.1:0").await {
        Ok(listener) => listener,
        Err(error) => {
            println!("furrow: not using the provider cache, as it needs a port on loopback: {error}");
            return init.await;
        }
    };
    let url = format!("http://{}/", listener.local_addr().map_err(at(Stage::Init))?);
    module.write(MERGED_CONFIG, own.with_hosts(&registries, &url)).map_err(at(Stage::Init))?;
    let relay = Relay::new(session.link, &registries, url, session.workspace.beside());
    let result = tokio::select! {
        result = init => result,
        never = relay.serve(listener) => match never {},
    };
    remove(&module.0.join(MERGED_CONFIG)).map_err(at(Stage::Init))?;
    result
}
