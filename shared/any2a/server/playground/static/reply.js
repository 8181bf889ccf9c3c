// One reply of the agent, built up from the events of a stream.

import { element } from "./dom.js";
import { appendParts, textOf, withoutEchoes } from "./parts.js";
import { requestForm, requestsIn } from "./requests.js";

const ENDINGS = {
  TASK_STATE_FAILED: ["Failed", "problem"],
  TASK_STATE_REJECTED: ["Rejected", "problem"],
  TASK_STATE_CANCELED: ["Canceled", ""],
  TASK_STATE_AUTH_REQUIRED: ["Sign-in needed", "waiting"],
  TASK_STATE_INPUT_REQUIRED: ["Input needed", "waiting"],
};

export const notice = (title, text, tone = "problem") =>
  element(
    "p",
    { className: `notice ${tone}`, role: tone === "problem" ? "alert" : null },
    element("strong", {}, title),
    text && ` ${text}`,
  );

export class Reply {
  #steps = element("ul", { className: "steps", ariaLabel: "Progress" });
  #artifacts = new Map();
  #status = {};
  node = element("article", { className: "agent", ariaLabel: "Agent", ariaBusy: true }, this.#steps);
  taskId;
  contextId;

  get running() {
    return /SUBMITTED|WORKING/.test(this.#status.state);
  }

  get waiting() {
    return /_REQUIRED/.test(this.#status.state);
  }

  take({ task, statusUpdate, artifactUpdate, message }) {
    const event = task ?? statusUpdate ?? artifactUpdate ?? message;
    this.taskId = task?.id ?? event.taskId;
    this.contextId = event.contextId;
    if (event.status) this.#status = event.status;
    if (message) this.#write({ artifactId: message.messageId, parts: message.parts });
    if (artifactUpdate) this.#write(artifactUpdate.artifact, artifactUpdate.append);
    // An unfinished task's artifacts were shown before it paused.
    if (task?.status.state === "TASK_STATE_COMPLETED") {
      for (const artifact of task.artifacts ?? []) this.#write(artifact);
    }
    const progress = statusUpdate && this.running && textOf(this.#status.message?.parts);
    if (progress) this.#steps.append(element("li", {}, progress));
  }

  /** Show how the turn ended. Gives the form that answers it, if it paused with requests. */
  finish(submit) {
    this.node.ariaBusy = false;
    const { state, message } = this.#status;
    const requests = requestsIn(message?.parts);
    if (state === "TASK_STATE_INPUT_REQUIRED" && requests.length) {
      return this.node.appendChild(requestForm(requests, submit));
    }
    if (state in ENDINGS) {
      const [title, tone] = ENDINGS[state];
      this.node.append(notice(title, textOf(message?.parts), tone));
    } else if (!this.running && ![...this.#artifacts.values()].some((node) => node.firstChild)) {
      this.node.append(notice("Done", textOf(message?.parts) || "The answer is empty.", ""));
    }
  }

  #write({ artifactId, parts }, append = false) {
    if (!this.#artifacts.has(artifactId)) {
      this.#artifacts.set(artifactId, this.node.appendChild(element("div", { className: "parts" })));
    }
    const container = this.#artifacts.get(artifactId);
    if (!append) container.replaceChildren();
    appendParts(container, withoutEchoes(parts));
  }
}
