//! The CLI configuration that the CLI would have read, with the cache's `host` blocks added.
//!
//! It is in HCL 1, which `hcl-edit` doesn't read, so the user's text is searched and passed on as it is.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use crate::protocol::{Blob, MODULES_PATH};

type Variables = BTreeMap<String, OsString>;

/// Strings, which are captured, and comments.
static STRING_OR_COMMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"("(?:\\.|[^"\\\n])*")|#.*|//.*|/\*(?s:.*?)\*/"#).expect("the pattern is valid"));

pub struct UserConfig {
    text: String,
    /// In lower case and without comments, with the hosts that have a token in the environment.
    mentions: String,
}

impl UserConfig {
    /// `None` if a file can't be read.
    pub fn read(from_secret: Option<&Blob>, engine: &str, module: &Path, variables: &Variables) -> Option<Self> {
        let contents = match from_secret {
            Some(content) => vec![content.0.to_vec()],
            None => files(engine, module, variables).iter().map(|it| fs::read(it).ok()).collect::<Option<_>>()?,
        };
        let text = contents.into_iter().map(as_hcl).collect::<Option<Vec<_>>>()?.join("\n");
        let tokens = variables.keys().filter_map(|name| name.strip_prefix("TF_TOKEN_"));
        let hosts: Vec<_> = tokens.map(|host| host.replace('_', ".")).collect();
        let mentions = format!("{} {}", STRING_OR_COMMENT.replace_all(&text, "$1"), hosts.join(" ")).to_lowercase();
        Some(Self { text, mentions })
    }

    /// Whether the user has said nothing of how to install providers, nor given `host` an address or credentials.
    pub fn leaves_alone(&self, host: &str) -> bool {
        !self.mentions.contains("provider_installation") && !self.mentions.contains(host)
    }

    /// The user's text comes first, so that the CLI's errors have its line numbers.
    pub fn with_hosts(&self, registries: &BTreeMap<String, String>, relay: &str) -> String {
        let block = |(host, url): (&String, &String)| {
            let [name, providers, modules] =
                [host.clone(), format!("{relay}{host}/"), format!("{url}{MODULES_PATH}")].map(Value::from);
            format!(
                "\nhost {name} {{\n  services = {{\n    \"providers.v1\" = {providers}\n    \"modules.v1\" = {modules}\n  }}\n}}\n"
            )
        };
        self.text.clone() + &registries.iter().map(block).collect::<String>()
    }
}

/// Naming one file hides all the others from the CLI, so they must be found as it finds them.
fn files(engine: &str, module: &Path, variables: &Variables) -> Vec<PathBuf> {
    let path = |name: &str| variables.get(name).filter(|value| !value.is_empty()).map(|value| module.join(value));
    if let Some(named) = path("TF_CLI_CONFIG_FILE").or_else(|| path("TERRAFORM_CONFIG")) {
        return vec![named];
    }
    let Some(home) = path("HOME").or_else(std::env::home_dir) else { return Vec::new() };
    let is_tofu = engine == "tofu";
    let xdg = path("XDG_CONFIG_HOME").filter(|_| is_tofu).map(|folder| folder.join("opentofu"));
    let mains = [
        is_tofu.then(|| home.join(".tofurc")),
        Some(home.join(".terraformrc")),
        xdg.as_ref().map(|it| it.join("tofurc")),
    ];
    let folder = [Some(home.join(".terraform.d")), xdg].into_iter().flatten().find(|folder| folder.exists());
    let entries = folder.into_iter().flat_map(fs::read_dir).flatten().flatten();
    let is_config = |file: &PathBuf| [".tfrc", ".tfrc.json"].iter().any(|end| file.to_string_lossy().ends_with(end));
    let mut more: Vec<_> = entries.map(|entry| entry.path()).filter(is_config).collect();
    more.sort();
    mains.into_iter().flatten().find(|file| file.exists()).into_iter().chain(more).collect()
}

/// Whatever its name, a file that begins with a brace is JSON.
fn as_hcl(content: Vec<u8>) -> Option<String> {
    let text = String::from_utf8(content).ok()?;
    if text.trim_start().starts_with('{') { Some(body("", &serde_json::from_str(&text).ok()?)) } else { Some(text) }
}

fn body(labels: &str, members: &Map<String, Value>) -> String {
    members.iter().map(|(name, value)| item(&format!("{labels}{} ", Value::from(name.as_str())), value)).collect()
}

/// As in the CLI, the keys of an object that holds only objects are labels.
fn item(labels: &str, value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Object(members) if !members.is_empty() && members.values().all(Value::is_object) => {
            body(labels, members)
        }
        Value::Object(members) => format!("{labels}{{\n{}}}\n", body("", members)),
        Value::Array(blocks) if blocks.iter().any(Value::is_object) => {
            blocks.iter().map(|it| item(labels, it)).collect()
        }
        plain => format!("{labels}= {plain}\n"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOST: &str = "registry.terraform.io";

    #[test]
    fn the_cache_gives_way_to_what_the_user_says_and_not_to_comments() {
        let leaves_alone = |text: &str, variable: &str| {
            let (secret, variables) = (Blob::from(text.as_bytes().to_vec()), [(variable.into(), "x".into())].into());
            UserConfig::read(Some(&secret), "tofu", Path::new("/"), &variables).unwrap().leaves_alone(HOST)
        };
        assert!(leaves_alone("# provider_installation\n/* a\nregistry.terraform.io */", "TF_TOKEN_app_terraform_io"));
        assert!(!leaves_alone("", "TF_TOKEN_registry_terraform_io"));
        for text in [
            "a = \"//#\" provider_installation {}",
            r#"{"provider_installation": [{"direct": {}}]}"#,
            r#"host "Registry.Terraform.io" {}"#,
            r#"{"credentials": {"registry.terraform.io": {"token": "t"}}}"#,
        ] {
            assert!(!leaves_alone(text, "OTHER"), "{text}");
        }
    }

    #[test]
    fn files_are_found_as_each_cli_finds_them() {
        let home = tempfile::tempdir().unwrap();
        let found = |engine: &str, more: &[(&str, &str)]| {
            let usual = [("HOME", "."), ("XDG_CONFIG_HOME", "xdg")];
            let variables = usual.iter().chain(more).map(|(name, value)| ((*name).into(), value.into())).collect();
            UserConfig::read(None, engine, home.path(), &variables).map(|config| config.text.replace('\n', " "))
        };
        let add = |names: &[&str]| {
            for name in names {
                fs::create_dir_all(home.path().join(name).parent().unwrap()).unwrap();
                fs::write(home.path().join(name), name).unwrap();
            }
        };
        add(&["xdg/opentofu/tofurc", "xdg/opentofu/a.tfrc"]);
        assert_eq!(found("tofu", &[]).unwrap(), "xdg/opentofu/tofurc xdg/opentofu/a.tfrc");
        assert_eq!(found("terraform", &[]).unwrap(), "");
        add(&[".tofurc", ".terraformrc", ".terraform.d/b.tfrc", ".terraform.d/other"]);
        assert_eq!(found("tofu", &[]).unwrap(), ".tofurc .terraform.d/b.tfrc");
        assert_eq!(found("terraform", &[]).unwrap(), ".terraformrc .terraform.d/b.tfrc");
        assert_eq!(found("terraform", &[("TERRAFORM_CONFIG", ".tofurc")]).unwrap(), ".tofurc");
        assert_eq!(found("tofu", &[("TF_CLI_CONFIG_FILE", "absent")]), None);
    }
}
