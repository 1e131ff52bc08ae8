// Requests to the server.

const timeoutSeconds = 10;

export const tablePath = (name) => `v1/tables/${encodeURIComponent(name)}`;

export const needsToken = ({ body }) => body.code === "unauthorized" || body.code === "admin_only";

// call returns the answer to a request. Whatever goes wrong, the body has a message.
export async function call(method, path, token = sessionStorage.getItem("token")) {
  const failure = (message) => ({ ok: false, body: { code: "no_answer", message } });
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  let response, text;
  try {
    response = await fetch(path, { method, headers, signal: AbortSignal.timeout(1000 * timeoutSeconds) });
    text = await response.text();
  } catch (error) {
    return failure(error.name === "TimeoutError" ? `The server did not answer in ${timeoutSeconds} s.` : "The server cannot be reached.");
  }
  const body = parse(text);
  if (!body || !(response.ok || body.code)) return failure(`Something other than doorlist, such as a proxy, answered with status ${response.status}.`);
  return { ok: response.ok, text, body };
}

function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}
