// The raw JSON-RPC traffic.

import { byId, element, json } from "./dom.js";

const LONGEST_STRING = 2000;

export function logEvent(direction, payload) {
  const [kind, event] = Object.entries(payload.result ?? {})[0] ?? [];
  const title = payload.method ?? (payload.error ? "error" : payload.result.id ? "task" : kind);
  const state = (payload.result?.status ?? event?.status)?.state?.replace("TASK_STATE_", "");
  const summary = element(
    "summary",
    {},
    `${direction === "sent" ? "→" : "←"} ${title} `,
    state && element("span", { className: "tag" }, state),
  );
  const details = element("details", {}, summary, json(shortened(payload)));
  byId("event-list").append(element("li", { className: direction }, details));
}

function shortened(payload) {
  const shorten = (_, value) =>
    typeof value === "string" && value.length > LONGEST_STRING
      ? `${value.slice(0, LONGEST_STRING)}… (${value.length} characters)`
      : value;
  return JSON.parse(JSON.stringify(payload, shorten));
}
