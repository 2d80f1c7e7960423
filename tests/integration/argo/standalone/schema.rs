//! Checks every version of an Application against Argo CD's schema, which is read from beside the checkout.

use serde_json::Value;
use tempfile::TempDir;

use super::{APP, App, items};
use crate::support::{Daemon, Run, eventually, scratch, upstream_schema};

pub struct Recorder {
    watch: Daemon,
    _dir: TempDir,
}

impl Recorder {
    /// Sees all that is written from now on.
    pub fn start(app: &App) -> Self {
        let (dir, mut kubectl) = (scratch(), app.argocd.kubectl());
        let all = "/apis/argoproj.io/v1alpha1/namespaces/argocd/applications";
        let path = format!("{all}?fieldSelector=metadata.name%3D{}", app.name);
        let listed: Value =
            serde_json::from_str(&app.argocd.kubectl().args(["get", "--raw", &path]).succeeds()).unwrap();
        let since = listed["metadata"]["resourceVersion"].as_str().unwrap();
        kubectl.args(["get", "--raw", &format!("{path}&watch=true&resourceVersion={since}")]);
        let watch = Daemon::start(&kubectl, &dir.path().join("watch.log"));
        Self { watch, _dir: dir }
    }

    /// Gives the versions up to the present one.
    #[track_caller]
    pub fn check(&self, app: &App) -> Vec<Value> {
        let present = app.argocd.get(APP, &app.name)["metadata"]["resourceVersion"].take();
        let versions = eventually("the watch to catch up", || {
            let log = self.watch.log();
            let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            let versions: Vec<_> = events.map(|mut it| it["object"].take()).collect();
            versions.iter().any(|version| version["metadata"]["resourceVersion"] == present).then_some(versions)
        });
        let Some(schema) = upstream_schema("application.json", "the check of statuses against Argo CD's schema") else {
            return versions;
        };
        for field in ["status", "operation"] {
            for value in versions.iter().filter_map(|version| version.get(field)) {
                assert_valid(value, &schema["v1alpha1"]["properties"][field], field);
            }
        }
        versions
    }
}

/// A field that the schema would prune is a fault too.
fn assert_valid(value: &Value, schema: &Value, path: &str) {
    match (schema["type"].as_str(), value) {
        (Some("object"), Value::Object(fields)) => {
            for name in items(&schema["required"]) {
                assert!(fields.contains_key(name.as_str().unwrap()), "{path} lacks {name}");
            }
            for (name, field) in fields {
                let schema = schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
                assert_valid(field, schema, &format!("{path}.{name}"));
            }
        }
        (Some("array"), Value::Array(all)) => all.iter().for_each(|item| assert_valid(item, &schema["items"], path)),
        (Some("string"), Value::String(text)) if schema["format"] == "date-time" => {
            assert!(text.parse::<jiff::Timestamp>().is_ok(), "{path} is no time: {text}");
        }
        (Some("integer"), Value::Number(number)) if number.is_i64() => {}
        (Some("string"), Value::String(_)) | (Some("boolean"), Value::Bool(_)) => {}
        (wanted, _) => panic!("{path} is {value}, and the schema has {wanted:?}"),
    }
}
