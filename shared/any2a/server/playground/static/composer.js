// What the user is writing: text, files and JSON.

import { button, byId, discloses, element } from "./dom.js";
import { parseTyped } from "./parts.js";

const [form, text, data, picker] = ["composer", "text", "data", "picker"].map(byId);
let files = [];

export function startComposer(send) {
  form.onsubmit = (event) => {
    event.preventDefault();
    if (!byId("send").disabled) send();
  };
  text.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  };
  discloses(byId("toggle-data"), () => data.focus());
  byId("attach").onclick = () => picker.click();
  picker.onchange = () => {
    setFiles([...files, ...picker.files]);
    picker.value = "";
  };
  document.ondragover = (event) => event.preventDefault();
  document.ondrop = (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    setFiles([...files, ...event.dataTransfer.files]);
  };
}

export function write(value) {
  text.value = value;
  text.focus();
}

/** Empty the composer. Gives the draft's parts, and a function that puts the draft back. */
export async function takeDraft() {
  const draft = { text: text.value, data: data.hidden ? "" : data.value, files };
  const parts = [
    ...(draft.text.trim() ? [{ text: draft.text }] : []),
    ...(draft.data.trim() ? [dataPart(draft.data)] : []),
  ];
  const restore = () => {
    text.value = [draft.text, text.value].filter(Boolean).join("\n");
    data.value ||= draft.data;
    setFiles([...draft.files, ...files]);
  };
  text.value = "";
  if (draft.data) data.value = "";
  setFiles([]);
  try {
    return { parts: [...parts, ...(await Promise.all(draft.files.map(filePart)))], restore };
  } catch (error) {
    restore();
    throw error;
  }
}

function dataPart(typed) {
  try {
    return { data: parseTyped(typed), mediaType: "application/json" };
  } catch (error) {
    throw new Error(`The data is not JSON. ${error.message}`);
  }
}

function filePart(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(new Error(`Cannot read ${file.name}. Attach it again.`));
    reader.onload = () =>
      resolve({ raw: reader.result.split(",")[1] ?? "", filename: file.name, mediaType: file.type });
    reader.readAsDataURL(file);
  });
}

function setFiles(chosen) {
  files = chosen;
  const items = files.map((file) => {
    const remove = button("×", () => {
      setFiles(files.filter((other) => other !== file));
      text.focus();
    });
    remove.ariaLabel = `Remove ${file.name}`;
    return element("li", { className: "file" }, file.name, remove);
  });
  byId("attachments").replaceChildren(...items);
}
