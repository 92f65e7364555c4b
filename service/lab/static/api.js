// Requests to the server. Every failure becomes a RequestError whose message can be shown as it is.

export class RequestError extends Error {
  /** `status` is 0 if there was no response. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** Holds one request at a time, so that a stale response is never shown. */
export class LatestRequest {
  #controller;

  abort() {
    this.#controller?.abort();
  }

  /** Abort the previous request, and return the signal for the next. */
  renewSignal() {
    this.abort();
    this.#controller = new AbortController();
    return this.#controller.signal;
  }
}

export function buildPath(...segments) {
  const dotSegment = segments.find((segment) => segment === "." || segment === "..");
  if (dotSegment) throw new Error(`“${dotSegment}” cannot be a name in a URL.`);
  return `/${segments.map(encodeURIComponent).join("/")}`;
}

function createResponseError(status, text) {
  try {
    const reason = JSON.parse(text).error.reason.toString();
    return new RequestError(status === 403 ? `Permission denied: ${reason}.` : reason, status);
  } catch {
    return new RequestError(
      `The server, or a proxy in front of it, sent an unexpected response (HTTP ${status}).`,
      status,
    );
  }
}

/** Return the response's JSON text. A string `body` is sent as serialized JSON. */
export async function fetchText(method, path, body, signal) {
  let response, text;
  try {
    // An absolute URL, because fetch rejects a path relative to a URL that contains credentials.
    response = await fetch(location.origin + path, {
      method,
      signal,
      headers: { "content-type": "application/json" },
      body: typeof body === "object" ? JSON.stringify(body) : body,
    });
    text = await response.text();
  } catch {
    throw new RequestError("The server cannot be reached.", 0);
  } finally {
    signal?.throwIfAborted();
  }
  const isJson = response.headers.get("content-type")?.startsWith("application/json");
  if (!response.ok || !isJson) throw createResponseError(response.status, text);
  return text;
}

export const fetchJson = async (...request) => JSON.parse(await fetchText(...request));

/** Parse JSON that will be sent back. Numbers keep their spelling, since a script treats 2.0 and 2 differently. */
export const parseVerbatim = (text) =>
  JSON.parse(text, (_, value, { source }) => (typeof value === "number" ? JSON.rawJSON(source) : value));

export const saveProfile = (index, name, profileJson, isDefault = false) =>
  fetchText("PUT", `${buildPath(index, "_profiles", name)}?default=${isDefault}`, profileJson);
