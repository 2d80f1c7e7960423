//! A Kubernetes control plane with no nodes: etcd, the API server and the controller manager.

use std::net::SocketAddr;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::runtime::conditions::is_crd_established;
use kube::runtime::wait::Condition;
use kube::{Api, Client, Config, ResourceExt};
use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256};
use tokio::process::Command;

use super::credentials::Authority;
use super::folder::{Folder, write_private};
use super::servers::{Servers, free_addresses};
use super::tools::Tools;

pub const PROGRAMS: [&str; 3] = [ETCD, API_SERVER, CONTROLLER_MANAGER];

const ETCD: &str = "etcd";
const API_SERVER: &str = "kube-apiserver";
const CONTROLLER_MANAGER: &str = "kube-controller-manager";

/// etcd asks for no credentials, so it listens on sockets in a folder closed to other users. It
/// wants each named like a host and port.
const ETCD_SOCKET: &str = "unix://etcd:0";
const ETCD_PEER_SOCKET: &str = "unix://etcd-peer:0";

/// The controllers that mean something without nodes.
const CONTROLLERS: &str = "clusterrole-aggregation,garbagecollector,namespace,resourcequota,\
                           serviceaccount";

/// Starts the control plane with furrow's CRDs, and writes the folder's kubeconfig.
pub async fn start(folder: &Folder, tools: &Tools, servers: &Servers) -> Result<Client> {
    let [address] = free_addresses()?;
    let dir = folder.control_plane();
    write_credentials(folder, address)?;
    let command = |program| {
        let mut command = Command::new(tools.program(program));
        // etcd refuses to start if an ETCD_* variable repeats one of its flags.
        command.current_dir(&dir).env_clear();
        command
    };

    servers.start(ETCD, etcd(&mut command(ETCD)))?;
    servers.start(API_SERVER, api_server(&mut command(API_SERVER), address))?;
    let client = connect(&folder.kubeconfig()).await?;
    servers.wait_for(API_SERVER, async || ready(&client).await).await?;

    // First, since the garbage collector looks for new kinds only every 30 seconds.
    install_crds(&client, servers).await?;
    let mut manager = command(CONTROLLER_MANAGER);
    servers.start(CONTROLLER_MANAGER, controller_manager(&mut manager, &folder.kubeconfig()))?;
    let accounts = Api::<ServiceAccount>::default_namespaced(client.clone());
    let has_made_account = async || Ok(accounts.get("default").await?);
    servers.wait_for(CONTROLLER_MANAGER, has_made_account).await?;
    Ok(client)
}

fn write_credentials(folder: &Folder, address: SocketAddr) -> Result<()> {
    let authority = Authority::new()?;
    let server = authority.api_server()?;
    let accounts = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
    let dir = folder.control_plane();
    write_private(&dir.join("ca.crt"), &authority.certificate)?;
    write_private(&dir.join("server.crt"), &server.certificate)?;
    write_private(&dir.join("server.key"), &server.key)?;
    write_private(&dir.join("accounts.key"), &accounts.serialize_pem())?;
    write_private(&dir.join("accounts.pub"), &accounts.public_key_pem())?;
    write_private(&folder.kubeconfig(), &authority.admin_kubeconfig(address)?)
}

fn etcd(command: &mut Command) -> &mut Command {
    command
        .args(["--data-dir=etcd", "--log-level=warn"])
        .args(["--listen-client-urls", ETCD_SOCKET])
        .args(["--advertise-client-urls", ETCD_SOCKET])
        .args(["--listen-peer-urls", ETCD_PEER_SOCKET])
        // The data lasts for one session, and the only member needn't wait to elect itself.
        .args(["--unsafe-no-fsync", "--heartbeat-interval=50"])
        .arg("--election-timeout=250")
}

fn api_server(command: &mut Command, address: SocketAddr) -> &mut Command {
    command
        .args(["--etcd-servers", ETCD_SOCKET])
        .arg(format!("--bind-address={}", address.ip()))
        .arg(format!("--advertise-address={}", address.ip()))
        .arg(format!("--secure-port={}", address.port()))
        // A Service's endpoint can't be a loopback address.
        .arg("--endpoint-reconciler-type=none")
        .arg("--service-cluster-ip-range=10.96.0.0/16")
        .args(["--authorization-mode=RBAC", "--client-ca-file=ca.crt"])
        .arg("--tls-cert-file=server.crt")
        .arg("--tls-private-key-file=server.key")
        .arg("--service-account-issuer=https://kubernetes.default.svc")
        .arg("--service-account-key-file=accounts.pub")
        .arg("--service-account-signing-key-file=accounts.key")
        .args(["--enable-priority-and-fairness=false", "--profiling=false"])
}

fn controller_manager<'a>(command: &'a mut Command, kubeconfig: &Path) -> &'a mut Command {
    command
        .arg("--kubeconfig")
        .arg(kubeconfig)
        .args(["--controllers", CONTROLLERS])
        .args(["--leader-elect=false", "--secure-port=0"])
}

async fn connect(kubeconfig: &Path) -> Result<Client> {
    let kubeconfig = Kubeconfig::read_from(kubeconfig)?;
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    // The server is on loopback, whatever HTTPS_PROXY says.
    config.proxy_url = None;
    Ok(config.try_into()?)
}

async fn ready(client: &Client) -> Result<()> {
    let request = axum::http::Request::get("/readyz").body(Vec::new())?;
    let status = client.send(request.map(Into::into)).await?.status();
    ensure!(status.is_success(), "/readyz answers {status}");
    Ok(())
}

async fn install_crds(client: &Client, servers: &Servers) -> Result<()> {
    let api = Api::<CustomResourceDefinition>::all(client.clone());
    for crd in crate::api::crds() {
        let name = crd.name_any();
        api.create(&Default::default(), &crd).await.with_context(|| format!("cannot install the CRD {name}"))?;
        let is_served = async || {
            let established = is_crd_established().matches_object(Some(&api.get(&name).await?));
            ensure!(established, "the CRD {name} is not established");
            Ok(())
        };
        servers.wait_for(API_SERVER, is_served).await?;
    }
    Ok(())
}
