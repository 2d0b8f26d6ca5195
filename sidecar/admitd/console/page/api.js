// Requests to the console's server, which makes invisible characters visible in all it sends.

const PATIENCE_MS = 40_000;

/** Moves a token from the address bar to this tab's storage, which no other port can read. */
export function takeToken() {
  const token = /^#token=([\w-]+)$/.exec(location.hash)?.[1];
  if (!token) return;
  sessionStorage.setItem("token", token);
  history.replaceState(null, "", "/");
}

export const get = (path, query = {}) => request(`${path}?${new URLSearchParams(query)}`, {});

export const post = (path, body) => request(path, { method: "POST", body: JSON.stringify(body) });

/** Rejects with an Error whose `status` is the reply's, if there was a reply. */
async function request(path, options) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token")}` };
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const response = await fetch(`/api/${path}`, { ...options, headers, signal }).catch(() => {
    throw new Error("admitd console does not answer. Is it still running?");
  });
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(error), { status: response.status });
}
