//! `fixtures/make.sh` made the keys and signatures, with GnuPG and OpenSSH.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

const PAYLOAD: &[u8] = b"payload\n";

fn fixture(name: &str) -> String {
    fs::read_to_string(format!("{}/src/source/signature/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn keys(files: &[(&str, &str)]) -> Result<Keys, String> {
    Verification::new(Mode::Head, &SecretKeys::of(files)).unwrap().keys()
}

fn verify(key: &str, signature: &str, payload: &[u8]) -> Result<String, String> {
    keys(&[(key, &fixture(key))])?.verify(fixture(&format!("{signature}.sig")).as_bytes(), payload)
}

fn armour(label: &str, bytes: &[u8]) -> String {
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----", BASE64_STANDARD.encode(bytes))
}

#[test]
fn each_kind_of_key_verifies_its_own_payload_alone() {
    let pgp = ["ed25519", "rsa2048", "nistp256", "nistp384", "subkey"].map(|name| format!("{name}.asc"));
    let ssh = ["ed25519", "rsa2048", "ecdsa256", "ecdsa384"].map(|name| format!("{name}.sshpub"));
    for key in pgp.iter().chain(&ssh) {
        assert_eq!(verify(key, key, PAYLOAD).err(), None, "{key}");
        assert!(verify(key, key, b"payload!\n").unwrap_err().contains("does not match"), "{key}");
    }
    assert_eq!(verify("ed25519.asc", "text", PAYLOAD).err(), None);
}

#[test]
fn a_refusal_says_why() {
    for (key, signature, words) in [
        ("rsa2048.asc", "ed25519.asc", "is in no keyring"),
        ("rsa2048.sshpub", "ed25519.sshpub", "is in no `*.sshpub`"),
        ("expired.asc", "expired.asc", "which has expired"),
        ("revoked.asc", "subkey.asc", "is revoked"),
        ("revoked-subkey.asc", "subkey.asc", "is revoked"),
        ("rsa2048.asc", "sha1", "hash is not SHA-256"),
        ("ed25519.asc", "lapsed", "the signature has expired"),
        ("ed25519.asc", "critical", "does not match"),
        ("nistp521.asc", "nistp521.asc", "can't check"),
        ("ecdsa521.sshpub", "ecdsa521.sshpub", "can't check"),
        ("ed25519.sshpub", "file", "not made for Git"),
    ] {
        let refusal = verify(key, signature, PAYLOAD).unwrap_err();
        assert!(refusal.contains(words), "{key} {signature}: {refusal}");
    }
}

#[test]
fn a_subkey_counts_only_under_the_key_that_bound_it() {
    const LABEL: &str = "PGP PUBLIC KEY BLOCK";
    let [mut other, own] =
        ["ed25519.asc", "subkey.asc"].map(|it| wire::unarmour(&fixture(it), LABEL).unwrap().concat());
    for (kind, body) in packets::split(&own).unwrap().into_iter().skip_while(|packet| packet.0 != packets::SUBKEY) {
        other.extend([&[0xc0 | kind, 255], &(body.len() as u32).to_be_bytes()[..], body].concat());
    }
    let keys = keys(&[("a.asc", &armour(LABEL, &other))]).unwrap();
    assert!(
        keys.verify(fixture("subkey.asc.sig").as_bytes(), PAYLOAD).unwrap_err().contains("no valid self-signature")
    );
}

#[test]
fn files_from_any_editor_work_and_others_are_named() {
    let edited = |name| format!("\u{feff}{}", fixture(name).replace('\n', "\r\n"));
    let pgp = edited("rsa2048.asc") + &edited("ed25519.asc");
    let ssh = format!("# team\r\n\r\nme@example.com {}{}", fixture("rsa2048.sshpub"), edited("ed25519.sshpub").trim());
    let both = keys(&[("ring", &pgp), ("a.sshpub", &ssh)]).unwrap();
    for name in ["rsa2048.asc", "ed25519.asc", "rsa2048.sshpub", "ed25519.sshpub"] {
        assert_eq!(both.verify(fixture(&format!("{name}.sig")).as_bytes(), PAYLOAD).err(), None, "{name}");
    }
    for (files, words) in [
        (&[][..], "has no keys"),
        (&[("a.pub", &*fixture("ed25519.sshpub"))], "`a.pub` that is no armoured PGP"),
        (&[("a.sshpub", "# ok\nssh-rsa junk")], "`a.sshpub` whose line 2"),
    ] {
        assert!(keys(files).err().unwrap().contains(words), "{words}");
    }
}

#[test]
fn a_cut_signature_is_refused() {
    for (key, label) in [("ed25519.asc", "PGP SIGNATURE"), ("ed25519.sshpub", ssh::LABEL)] {
        let keys = keys(&[(key, &fixture(key))]).unwrap();
        let bytes = wire::unarmour(&fixture(&format!("{key}.sig")), label).unwrap().concat();
        for length in 0..=bytes.len() {
            let verdict = keys.verify(armour(label, &bytes[..length]).as_bytes(), PAYLOAD);
            assert_eq!(verdict.is_ok(), length == bytes.len(), "{key} {length}");
        }
    }
}

#[test]
fn a_revocation_is_applied_or_refused_wherever_it_is() {
    const LABEL: &str = "PGP PUBLIC KEY BLOCK";
    let bytes =
        ["subkey.asc", "revoked.asc", "ed25519.asc"].map(|it| wire::unarmour(&fixture(it), LABEL).unwrap().concat());
    let [own, revoked, other] = bytes.each_ref().map(|bytes| packets::split(bytes).unwrap());
    let block = |parts: &[&[(u8, &[u8])]]| {
        let encode =
            |(kind, body): (u8, &[u8])| [&[0xc0 | kind, 255], &(body.len() as u32).to_be_bytes()[..], body].concat();
        armour(LABEL, &parts.concat().into_iter().flat_map(encode).collect::<Vec<_>>())
    };
    let revocation = &revoked[1..2];
    for (text, signature, words) in [
        (block(&[&own]) + &block(&[revocation]), "subkey.asc.sig", "a revocation apart from its key"),
        (block(&[&own, &other, revocation]), "subkey.asc.sig", "a revocation apart from its key"),
        (block(&[&own]) + &block(&[&revoked[..2]]), "subkey.asc.sig", "is revoked"),
        // Issued by another key, as a designated revoker's is.
        (block(&[&other[..1], revocation, &other[1..]]), "ed25519.asc.sig", "is revoked"),
    ] {
        let verdict = keys(&[("a.asc", &text)]).and_then(|keys| keys.verify(fixture(signature).as_bytes(), PAYLOAD));
        assert!(verdict.as_ref().is_err_and(|refusal| refusal.contains(words)), "{words}: {verdict:?}");
    }
}

#[test]
fn an_ssh_key_with_options_is_refused_by_its_line() {
    for start in [
        "me@example.com valid-before=\"20200101\"",
        "me@example.com namespaces=\"file\"",
        "*@example.com cert-authority",
        "restrict,Cert-Authority",
        "expiry-time=\"20200101\"",
        "@revoked",
        "@revoked *",
    ] {
        let refusal = keys(&[("a.sshpub", &format!("# team\n{start} {}", fixture("ed25519.sshpub")))]).err();
        assert!(refusal.is_some_and(|refusal| refusal.contains("line 2 has options")), "{start}");
    }
}
