// A2A 1.0 over JSON-RPC. It talks to the page's own address, whatever the card names.

export const TASK_NOT_FOUND = -32001;
export const TASK_NOT_CANCELABLE = -32002;
export const TASK_NOT_WAITING = -32004;
const INTERNAL_ERROR = -32603;

// The server pings a quiet stream every 15 seconds.
const SILENCE_MILLISECONDS = 45_000;

// For replies that a proxy wrote, which give no reason of their own.
const MEANINGS = {
  401: "A credential is missing or wrong",
  403: "This credential has no access",
  404: "No agent is at this address",
  413: "The message is too large for a proxy in front of the agent. Send fewer or smaller files",
  429: "There were too many requests. Wait a little",
  502: "A proxy cannot reach the agent, which may be down or restarting",
  503: "The agent is not available, and may be restarting",
  504: "A proxy gave up waiting for the agent",
};

/** The request was turned away, and nothing ran. After any other error, that is not known. */
export class Refusal extends Error {
  constructor(message, { status, code }) {
    super(message);
    Object.assign(this, { status, code });
  }
}

// crypto.randomUUID() is missing on plain HTTP, except on localhost.
export const newId = () =>
  Array.from(crypto.getRandomValues(new Uint32Array(4)), (n) => n.toString(16)).join("-");

export async function fetchCard() {
  return (await request(".well-known/agent-card.json")).json();
}

export class Client {
  /** `credentials()` gives the headers to add; `observe(direction, payload)` sees all traffic. */
  constructor(credentials, observe) {
    this.credentials = credentials;
    this.observe = observe;
  }

  async call(method, params) {
    for await (const result of this.stream(method, params)) return result;
  }

  async *stream(method, params) {
    const body = { jsonrpc: "2.0", id: newId(), method, params };
    this.observe("sent", body);
    const response = await this.#post("./", body);
    const streamed = response.headers.get("Content-Type")?.startsWith("text/event-stream");
    for await (const reply of streamed ? readEvents(response) : [await response.json()]) {
      this.observe("received", reply);
      if (reply.error?.code === INTERNAL_ERROR) throw new Error(reply.error.message);
      if (reply.error) throw new Refusal(reply.error.message, { code: reply.error.code });
      yield reply.result;
    }
  }

  async parseMarkdown(text) {
    return (await this.#post("playground/markdown", text)).json();
  }

  #post(url, body) {
    return request(url, {
      method: "POST",
      headers: { "Content-Type": "application/json", "A2A-Version": "1.0", ...this.credentials() },
      body: JSON.stringify(body),
      redirect: "error",
    });
  }
}

async function request(url, options) {
  const response = await fetch(new Request(url, options)).catch(() => {
    throw new Error("Cannot reach the agent. Check that it is still running.");
  });
  const { ok, status } = response;
  if (ok) return response;
  const reason = (await response.json().catch(() => null))?.error?.message;
  const message = reason ?? `${MEANINGS[status] ?? "The request failed"} (HTTP ${status}).`;
  // A proxy may fail after it has passed the request on.
  const refused = status < 500 || (status === 503 && reason);
  throw refused ? new Refusal(message, { status }) : new Error(message);
}

/** The JSON of each server-sent event. A broken or silent connection just ends them. */
async function* readEvents(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  let data = [];
  try {
    for (;;) {
      const silence = setTimeout(() => reader.cancel(), SILENCE_MILLISECONDS);
      const { value, done } = await reader.read().catch(() => ({ done: true }));
      clearTimeout(silence);
      if (done) return;
      const lines = value.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop();
      for (const line of lines) {
        if (line.startsWith("data:")) {
          data.push(line.slice("data:".length));
        } else if (!line.trim() && data.length) {
          yield JSON.parse(data.join("\n"));
          data = [];
        }
      }
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}
