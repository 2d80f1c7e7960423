// Starts `furrow dev`, and brings a dozen objects into the states that a working day has.

const { execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const { tmpdir } = require("node:os");
const { join } = require("node:path");
const { createInterface } = require("node:readline");

/** By namespace, each object and what it depends on. */
const OBJECTS = {
  platform: { network: [], dns: ["network"], cluster: ["network"], database: ["network"], ingress: ["cluster", "dns"] },
  payments: { queue: [], "ledger-api": ["queue"], monitoring: [], "legacy-batch": [] },
};
const LONGEST_WAIT = "--timeout=120s";

/**
 * @param {string} furrow
 * @param {string} tools
 * @param {(consoleUrl: string) => Promise<void>} look
 */
exports.withEstate = async (furrow, tools, look) => {
  const dir = fs.mkdtempSync(join(tmpdir(), "furrow-screenshot-"));
  const demo = spawn(furrow, ["dev", "--dir", dir, "--tools", tools], { stdio: ["ignore", "pipe", "inherit"] });
  const ended = once(demo, "exit");
  try {
    const url = await new Promise((resolve, reject) => {
      createInterface({ input: demo.stdout }).on("line", (line) => line.includes("#token=") && resolve(line.trim()));
      ended.then(() => reject(new Error("furrow dev stopped")), reject);
    });
    populate(dir);
    await look(url);
  } finally {
    demo.kill();
    await ended;
    fs.rmSync(dir, { recursive: true });
  }
};

/** @param {string} dir */
function populate(dir) {
  const options = { cwd: join(dir, "clone"), env: { ...process.env, KUBECONFIG: join(dir, "kubeconfig") } };
  /** @param {string} line split at spaces @param {object} [input] */
  const run = (line, input) => {
    const [program, ...words] = line.split(" ");
    return execFileSync(program, words, { ...options, input: JSON.stringify(input), encoding: "utf8" });
  };
  /** @param {string} path @param {string} text */
  const write = (path, text) => fs.writeFileSync(join(options.cwd, path), text);
  const push = () => ["add --all", "commit --quiet --message=Change", "push --quiet"].map((it) => run(`git ${it}`));
  /** @param {string} object @param {object} spec */
  const edit = (object, spec) => run(`kubectl patch terraform ${object} --type=merge -p ${JSON.stringify({ spec })}`);

  for (const name of Object.values(OBJECTS).flatMap(Object.keys)) {
    fs.cpSync(join(__dirname, "module"), join(options.cwd, name), { recursive: true });
  }
  // What dns reads can change behind its back, as a cloud does.
  write("../ttl", "300");
  const ttl = `data "local_file" "ttl" { filename = ${JSON.stringify(join(dir, "ttl"))} }`;
  write("dns/zone.tf", `${ttl}\nresource "terraform_data" "zone" { input = data.local_file.ttl.content }\n`);
  push();
  const source = JSON.parse(run("kubectl get gitrepository no-cloud -o=json")).spec;
  const items = Object.keys(OBJECTS).flatMap((namespace) => manifests(namespace, source));
  run("kubectl create -f -", { apiVersion: "v1", kind: "List", items });
  for (const namespace of Object.keys(OBJECTS)) {
    run(`kubectl wait terraform --all -n ${namespace} --for=condition=Ready ${LONGEST_WAIT}`);
  }

  edit("database -n platform", { approvePlan: "manual" });
  edit("queue -n payments", { approvePlan: "manual" });
  edit("legacy-batch -n payments", { suspend: true });
  write("database/terraform.tfvars", 'size = "large"\nrotation = "2027-q1"\nreplicas = ["eu-west-1a", "eu-west-1c"]\n');
  write("queue/terraform.tfvars", 'replicas = ["eu-west-1a", "eu-west-1b", "eu-west-1c"]\n');
  write("monitoring/alerts.tf", 'output "pager" { value = var.pager_url }\n');
  push();
  run(`kubectl wait terraform database -n platform --for=jsonpath={.status.plan.pending} ${LONGEST_WAIT}`);
  write("../ttl", "60");
  edit("dns -n platform", { approvePlan: "disable" });
  run("kubectl annotate terraform dns -n platform reconcile.fluxcd.io/requestedAt=now");
}

/** @param {string} namespace @param {object} source the spec of a GitRepository */
function manifests(namespace, source) {
  const sourceRef = { kind: "GitRepository", name: "infrastructure" };
  const objects = Object.entries(OBJECTS[namespace]).map(([name, needs]) => ({
    apiVersion: "infra.contrib.fluxcd.io/v1alpha2",
    kind: "Terraform",
    metadata: { namespace, name, labels: { team: namespace } },
    spec: {
      sourceRef,
      path: `./${name}`,
      interval: "10m",
      approvePlan: "auto",
      dependsOn: needs.map((name) => ({ name })),
    },
  }));
  const metadata = { namespace, name: sourceRef.name };
  return [
    { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } },
    { apiVersion: "source.toolkit.fluxcd.io/v1", kind: sourceRef.kind, metadata, spec: source },
    ...objects,
  ];
}
