//! OpenSSH's `sshd`, which lets one key run `git-upload-pack`.

use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::git::BARE_NAME;
use super::{Daemon, Run, free_port, scratch, tool, tools_dir};

const HOST_KEY_TYPES: [&str; 2] = ["ed25519", "ecdsa"];

/// Under root, `sshd` wants an account and a folder of its own on the machine. So it runs in
/// namespaces where root is a plain user, `git`. `$0` is their `/etc/passwd`.
const AS_PLAIN_USER: &str = r#"mount --bind "$0" /etc/passwd && exec unshare --map-user=1000 --map-group=1000 "$@""#;

pub struct SshKey {
    pub private: String,
    /// The type and the key, as `known_hosts` has them.
    pub public: String,
}

impl SshKey {
    pub fn new() -> Self {
        Self::generate(&["-t", "ed25519", "-N", ""])
    }

    /// With these flags of `ssh-keygen`, `-N` among them.
    pub fn generate(flags: &[&str]) -> Self {
        let dir = scratch();
        Self::generate_at(&dir.path().join("key"), flags)
    }

    fn generate_at(file: &Path, flags: &[&str]) -> Self {
        tool("ssh-keygen").args(["-C", ""]).args(flags).arg("-f").arg(file).succeeds();
        let public = fs::read_to_string(file.with_extension("pub")).unwrap().trim().to_owned();
        Self { private: fs::read_to_string(file).unwrap(), public }
    }
}

pub struct SshServer {
    address: SocketAddr,
    user: String,
    root: PathBuf,
    identity: String,
    known_hosts: String,
    daemon: Daemon,
}

impl SshServer {
    pub(super) fn start(root: &Path, ip: IpAddr) -> Self {
        let address = SocketAddr::new(ip, free_port(ip));
        let known_host = |kind| {
            let key = SshKey::generate_at(&root.join(kind), &["-t", kind, "-N", ""]);
            format!("[{ip}]:{} {}\n", address.port(), key.public)
        };
        let known_hosts = HOST_KEY_TYPES.map(known_host).concat();
        fs::write(root.join("sshd_config"), config(root, address)).unwrap();
        let (mut command, user) = sshd(root);
        command.args(["-D", "-e", "-f"]).arg(root.join("sshd_config"));
        let daemon = Daemon::start(&command, &root.join("sshd.log"));
        daemon.wait_until("it listened", || daemon.log().contains("Server listening"));
        let key = SshKey::new();
        let server = Self { address, user, root: root.to_owned(), identity: key.private.clone(), known_hosts, daemon };
        server.authorize(&key);
        server
    }

    pub fn url(&self) -> String {
        format!("ssh://{}@{}{}/{BARE_NAME}", self.user, self.address, self.root.display())
    }

    /// The private key that it lets in at first.
    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// One line for each of its keys.
    pub fn known_hosts(&self) -> &str {
        &self.known_hosts
    }

    /// The data of a Secret that works.
    pub fn secret(&self) -> [(&str, &str); 2] {
        [("identity", self.identity()), ("known_hosts", self.known_hosts())]
    }

    /// Lets this key in, and no other.
    pub fn authorize(&self, key: &SshKey) {
        fs::write(self.root.join("authorized_keys"), format!("restrict {}\n", key.public)).unwrap();
    }

    pub fn log(&self) -> String {
        self.daemon.log()
    }
}

/// The command, and the one user who can log in.
fn sshd(root: &Path) -> (Command, String) {
    if !rustix::process::geteuid().is_root() {
        return (tool("sshd"), Command::new("id").arg("-un").succeeds().trim().to_owned());
    }
    let passwd = root.join("passwd");
    fs::write(&passwd, format!("git:x:1000:1000::{}:/bin/sh\n", root.display())).unwrap();
    let mut command = Command::new("unshare");
    command.args(["--mount", "sh", "-c", AS_PLAIN_USER]).arg(passwd).arg(tool("sshd").get_program());
    (command, "git".into())
}

fn config(root: &Path, address: SocketAddr) -> String {
    let (root, tools) = (root.display(), tools_dir());
    let host_keys = HOST_KEY_TYPES.map(|kind| format!("HostKey \"{root}/{kind}\"\n")).concat();
    // Penalties would lock a test out after its wrong keys.
    format!(
        r#"{host_keys}
ListenAddress {address}
AuthorizedKeysFile "{root}/authorized_keys"
AuthenticationMethods publickey
PerSourcePenalties no
PidFile none
StrictModes no
ForceCommand exec '{}/bin/git' shell -c "$SSH_ORIGINAL_COMMAND"
"#,
        tools.display()
    )
}
