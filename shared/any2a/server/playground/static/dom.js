export const byId = (id) => document.getElementById(id);

/** A new element. String children become text nodes, so nothing is ever parsed as HTML. */
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export const button = (label, onclick, className = "") =>
  element("button", { type: "button", onclick, className }, label);

export const json = (value) => element("pre", {}, JSON.stringify(value, null, 2));

/** Characters that are invisible or reorder text could make a call or a name look like another. */
export const plainly = (text) =>
  String(text).replace(/\p{Cf}/gu, (character) => `\\u{${character.codePointAt(0).toString(16)}}`);

/** Move the focus, unless the person is at work somewhere else. */
export function offerFocus(target) {
  const idle = "body, :disabled, #send, #cancel, #text:placeholder-shown";
  if (document.activeElement.matches(idle)) target.focus();
}

/** Make a button show and hide the element that its `aria-controls` names. */
export function discloses(toggle, onShow = () => {}) {
  const panel = byId(toggle.getAttribute("aria-controls"));
  toggle.onclick = () => {
    panel.hidden = !panel.hidden;
    toggle.setAttribute("aria-expanded", !panel.hidden);
    if (!panel.hidden) onShow(panel);
  };
}

/** Scroll with `content` as it grows, unless the reader has scrolled up. */
export function followGrowth(scroller, content) {
  let height = 0;
  new ResizeObserver(() => {
    if (scroller.scrollTop + scroller.clientHeight >= height - 80) {
      scroller.scrollTop = scroller.scrollHeight;
    }
    height = scroller.scrollHeight;
  }).observe(content);
}
