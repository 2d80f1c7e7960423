use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use serde_json::Value;

use super::module::PathError;
use super::*;

const OBJECT: &str =
    "apiVersion: infra.contrib.fluxcd.io/v1alpha2\nkind: Terraform\nspec:\n  path: ../a\n  approvePlan: ";

/// Content that starts with `->` makes a link.
fn index(files: &[(&str, &str)]) -> Index {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o600);
        if let Some(target) = content.strip_prefix("->") {
            header.set_entry_type(tar::EntryType::Symlink);
            header.set_size(0);
            archive.append_link(&mut header, path, target).unwrap();
        } else {
            header.set_size(content.len() as u64);
            archive.append_data(&mut header, path, content.as_bytes()).unwrap();
        }
    }
    Index::read(&archive.into_inner().unwrap().finish().unwrap()[..]).unwrap()
}

/// Whether writing `edit` over `files` changes the inputs of the module in `a`.
fn counts(files: &[(&str, &str)], edit: (&str, &str)) -> bool {
    let base = [("a/main.tf", ""), ("lib/main.tf", ""), ("deep/main.tf", ""), ("other/x", "")];
    let digest = |edits: &[(&str, &str)]| {
        Module::find(&index(&[&base, files, edits].concat()), "a", false).unwrap().files_digest
    };
    digest(&[]) != digest(&[edit])
}

#[test]
fn files_under_the_path_count_and_others_do_not() {
    assert!(counts(&[], ("a/scripts/run.sh", "echo")));
    assert!(!counts(&[], ("README.md", "text")));
    assert!(!counts(&[], ("a-b/main.tf", "# a longer name")));
}

#[test]
fn local_modules_are_followed() {
    let calls = [
        ("a/main.tf", "\u{feff}module \"m\" {\r\n  source = \"../lib\"\r\n}\r\n"),
        ("lib/m.tf", r#"module "d" { source = "../deep" }"#),
    ];
    assert!(counts(&calls, ("deep/main.tf", "# edited")));
    assert!(!counts(&calls, ("other/x", "edited")));
}

#[test]
fn in_doubt_everything_counts() {
    for doubt in [
        ("a/main.tf", r#"locals { x = file("${path.module}/../other/x") }"#),
        ("a/main.tf", r#"locals { x = file("${dirname(path.cwd)}/other/x") }"#),
        ("a/main.tf", "locals {\n x = <<E\ncd ..\nE\n}"),
        ("a/main.tf", r#"module "m" { source = var.where }"#),
        ("a/main.tf", r#"module "m" { source = "../not-yet" }"#),
        ("a/main.tf", "not { hcl"),
        ("a/m.tf.json", r#"{"module": {"m": {"source": "../lib"}}}"#),
        ("a/run.sh", ". ../other/x"),
        ("a/link", "->../lib/main.tf"),
    ] {
        assert!(counts(&[doubt], ("other/x", "edited")), "{doubt:?}");
    }
    for harmless in
        [("a/main.tf", r#"locals { x = "wait... 1..3" }"#), ("a/README.md", "[up](../x)"), ("a/link", "->main.tf")]
    {
        assert!(!counts(&[harmless], ("other/x", "edited")), "{harmless:?}");
    }
}

#[test]
fn terraform_objects_are_left_out() {
    let approved = format!("{OBJECT}plan-0123456789ab\n");
    assert!(!counts(&[], ("a/flux/new.yaml", &format!("# ours\n---\n{approved}"))));
    let beside = |object: &str, other: &str| format!("kind: ConfigMap\ndata: {other}\n---\n{object}");
    let before = beside(&format!("{OBJECT}manual\n"), "1");
    assert!(!counts(&[("a/all.yml", &before)], ("a/all.yml", &beside(&approved, "1"))));
    assert!(counts(&[("a/all.yml", &before)], ("a/all.yml", &beside(&approved, "2"))));
    assert!(counts(&[], ("a/data.yaml", "kind: Terraform\napiVersion: example.com/v1\n")));
}

#[test]
fn paths_are_resolved_or_refused() {
    let index =
        index(&[("a/main.tf", ""), ("docs/.hidden.tf", ""), ("live", "->a"), ("out", "->../x"), ("loop", "->loop")]);
    let folder = |path| Module::find(&index, path, false).map(|module| module.folder);
    for path in ["a", "./a/", "/a", "docs/../a", "live"] {
        assert_eq!(folder(path).as_deref(), Ok("a"), "{path}");
    }
    for (path, error) in [
        ("..", PathError::Outside),
        ("a/../../a", PathError::Outside),
        ("out", PathError::Outside),
        ("b", PathError::Missing),
        ("loop", PathError::Missing),
        ("a/main.tf", PathError::NotFolder),
        ("docs", PathError::NoConfiguration),
        ("", PathError::NoConfiguration),
    ] {
        assert_eq!(folder(path), Err(error), "{path}");
    }
}

#[test]
fn a_module_with_state_of_its_own_is_noticed() {
    let own_state = |file| Module::find(&index(&[("main.tf", ""), file]), "", false).unwrap().own_state;
    for file in [
        ("b.tf", "terraform {\n backend \"s3\" {}\n}"),
        ("c.tofu", "terraform {\n cloud {}\n}"),
        ("b.tf.json", r#"{"terraform": [{"backend": {}}]}"#),
        ("terraform.tfstate", "{}"),
    ] {
        assert_eq!(own_state(file).as_deref(), Some(file.0));
    }
    assert_eq!(own_state(("sub/b.tf", "terraform {\n backend \"s3\" {}\n}")), None);
}

#[test]
fn approval_timing_and_credentials_are_no_inputs() {
    let module = Module::find(&index(&[("main.tf", "")]), "", false).unwrap();
    let digest = |edit: Value, variable: Option<&str>| {
        let mut spec = json!({"interval": "1m", "sourceRef": {"kind": "GitRepository", "name": "r"}});
        spec.as_object_mut().unwrap().extend(edit.as_object().unwrap().clone());
        let spec = serde_json::from_value(spec).unwrap();
        let environment = variable.map(|name| (name.to_owned(), "v".to_owned())).into_iter().collect();
        Inputs {
            spec: &spec,
            destroy: false,
            breaks_glass: false,
            module: &module,
            setup: &Setup::default(),
            environment: &environment,
        }
        .fingerprint()
        .finish()
    };
    let plain = digest(json!({}), None);
    assert_eq!(plain, digest(json!({"approvePlan": "auto", "interval": "1h", "suspend": true}), Some("AWS_KEY")));
    assert_ne!(plain, digest(json!({}), Some("TF_VAR_x")));
    assert_ne!(plain, digest(json!({"vars": [{"name": "x", "value": 1}]}), None));
}

#[test]
fn hcl_that_nests_without_end_overflows_no_stack() {
    for depth in [19_000, 1_000_000] {
        for opener in ["[", "!", "1+"] {
            let text = format!("locals {{\n  a = {}\n}}", opener.repeat(depth));
            assert!(file_facts::FileFacts::read("main.tf", text.as_bytes()).reaches_outside);
        }
    }
}
