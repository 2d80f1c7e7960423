use serde_json::json;

use super::*;

fn text(content: &str) -> File {
    File::Content(content.into())
}

fn object(name: &str) -> File {
    text(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}).to_string())
}

/// The source type and names, or the complaint, for the path `app`.
fn outcome(files: &[(&str, File)], source: Value) -> String {
    let files = files.iter().map(|(path, file)| (path.to_string(), file.clone())).collect();
    let mut source: Source = serde_json::from_value(source).unwrap();
    if source.path.is_empty() {
        source.path = "./app/".into();
    }
    match render(&files, &source) {
        Ok(Rendered { source_type, objects }) => {
            let names: Vec<_> = objects.iter().map(|it| it.object["metadata"]["name"].as_str().unwrap()).collect();
            format!("{source_type} {}", names.join(" "))
        }
        Err(complaint) => format!("{} {complaint}", complaint.kind),
    }
}

#[test]
fn follows_the_directory_options() {
    let files = [
        ("app/a.yaml", object("a")),
        ("app/b.json", object("b")),
        ("app/c.yml", File::Link("../app2/c.yaml".into())),
        ("app/notes.txt", File::Skipped),
        ("app/skip.yaml", text("# +argocd:skip-file-rendering\napiVersion: {{\nkind:\nmetadata:")),
        ("app/sub/d.yaml", text("kind: List\nitems: [{apiVersion: v1, kind: Secret, metadata: {name: d}}]")),
        ("app/values.yaml", text("replicas: 2")),
        ("app2/c.yaml", object("c")),
    ];
    for (source, expected) in [
        (json!({"kustomize": {}}), "Directory a b c"),
        (json!({"directory": {"recurse": true}}), "Directory a b c d"),
        (json!({"directory": {"recurse": true, "include": "*.{yaml,json}", "exclude": "[a]*"}}), "Directory b d"),
        (json!({"directory": {"exclude": "{a"}}), "InvalidSpecError spec.source.directory.exclude is not a valid glob"),
        (json!({"helm": {"releaseName": "x"}}), "InvalidSpecError Helm (spec.source.helm) is not supported"),
        (json!({"path": "ap"}), "ComparisonError ap: app path does not exist"),
        (json!({"path": "../app"}), "ComparisonError ../app leads outside the repository"),
    ] {
        assert_eq!(outcome(&files, source), expected);
    }
}

#[test]
fn fails_whole_for_one_bad_file() {
    for (path, file, expected) in [
        ("app/x.yaml", text("apiVersion: v1\nkind: a: b\nmetadata:"), "ComparisonError app/x.yaml: line 2: mapping"),
        ("app/x.yaml", text("#\napiVersion: v1\nkind: A\nmetadata: {name: no}"), "line 2: the object's metadata.name"),
        ("app/x.json", text("{\"apiVersion\": 1,\n\"kind\": 1, \"metadata\": 1,}"), "line 2: not valid JSON"),
        ("app/x.yaml", File::Link("../../x.yaml".into()), "outside the repository"),
        ("app/x.yaml", File::Link("x.yaml".into()), "loop"),
        ("app/x.yaml", File::Skipped, "too large"),
        ("app/x.yaml", File::Content(vec![b' '; LARGEST as usize]), "max combined"),
        ("app/x.jsonnet", File::Skipped, "InvalidSpecError app/x.jsonnet: jsonnet"),
        ("app/Chart.yaml", text("name: x"), "InvalidSpecError app/Chart.yaml: Helm"),
    ] {
        let outcome = outcome(&[("app/a.yaml", object("a")), (path, file)], json!({}));
        assert!(outcome.contains(expected), "{outcome}");
    }
}

#[test]
fn follows_lists_of_resources() {
    for (kustomization, expected) in [
        ("kind: Kustomization\nresources: [a.yaml, ../base]\npatches: []", "Kustomize a b"),
        ("resources: [../base, .]", "in a cycle"),
        ("resources: [gone.yaml]", "gone.yaml does not exist"),
        ("resources: [../../x]", "outside the repository"),
        ("resources: ['https://example.com/x']", "InvalidSpecError app/kustomization.yaml: remote resources"),
        ("namespace: x\nnamePrefix: p", "without namePrefix, namespace"),
        ("resources: a.yaml", "must be a list"),
    ] {
        let files = [
            ("app/kustomization.yaml", text(kustomization)),
            ("app/a.yaml", object("a")),
            ("app/unlisted.yaml", object("unlisted")),
            ("base/Kustomization", text("resources: [b.yaml]")),
            ("base/b.yaml", object("b")),
        ];
        let outcome = outcome(&files, json!({}));
        assert!(outcome.contains(expected) && !outcome.contains("unlisted"), "{outcome}");
    }
}
