// The parts of a message or an artifact, as elements.

import { element, json } from "./dom.js";

// No SVG: opened in its own tab, it would be a page of this origin.
const PREVIEWED = /^image\/(png|jpeg|gif|webp)$/;

export const textOf = (parts = []) => parts.map((part) => part.text ?? "").join("\n").trim();

/** JSON that the user typed. A whole number that a double would spoil stays text. */
export const parseTyped = (typed) =>
  JSON.parse(typed, (_, value, { source = "" } = {}) =>
    /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? source : value,
  );

/** Add parts to `container`, running each piece of text on from the one before. */
export function appendParts(container, parts = []) {
  for (const part of parts) {
    if (part.metadata?.adk_type) continue;
    if (part.text && container.lastChild?.className === "text") {
      container.lastChild.append(part.text);
    } else if (part.text) {
      container.append(element("p", { className: "text", dir: "auto" }, part.text));
    } else if ("data" in part) {
      container.append(json(part.data));
    } else if ("raw" in part) {
      container.append(download(part));
    } else if ("url" in part) {
      container.append(link(part));
    }
  }
  return container;
}

/** Tells a file from any other. */
export const fileKey = ({ filename, raw, url }) =>
  (raw ?? url) === undefined ? undefined : `${filename}\0${raw ?? url}`;

/** The parts without the text that only spells out one of their data parts. */
export function withoutEchoes(parts = []) {
  const data = parts.filter((part) => "data" in part).map((part) => canonical(part.data));
  return parts.filter((part) => {
    try {
      return !(data.length && data.includes(canonical(JSON.parse(part.text))));
    } catch {
      return true;
    }
  });
}

const canonical = (value) =>
  JSON.stringify(value, (_, item) =>
    item?.constructor === Object ? Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1)) : item,
  );

function download({ raw, filename = "file", mediaType = "" }) {
  const binary = atob(raw);
  const bytes = new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
  const previewed = PREVIEWED.test(mediaType);
  const type = previewed ? mediaType : "application/octet-stream";
  const href = URL.createObjectURL(new Blob([bytes], { type }));
  return element(
    "a",
    { className: "file", href, download: filename },
    previewed && element("img", { src: href, alt: "" }),
    filename,
    element("span", { className: "quiet" }, ` ${size(bytes.length)}`),
  );
}

function link({ url, filename }) {
  const label = filename ? `${filename} (${url})` : url;
  if (!/^https?:\/\//i.test(url)) return element("span", { className: "file" }, label);
  return element("a", { className: "file", href: url, target: "_blank", rel: "noreferrer" }, label);
}

function size(bytes) {
  if (bytes < 1e3) return `${bytes} B`;
  return bytes < 1e6 ? `${Math.round(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}
