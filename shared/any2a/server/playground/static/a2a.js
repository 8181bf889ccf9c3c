// A2A 1.0 over JSON-RPC. It talks to the page's own address, whatever the card names.

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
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

  async *stream(method, params, signal) {
    const body = { jsonrpc: "2.0", id: newId(), method, params };
    this.observe("sent", body);
    const response = await request("./", {
      method: "POST",
      headers: { "Content-Type": "application/json", "A2A-Version": "1.0", ...this.credentials() },
      body: JSON.stringify(body),
      redirect: "error",
      signal,
    });
    const streamed = response.headers.get("Content-Type")?.startsWith("text/event-stream");
    for await (const reply of streamed ? readEvents(response) : [await response.json()]) {
      this.observe("received", reply);
      if (reply.error) throw new Refusal(reply.error.message);
      yield reply.result;
    }
  }
}

async function request(url, options) {
  const response = await fetch(new Request(url, options)).catch(() => {
    throw new Error("Cannot reach the agent. Check that it is still running.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  const reason = body?.error?.message ?? `The agent answered HTTP ${response.status}.`;
  throw new Refusal(reason, response.status);
}

/** The JSON of each server-sent event. A broken connection just ends them. */
async function* readEvents(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  let data = [];
  for (;;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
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
}
