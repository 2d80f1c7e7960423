use super::*;

fn entry(name: &str, is_template: bool, url: &str, keys: &[(&str, &str)]) -> Entry {
    let data = keys.iter().copied().chain([("url", url)]).map(|(key, value)| (key.to_owned(), value.to_owned()));
    Entry { name: name.into(), is_template, data: data.collect() }
}

fn find(entries: &[Entry], project: &str, url: &str) -> Result<Keyring, String> {
    assemble(entries, project, &Location::parse(url).unwrap(), Some("trust".into()))
}

#[test]
fn the_nearest_secret_is_chosen_and_a_prefix_ends_at_a_boundary() {
    let password = ("password", "p");
    let entries = [
        entry("any-project", false, "https://host/team/a.git", &[password]),
        entry("one-project", false, "https://HOST/team/a", &[password, ("project", "red")]),
        entry("other-project", false, "https://host/team/b", &[password, ("project", "red")]),
        entry("no-login", false, "https://host/team/c", &[]),
        entry("chart", false, "https://host/team/d", &[password, ("type", "helm")]),
        entry("host", true, "https://host", &[password]),
        entry("team", true, "https://host/team", &[password]),
        entry("blank", true, " ", &[password]),
        entry("ssh", true, "git@host:team/", &[("sshPrivateKey", "k")]),
    ];
    for (project, url, name) in [
        ("red", "https://host/team/a.git", "one-project"),
        ("blue", "https://host/team/a", "any-project"),
        ("blue", "https://host/team/b", "team"),
        ("blue", "https://host/team/c", "team"),
        ("blue", "https://host/team/d", "team"),
        ("blue", "https://host/team-two/a", "host"),
        ("blue", "https://host.test/team/a", ""),
        ("blue", "https://host:8443/team/a", ""),
        ("blue", "https://host@other/team/a", ""),
        ("blue", "http://host/team/a", ""),
        ("blue", "ssh://git@host/team/a.git", "ssh"),
        ("blue", "git@host:team/a.git", "ssh"),
    ] {
        assert_eq!(find(&entries, project, url).unwrap().name, name, "{project} {url}");
    }
}

#[test]
fn keys_are_put_in_fluxs_terms() {
    let app = [("githubAppPrivateKey", "k"), ("githubAppID", "1")];
    for (keys, expected) in [
        (&[("password", "p\n"), ("insecure", "false"), app[0]][..], "password=p username=x-access-token"),
        (&[("bearerToken", "t")], "bearerToken=t"),
        (&app, "githubAppID=1 githubAppInstallationOwner=team githubAppPrivateKey=k"),
        (&[("proxy", "http://proxy"), ("noProxy", "other.test")], "address=http://proxy"),
        (&[("proxy", "http://proxy"), ("noProxy", "other.test, .host.test")], ""),
    ] {
        let url = "https://git.host.test/team/a";
        let Keyring { mut keys, proxy, .. } = find(&[entry("s", false, url, keys)], "default", url).unwrap();
        assert_eq!(keys.remove("ca.crt").as_deref(), Some("trust"));
        let pairs: Vec<_> = keys.iter().chain(&proxy).map(|(key, value)| format!("{key}={value}")).collect();
        assert_eq!(pairs.join(" "), expected);
    }
}

#[test]
fn what_furrow_cannot_do_is_refused_by_name() {
    for (url, key) in [
        ("https://host/a", "insecure"),
        ("https://host/a", "tlsClientCertData"),
        ("https://host/a", "gcpServiceAccountKey"),
        ("http://host/a", "proxy"),
    ] {
        let message = find(&[entry("s", false, url, &[(key, "true")])], "default", url).err().unwrap();
        assert!(message.contains(&format!("`{key}`")) && message.contains("\"s\""), "{message}");
    }
    assert!(find(&[], "default", "git@host:a").err().unwrap().contains("`sshPrivateKey`"));
}
