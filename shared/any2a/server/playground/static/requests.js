// The form that answers a paused task: approvals and questions, sent together as data.

import { button, element, plainly } from "./dom.js";
import { field } from "./fields.js";

export const requestsIn = (parts = []) =>
  parts.find((part) => Array.isArray(part.data?.requests))?.data.requests ?? [];

/** Keeps no answers: they are read from the controls when they are sent. */
export class RequestForm {
  #requests;
  #rows;

  /** Calls `submit(answers)` once every request has its answer. */
  constructor(requests, submit) {
    const advance = () => {
      const open = this.#rows.find((row) => !row.answered());
      if (open) open.focus();
      else submit(Object.fromEntries(requests.map(({ id }, index) => [id, this.#rows[index].read()])));
    };
    this.#requests = requests;
    this.#rows = requests.map((request) =>
      (request.kind === "approval" ? approvalRow : questionRow)(request, advance),
    );
    this.node = element("fieldset", { className: "requests" }, ...this.#rows.map((row) => row.node));
  }

  /** Whether it shows an answer, which a typed "ok" would overrule. */
  get begun() {
    return this.#rows.some((row) => row.touched());
  }

  focus() {
    this.#rows[0].focus();
  }

  /** The server names a request by its id, which the person never sees. */
  reword(message) {
    return this.#requests.reduce(
      (words, { id, tool, text }) => words.replaceAll(`'${id}'`, () => `“${tool ?? text}”`),
      message,
    );
  }
}

const card = (tag, label, ...children) =>
  element(tag, { className: "request", role: "group", ariaLabel: label, tabIndex: -1 }, ...children);

function approvalRow({ tool, arguments: values, reason }, advance) {
  function choose(event) {
    // The second click of a double click was aimed at whatever was here before.
    if (event.detail > 1) return;
    for (const choice of choices) choice.ariaPressed = choice === event.currentTarget;
    advance();
  }
  const choices = [button("Approve", choose, "primary"), button("Deny", choose, "danger")];
  const details = Object.keys(values).sort().flatMap((name) => [
    element("dt", {}, plainly(name)),
    element("dd", {}, plainly(JSON.stringify(values[name], null, 2))),
  ]);
  const node = card(
    "div",
    `Approve ${tool}?`,
    element("p", {}, "The agent wants to run ", element("code", {}, plainly(tool))),
    details.length && element("dl", {}, ...details),
    reason && element("p", { dir: "auto" }, element("span", { className: "quiet" }, "Reason: "), plainly(reason)),
    element("div", { className: "actions" }, ...choices),
  );
  const touched = () => choices[0].ariaPressed !== null;
  // The card takes the focus, never Approve: a stray Enter must not run a tool.
  const focus = () => node.focus();
  return { node, touched, focus, answered: touched, read: () => choices[0].ariaPressed === "true" };
}

function questionRow({ text, schema = { type: "string" } }, advance) {
  const { node: controls, read } = field(schema, text);
  const node = card(
    "form",
    text,
    element("p", { className: "text", dir: "auto" }, text),
    controls,
    element("button", { className: "primary" }, "Answer"),
  );
  let touched = false;
  node.oninput = () => (touched = true);
  node.onsubmit = (event) => {
    event.preventDefault();
    touched = true;
    advance();
  };
  return {
    node,
    read,
    touched: () => touched,
    answered: () => touched && node.reportValidity(),
    focus: () => (node.querySelector(":invalid:not(fieldset)") ?? node).focus(),
  };
}
