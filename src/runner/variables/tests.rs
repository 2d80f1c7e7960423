use std::fs;

use tempfile::TempDir;

use super::*;

fn module(files: &[(&str, &str)]) -> (TempDir, Module) {
    let folder = TempDir::new().unwrap();
    for (name, content) in files {
        fs::write(folder.path().join(name), content).unwrap();
    }
    let module = Module(folder.path().to_owned());
    (folder, module)
}

fn texts(given: &[(&str, &str)]) -> Variables {
    Variables {
        given: given.iter().map(|(name, text)| (name.to_string(), json!(text))).collect(),
        textual: given.iter().map(|(name, _)| name.to_string()).collect(),
        ..Variables::default()
    }
}

fn written(module: &Module) -> Value {
    serde_json::from_slice(&module.read(JSON_FILE).unwrap()).unwrap()
}

#[test]
fn values_are_rendered_and_given_variables_win() {
    let (_folder, module) = module(&[]);
    let mut variables: Variables = serde_json::from_value(json!({
        "values": {"${{ .net.key }}": ["${{ .net.zones }}", "<${{ .net.odd }}>", 1]},
        "template_data": {"net": {"key": "k", "zones": ["a"], "odd": "\"\n${{ .x }}"}},
    }))
    .unwrap();
    write(&module, &variables).unwrap();
    assert_eq!(written(&module), json!({"values": {"k": [["a"], "<\"\n${{ .x }}>", 1]}}));

    variables.given.insert("values".into(), json!("${{ .net.key }}"));
    write(&module, &variables).unwrap();
    assert_eq!(written(&module), json!({"values": "${{ .net.key }}"}));

    variables.values = Some(json!({"a": ["${{ .net.gone }}"]}));
    assert_eq!(write(&module, &variables), Err(Error::Variables("values.a[0]: map has no entry for key: gone".into())));
}

#[test]
fn the_template_replaces_main_before_types_are_read() {
    let template = "\u{feff}variable {{ .Values.name | quote }} { type = {{ .kind }} }\r\n";
    let (_folder, module) = module(&[(MAIN_TEMPLATE, template), ("main.tf", "old")]);
    let variables = Variables { values: Some(json!({"name": "a"})), ..texts(&[("kind", "list(any)"), ("a", "[1]")]) };
    write(&module, &variables).unwrap();
    assert_eq!(module.read("main.tf").unwrap(), b"variable \"a\" { type = list(any) }\n");
    assert_eq!(module.read(HCL_FILE).unwrap(), b"a = (\n[1]\n)\n");

    module.write(MAIN_TEMPLATE, "{{ shout 1 }}").unwrap();
    assert!(matches!(write(&module, &variables), Err(Error::Template(message)) if message.contains("shout")));
}

#[test]
fn only_text_for_collections_is_parsed() {
    let (_folder, module) = module(&[
        ("v.tf", "\u{feff}variable \"a\" {\r\n type = set(string)\r\n}\r\nvariable \"b\" { type = map(any) }"),
        ("w.tf.json", r#"{"variable": [{"c": {"type": "object({k = number})"}}, {"d": {"type": "any"}}]}"#),
        ("a_override.tf", "variable \"b\" { type = string }\nvariable \"a\" { default = [] }"),
        ("x.tf", "variable \"e\" { type = list(any) }"),
        ("x.tofu", "variable \"e\" { type = string }\nvariable \"f\" { type = list }"),
    ]);
    let mut variables =
        texts(&[("a", "[\"x\"] # why\r\n"), ("b", "{}"), ("c", "{k = 1}"), ("d", "[]"), ("e", "[]"), ("f", "[]")]);
    variables.textual.remove("f");
    write(&module, &variables).unwrap();
    assert_eq!(written(&module), json!({"b": "{}", "d": "[]", "e": "[]", "f": "[]"}));
    assert_eq!(module.read(HCL_FILE).unwrap(), b"a = (\n[\"x\"] # why\n\n)\nc = (\n{k = 1}\n)\n");

    write(&module, &Variables::default()).unwrap();
    assert!(!module.0.join(HCL_FILE).exists());
}

#[test]
fn text_that_is_not_one_constant_is_refused_unquoted() {
    let (_folder, module) = module(&[("v.tf", "variable \"a\" { type = list(string) }")]);
    let deep = "[".repeat(100_000);
    for text in ["", "[]\nhunter2 = 1", "[])\nhunter2 = (1", "[hunter2]", "[\"hunter2\"", "hunter2()", "[] /*", &deep] {
        let Err(Error::Variables(message)) = write(&module, &texts(&[("a", text)])) else { panic!("{text}") };
        assert!(message.contains("\"a\"") && !message.contains("hunter2"), "{message}");
    }
}
