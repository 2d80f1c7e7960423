//! A Git repository behind a real server.
//!
//! ```ignore
//! let repo = Repo::http();
//! let commit = repo.commit(&[("main.tf", "...")]);
//! repo.url() // on branch `main`
//! ```

use std::fs::{self, Permissions};
use std::net::{IpAddr, Ipv4Addr};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{HttpOptions, HttpServer, Run, SshServer, scratch, tool};

pub(super) const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
pub(super) const BARE_NAME: &str = "repo.git";

/// It starts empty. Each change is committed and pushed at once, and gives the commit's id.
pub struct Repo {
    // Dropped in this order.
    server: Server,
    dir: TempDir,
}

enum Server {
    Http(HttpServer),
    Ssh(SshServer),
}

impl Repo {
    pub fn http() -> Self {
        Self::http_with(HttpOptions::default())
    }

    pub fn http_with(options: HttpOptions) -> Self {
        Self::new(|dir| Server::Http(HttpServer::start(dir, options)))
    }

    pub fn ssh() -> Self {
        Self::ssh_on(LOOPBACK)
    }

    pub fn ssh_on(ip: IpAddr) -> Self {
        Self::new(|dir| Server::Ssh(SshServer::start(dir, ip)))
    }

    fn new(serve: impl FnOnce(&Path) -> Server) -> Self {
        let dir = scratch();
        let init = || {
            let mut command = git(dir.path());
            command.args(["init", "--initial-branch=main", "--template="]);
            command
        };
        init().args(["--bare", BARE_NAME]).succeeds();
        init().arg("work").succeeds();
        Self { server: serve(dir.path()), dir }
    }

    pub fn url(&self) -> String {
        match &self.server {
            Server::Http(server) => server.url(),
            Server::Ssh(server) => server.url(),
        }
    }

    #[track_caller]
    pub fn http_server(&self) -> &HttpServer {
        let Server::Http(server) = &self.server else { panic!("it is served over SSH") };
        server
    }

    #[track_caller]
    pub fn ssh_server(&self) -> &SshServer {
        let Server::Ssh(server) = &self.server else { panic!("it is served over HTTP") };
        server
    }

    /// Adds or replaces files, given as path and text.
    #[track_caller]
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        self.write(files);
        self.push("Change files")
    }

    #[track_caller]
    pub fn commit_executable(&self, path: &str, text: &str) -> String {
        self.write(&[(path, text)]);
        fs::set_permissions(self.work_dir().join(path), Permissions::from_mode(0o755)).unwrap();
        self.push("Add a script")
    }

    #[track_caller]
    pub fn commit_symlink(&self, path: &str, target: &str) -> String {
        symlink(target, self.vacate(path)).unwrap();
        self.push("Add a link")
    }

    /// Removes files or folders.
    #[track_caller]
    pub fn remove(&self, paths: &[&str]) -> String {
        self.git().args(["rm", "-r", "--"]).args(paths).succeeds();
        self.push("Remove files")
    }

    /// Changes files in a commit that replaces the last one.
    #[track_caller]
    pub fn force_push(&self, files: &[(&str, &str)]) -> String {
        self.write(files);
        self.publish(&["--amend", "--message", "Rewrite history"])
    }

    /// Later commits go to this branch, which starts at the last commit.
    #[track_caller]
    pub fn switch_branch(&self, name: &str) {
        self.git().args(["checkout", "-B", name]).succeeds();
    }

    /// Commits whatever is in [`Self::work_dir`], even if nothing has changed.
    #[track_caller]
    pub fn push(&self, message: &str) -> String {
        self.publish(&["--message", message])
    }

    /// Makes or moves a tag with these arguments of `git tag`, and pushes it.
    #[track_caller]
    pub fn tag(&self, arguments: &[&str]) {
        self.git().args(["tag", "--force"]).args(arguments).succeeds();
        self.push_refspec("refs/tags/*:refs/tags/*");
    }

    #[track_caller]
    pub fn push_refspec(&self, refspec: &str) {
        self.git().args(["push", "--force"]).arg(self.bare_dir()).arg(refspec).succeeds();
    }

    pub fn work_dir(&self) -> PathBuf {
        self.dir.path().join("work")
    }

    /// The repository that is served.
    pub fn bare_dir(&self) -> PathBuf {
        self.dir.path().join(BARE_NAME)
    }

    /// `git` in [`Self::work_dir`].
    pub fn git(&self) -> Command {
        git(&self.work_dir())
    }

    fn write(&self, files: &[(&str, &str)]) {
        for (path, text) in files {
            fs::write(self.vacate(path), text).unwrap();
        }
    }

    /// Makes a path's folder, and removes a link that is there so that nothing is written through it.
    fn vacate(&self, path: &str) -> PathBuf {
        let path = self.work_dir().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        if path.is_symlink() {
            fs::remove_file(&path).unwrap();
        }
        path
    }

    #[track_caller]
    fn publish(&self, commit_flags: &[&str]) -> String {
        self.git().args(["add", "--all", "--force"]).succeeds();
        self.git().args(["commit", "--allow-empty"]).args(commit_flags).succeeds();
        self.push_refspec("HEAD");
        self.git().args(["rev-parse", "HEAD"]).succeeds().trim().to_owned()
    }
}

/// `git`, deaf to the settings of whoever runs the tests.
pub(super) fn git(dir: &Path) -> Command {
    let mut command = tool("git");
    command.current_dir(dir).env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    // A hook that runs the tests sets these, and they would send commits to its repository.
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    command.args(["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "maintenance.auto=false"]);
    command
}
