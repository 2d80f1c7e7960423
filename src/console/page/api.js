// Requests to the server that served this page.

// Not a cookie: a browser sends those to every port of this machine.
const TOKEN = "furrow.token";
/** A tunnel that has died gives no error. The server itself waits up to 30 seconds for the cluster. */
const PATIENCE_MS = { memory: 10000, cluster: 35000 };

export class Refusal extends Error {
  /** @param {string} kind @param {string} message */
  constructor(kind, message) {
    super(message);
    this.kind = kind;
  }
}

/** Takes the token out of the address, if it is there. */
export function takeToken() {
  const token = /^#token=(\w+)$/.exec(location.hash)?.[1];
  if (!token) return;
  localStorage.setItem(TOKEN, token);
  history.replaceState(null, "", "#/");
}

/** Another tab was opened for a new console, which may be of another cluster or version. @param {StorageEvent} event */
export function reloadOnNewToken({ key }) {
  if (key === TOKEN) location.reload();
}

/**
 * @param {string} path
 * @param {object} [body] makes it a POST
 * @returns {Promise<any>}
 */
export async function ask(path, body) {
  const headers = { authorization: `Bearer ${localStorage.getItem(TOKEN)}`, "content-type": "application/json" };
  const signal = AbortSignal.timeout(path.startsWith("objects/") ? PATIENCE_MS.cluster : PATIENCE_MS.memory);
  const request = { headers, signal, method: body ? "POST" : "GET", body: JSON.stringify(body) };
  const response = await fetch(`/api/${path}`, request).catch(() => {
    throw new Refusal("Stopped", "furrow ui does not answer");
  });
  const answer = await response.json().catch(() => undefined);
  if (response.ok && answer !== undefined) return answer;
  throw new Refusal(answer?.kind ?? "Refused", answer?.message ?? `furrow ui answered ${response.status}`);
}

/** Anything else that was thrown is a bug, and is thrown on. @param {unknown} error */
export function asRefusal(error) {
  if (error instanceof Refusal) return error;
  throw error;
}
