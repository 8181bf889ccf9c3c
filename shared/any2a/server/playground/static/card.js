// The side panel: what the card says, and the credential that it asks for.

import { Refusal } from "./a2a.js";
import { button, byId, element } from "./dom.js";

export function showCard(card, useExample) {
  document.title = `${card.name} · Playground`;
  byId("name").textContent = card.name;
  byId("version").textContent = `Version ${card.version}`;
  byId("description").textContent = card.description;
  byId("skills").append(...(card.skills ?? []).map((skill) => skillItem(skill, card, useExample)));
  byId("addresses").append(...addressItems(card.supportedInterfaces ?? []));
  byId("about").open = !matchMedia("(max-width: 760px)").matches;
}

function skillItem(skill, card, useExample) {
  const examples = (skill.examples ?? []).map((text) => button(text, () => useExample(text)));
  const news = skill.description !== card.description && skill.description;
  const description = news && element("p", { className: "quiet" }, news);
  return element("li", {}, element("h3", {}, skill.name), description, ...examples);
}

function addressItems(interfaces) {
  const bindings = new Map();
  for (const { url, protocolBinding, protocolVersion } of interfaces) {
    const address = url.replace(/\/$/, "");
    bindings.set(address, [...(bindings.get(address) ?? []), `${protocolBinding} ${protocolVersion}`]);
  }
  return [...bindings].flatMap(([url, names]) => [
    element("dt", {}, url),
    element("dd", {}, ...names.map((name) => element("span", { className: "tag" }, name))),
  ]);
}

/** Show a field if the card declares auth. Gives a function that returns the headers to send. */
export function offerSignIn(card) {
  const schemes = Object.values(card.securitySchemes ?? {});
  const keyHeaders = schemes
    .map((scheme) => scheme.apiKeySecurityScheme)
    .filter((key) => key?.location === "header")
    .map((key) => key.name);
  const takesToken = schemes.length === 0 || schemes.length > keyHeaders.length;
  const kinds = [
    ...(takesToken ? [{ label: "Bearer token", header: "Authorization", prefix: "Bearer " }] : []),
    ...keyHeaders.map((header) => ({ label: `API key (${header})`, header, prefix: "" })),
  ];

  const field = byId("credential");
  const chooser = element("select", { ariaLabel: "Kind of credential", hidden: kinds.length < 2 });
  chooser.append(...kinds.map((kind) => new Option(kind.label)));
  chooser.onchange = () => (field.labels[0].textContent = chooser.value);
  chooser.onchange();
  field.before(chooser);
  byId("sign-in").hidden = schemes.length === 0;

  return () => {
    const secret = field.value.trim().replace(/^(authorization:\s*)?bearer\s+/i, "");
    const { header, prefix } = kinds[chooser.selectedIndex];
    if (/[^ -~]/.test(secret)) {
      const reason = "The credential holds a character that a header cannot. Paste it again.";
      throw new Refusal(reason, { status: 401 });
    }
    return secret ? { [header]: prefix + secret } : {};
  };
}

/** A host app may want a token that the card says nothing of, so this also reveals the field. */
export function showSignIn() {
  byId("sign-in").hidden = false;
  return byId("credential");
}
