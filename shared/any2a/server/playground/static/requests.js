// The form that answers a paused task: approvals and questions, sent together as data.

import { button, element, json } from "./dom.js";
import { parseTyped } from "./parts.js";

export const requestsIn = (parts = []) =>
  parts.find((part) => Array.isArray(part.data?.requests))?.data.requests ?? [];

/** Calls `submit(answers)` once every request has its answer. */
export function requestForm(requests, submit) {
  const answers = new Map();
  const rows = requests.map((request) =>
    (request.kind === "approval" ? approvalRow : questionRow)(request, (value) => {
      answers.set(request.id, value);
      const open = requests.findIndex(({ id }) => !answers.has(id));
      if (open < 0) submit(Object.fromEntries(answers));
      else rows[open].focus();
    }),
  );
  return element("fieldset", { className: "requests" }, ...rows);
}

// The row takes the focus, never Approve: a stray Enter must not run a tool.
const row = (tag, label, ...children) =>
  element(tag, { className: "request", role: "group", ariaLabel: label, tabIndex: -1 }, ...children);

// Characters that are invisible or reorder text could make a call look like another.
const plainly = (text) =>
  text.replace(/\p{Cf}/gu, (character) => `\\u{${character.codePointAt(0).toString(16)}}`);

function approvalRow({ tool, arguments: values }, answer) {
  const choose = (approved) => (event) => {
    for (const choice of choices) choice.ariaPressed = choice === event.currentTarget;
    answer(approved);
  };
  const choices = [button("Approve", choose(true), "primary"), button("Deny", choose(false), "danger")];
  const details = Object.keys(values).sort().flatMap((name) => [
    element("dt", {}, plainly(name)),
    element("dd", {}, plainly(JSON.stringify(values[name], null, 2))),
  ]);
  return row(
    "div",
    `Approve ${tool}?`,
    element("p", {}, "The agent wants to run ", element("code", {}, plainly(tool))),
    details.length && element("dl", {}, ...details),
    element("div", { className: "actions" }, ...choices),
  );
}

function questionRow({ text, schema }, answer) {
  const field = element("input", { ariaLabel: text, required: true, autocomplete: "off" });
  const form = row(
    "form",
    text,
    element("p", { className: "text", dir: "auto" }, text),
    schema && element("details", {}, element("summary", {}, "Schema of the answer"), json(schema)),
    element("div", { className: "actions" }, field, element("button", { className: "primary" }, "Answer")),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    answer(schema && schema.type !== "string" ? jsonOrText(field.value) : field.value);
  };
  form.focus = () => field.focus();
  return form;
}

function jsonOrText(typed) {
  try {
    return parseTyped(typed);
  } catch {
    return typed;
  }
}
