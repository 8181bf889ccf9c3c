// Elements from the tree that the server's Markdown parser gives. See markdown.py.

import { element } from "./dom.js";

/** Replace a paragraph of plain text. If it cannot be parsed, it stays as written. */
export async function renderMarkdown(paragraph, parse) {
  const nodes = await parse(paragraph.textContent).catch(() => []);
  if (!nodes.length) return;
  paragraph.replaceWith(element("div", { className: "markdown", dir: "auto" }, ...nodes.map(build)));
}

function build(node) {
  if (typeof node === "string") return node;
  const [tag, { href, start, style }, ...children] = node;
  const built = element(tag, {}, ...children.map(build));
  if (href) Object.assign(built, { href, title: href, target: "_blank", rel: "noreferrer" });
  if (start !== undefined) built.start = start;
  if (style) built.style.textAlign = style.replace("text-align:", "");
  if (tag === "pre" || tag === "table") built.tabIndex = 0; // So that keys can scroll it.
  return built;
}
