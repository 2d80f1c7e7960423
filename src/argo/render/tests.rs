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
        ("app/sub/kustomization.yaml", text("apiVersion: v1\nkind: Kustomization\nresources: [d.yaml]")),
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
        ("app/x.yaml", text("apiVersion: v1\nkind: A\nmetdata: {name: x}"), "line 1: the object's metadata.name"),
        ("app/x.yaml", text("apiversion: v1\nKind: A\nMetadata: {name: x}"), "the object's apiVersion"),
        ("app/x.yaml", text("apiVersion: v1\nkind: List\nitem: []"), "the object's metadata.name"),
        ("app/x.yaml", text("a: 1\n---\napiVersion: v1\nkind: A\nmetadata: {name: x}"), "line 1: the object's"),
        ("app/x.yaml", text("x:\n  apiVersion: v1\n  kind: A\n  metadata: {name: x}"), "the object's"),
        ("app/x.yaml", text("- {apiVersion: v1, kind: A, metadata: {name: x}}"), "the object's"),
        ("app/x.yaml", text(&"apiVersion: v1\nkind: A\nmetadata: {name: x}\n".repeat(2)), "is a --- missing"),
        ("app/x.yaml", text("a: [1"), "add it to spec.source.directory.exclude"),
        ("app/x.yaml", text("version https://git-lfs.github.com/spec/v1\noid sha256:0a\nsize 1\n"), "the object's"),
        ("app/x.yaml", File::Content(b"\0GITCRYPT\0\xff".into()), "not valid UTF-8"),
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
        ("resources: [a.yaml]\nresources: [../base]", "resources twice"),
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

#[test]
fn a_submodule_that_would_be_read_must_be_excluded() {
    let modules = text("[submodule \"a\"]\n\tpath = app/team\n[submodule \"b\"]\n\tpath = apple\n");
    let files = [(".gitmodules", modules), ("app/a.yaml", object("a"))];
    assert_eq!(outcome(&files, json!({})), "Directory a");
    assert!(outcome(&files, json!({"directory": {"recurse": true}})).contains("app/team is a submodule"));
    assert_eq!(outcome(&files, json!({"directory": {"recurse": true, "exclude": "team/*"}})), "Directory a");
}
