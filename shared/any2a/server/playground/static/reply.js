// One reply of the agent, built up from a stream's events and from the task as it stands.

import { element, plainly } from "./dom.js";
import { renderMarkdown } from "./markdown.js";
import { appendParts, fileKey, textOf, withoutEchoes } from "./parts.js";
import { RequestForm, requestsIn } from "./requests.js";

const ENDINGS = {
  TASK_STATE_FAILED: ["Failed", "problem"],
  TASK_STATE_REJECTED: ["Rejected", "problem"],
  TASK_STATE_CANCELED: ["Canceled", ""],
  TASK_STATE_AUTH_REQUIRED: ["Sign-in needed", "waiting"],
  TASK_STATE_INPUT_REQUIRED: ["Input needed", "waiting"],
};

const tag = (text) => element("span", { className: "tag" }, plainly(text));

export const notice = (title, text, tone = "problem", kind = "") =>
  element(
    "p",
    { className: `notice ${tone}`, role: tone === "problem" ? "alert" : null },
    element("strong", {}, title),
    ...(kind ? [" ", tag(kind)] : []),
    text && ` ${text}`,
  );

export class Reply {
  #steps = element("ul", { className: "steps", ariaLabel: "Progress" });
  #artifacts = new Map();
  #status;
  #usage;
  #truncated = false;
  #earlierFiles;
  node = element("article", { className: "agent", ariaLabel: "Agent", ariaBusy: true }, this.#steps);
  taskId;
  /** The task's files so far. Its answer lists again those from before a pause. */
  files;

  /** `earlier` is the reply with which the same task paused. */
  constructor(earlier) {
    this.#earlierFiles = earlier?.files ?? new Set();
    this.files = new Set(this.#earlierFiles);
  }

  get settled() {
    return Boolean(this.#status) && !/SUBMITTED|WORKING/.test(this.#status.state);
  }

  get waiting() {
    return /_REQUIRED/.test(this.#status?.state);
  }

  take({ task, statusUpdate, artifactUpdate }) {
    const { status, metadata } = task ?? statusUpdate ?? {};
    this.taskId ??= task?.id;
    this.#usage = metadata?.any2aUsage ?? this.#usage;
    if (artifactUpdate) this.#write(artifactUpdate.artifact, artifactUpdate.append);
    for (const artifact of task?.artifacts ?? []) this.#write(artifact);
    if (!status) return;
    const isNews = status.message?.messageId !== this.#status?.message?.messageId;
    this.#status = status;
    if (isNews && !this.settled) this.#addStep(status.message);
  }

  /** Show how the turn ended. Gives the form that answers it, if it paused with requests. */
  finish(submit, parseMarkdown) {
    const texts = [...this.node.querySelectorAll(".text")];
    Promise.all(texts.map((text) => renderMarkdown(text, parseMarkdown))).then(() => {
      this.node.ariaBusy = false;
    });
    const requests = requestsIn(this.#status?.message?.parts);
    const form = this.waiting && requests.length ? new RequestForm(requests, submit) : undefined;
    const usage = this.#usage && usageLine(this.#usage);
    this.node.append(...[form?.node ?? this.#ending(), usage].filter(Boolean));
    return form;
  }

  #ending() {
    const { state, message } = this.#status ?? {};
    if (state in ENDINGS) {
      const [title, tone] = ENDINGS[state];
      return notice(title, textOf(message?.parts), tone, message?.metadata?.any2aReason);
    }
    if (this.#truncated) {
      return notice("Cut off", "The model ran out of tokens, so this answer is not whole.", "waiting");
    }
    if (this.settled && !this.node.querySelector(".parts > *")) {
      return notice("Done", textOf(message?.parts) || "The answer is empty.", "");
    }
  }

  #addStep(message) {
    const text = textOf(message?.parts);
    if (!text) return;
    const agents = message.metadata?.any2aAgents ?? [];
    const step = element("li", {}, agents.length && tag(agents.join(" › ")), ` ${text}`);
    step.style.setProperty("--depth", agents.length);
    this.#steps.append(step);
  }

  #write({ artifactId, parts = [], metadata }, append = false) {
    if (!this.#artifacts.has(artifactId)) {
      this.#artifacts.set(artifactId, this.node.appendChild(element("div", { className: "parts" })));
    }
    const container = this.#artifacts.get(artifactId);
    const fresh = parts.filter((part) => !this.#earlierFiles.has(fileKey(part)));
    for (const key of fresh.map(fileKey).filter(Boolean)) this.files.add(key);
    if (!append) container.replaceChildren();
    appendParts(container, withoutEchoes(fresh));
    this.#truncated ||= Boolean(metadata?.any2aTruncated);
  }
}

function usageLine({ inputTokens = 0, outputTokens = 0, requests = 0 }) {
  const count = (number, unit) => `${number.toLocaleString("en")} ${unit}${number === 1 ? "" : "s"}`;
  const tokens = `${count(inputTokens, "token")} in, ${outputTokens.toLocaleString("en")} out`;
  return element("p", { className: "quiet" }, `This task: ${tokens}, ${count(requests, "model request")}`);
}
