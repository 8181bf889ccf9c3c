// Controls that fit a JSON schema. The server checks the answer; these only help to give it.

import { element, json } from "./dom.js";
import { parseTyped } from "./parts.js";

// A schema may refer to itself.
const DEEPEST = 3;

/** Gives `{ node, read }`. `read()` is what the controls show now, or undefined if they are empty. */
export function field(schema, label, required = true, root = schema, depth = 0) {
  schema = resolved(schema, root);
  const basics = { ariaLabel: label, required };
  const choices = choicesOf(schema);
  if (choices) return chooser(choices, schema.default, basics);
  if (schema.type === "string") return textField(schema, basics);
  if (schema.type === "integer" || schema.type === "number") return numberField(schema, basics);
  if (schema.type === "array") {
    const items = resolved(schema.items, root);
    if (choicesOf(items)) return checkboxes(choicesOf(items), schema.default, basics);
    if (items.type === "string") return lines(schema, basics);
  }
  if (Object.keys(schema.properties ?? {}).length && depth < DEEPEST) {
    return group(schema, basics, root, depth);
  }
  return jsonField(schema, basics);
}

/** Look through a local `$ref`, and through "this or null". */
function resolved(schema, root) {
  const variants = [schema?.anyOf ?? schema?.oneOf ?? schema?.allOf ?? []].flat();
  const others = variants.filter((variant) => variant?.type !== "null");
  const merged = { ...(others.length === 1 && others[0]), ...schema };
  const path = /^#(\/|$)/.test(merged.$ref) && String(merged.$ref).split("/").slice(1);
  const whole = { ...(path && path.reduce((node, key) => node?.[key], root)), ...merged };
  const types = [whole.type].flat().filter((type) => type !== "null");
  const nullable = others.length < variants.length || [whole.type].flat().includes("null");
  return { ...whole, nullable, type: types.length === 1 ? types[0] : undefined };
}

/** `[label, value]` for each value that the schema lists. */
function choicesOf(schema) {
  const name = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const variants = schema.oneOf ?? schema.anyOf ?? [schema];
  if (Array.isArray(schema.enum)) return schema.enum.map((value) => [name(value), value]);
  if (Array.isArray(variants) && variants.every((variant) => variant?.const !== undefined)) {
    return variants.map((variant) => [variant.title ?? name(variant.const), variant.const]);
  }
  if (schema.type === "boolean") return [["Yes", true], ["No", false]];
}

function chooser(choices, preset, basics) {
  const options = choices.map(([label, value], index) => new Option(label, index, false, value === preset));
  const node = element("select", basics, new Option("Choose…", ""), ...options);
  return { node, read: () => choices[node.selectedIndex - 1]?.[1] };
}

function checkboxes(choices, preset, { ariaLabel, required }) {
  const boxes = choices.map(([, value]) =>
    element("input", { type: "checkbox", checked: [preset].flat().includes(value) }),
  );
  const labels = choices.map(([label], index) => element("label", {}, boxes[index], label));
  const read = () => choices.filter((_, index) => boxes[index].checked).map(([, value]) => value);
  return {
    node: element("fieldset", { className: "field", ariaLabel }, ...labels),
    read: () => (required || read().length ? read() : undefined),
  };
}

function textField(schema, basics) {
  const type = { date: "date", email: "email", uri: "url" }[schema.format] ?? "text";
  const node = element("input", { ...basics, type, value: schema.default ?? "", autocomplete: "off" });
  return { node, read: () => node.value || undefined };
}

function numberField({ type, minimum = "", maximum = "", default: preset }, basics) {
  const [min, step] = type === "integer" ? [minimum && Math.ceil(minimum), 1] : [minimum, "any"];
  const node = element("input", { ...basics, type: "number", min, max: maximum, step, value: preset ?? "" });
  // The browser takes "007" and ".5", which JSON does not.
  const read = () => (/^-?[1-9]\d*$/.test(node.value) ? parseTyped(node.value) : node.valueAsNumber);
  return { node, read: () => (node.value ? read() : undefined) };
}

function lines(schema, { ariaLabel, required }) {
  const value = [schema.default ?? []].flat().join("\n");
  const node = element("textarea", { ariaLabel, value, rows: 3, placeholder: "One on each line" });
  const read = () => node.value.split("\n").map((line) => line.trim()).filter(Boolean);
  return { node, read: () => (required || read().length ? read() : undefined) };
}

function group(schema, { ariaLabel, required }, root, depth) {
  // The wire keeps the order of a list, but not of an object.
  const needed = [schema.required].flat().filter((name) => Object.hasOwn(schema.properties, name));
  const members = [...new Set([...needed, ...Object.keys(schema.properties).sort()])].map((name) => {
    const { title = name, description, nullable } = resolved(schema.properties[name], root);
    const must = required && needed.includes(name);
    const { node, read } = field(schema.properties[name], title, must && !nullable, root, depth + 1);
    const caption = element("span", {}, title, (!must || nullable) && " (optional)");
    const hint = description && element("span", { className: "quiet" }, description);
    return {
      node: element("div", { className: "field" }, caption, hint, node),
      read: () => [name, read() ?? (must ? null : undefined)],
    };
  });
  return {
    node: element("fieldset", { className: "field", ariaLabel }, ...members.map(({ node }) => node)),
    read() {
      const given = members.map(({ read }) => read()).filter(([, value]) => value !== undefined);
      return required || given.length ? Object.fromEntries(given) : undefined;
    },
  };
}

function jsonField({ nullable, ...schema }, basics) {
  const area = element("textarea", { ...basics, rows: 3, placeholder: "JSON", spellcheck: false });
  const help = element("details", {}, element("summary", {}, "Schema of the answer"), json(schema));
  return {
    node: element("div", { className: "field" }, area, help),
    read() {
      try {
        return parseTyped(area.value);
      } catch {
        return area.value || undefined;
      }
    },
  };
}
