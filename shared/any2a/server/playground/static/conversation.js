// One A2A context: its turns in order, and the task that is running or waiting in it.

import { newId } from "./a2a.js";
import { askForCredential } from "./card.js";
import { byId, element } from "./dom.js";
import { appendParts } from "./parts.js";
import { Reply, notice } from "./reply.js";

const POLL_MILLISECONDS = 1000;

export class Conversation {
  #client;
  #method;
  #log = element("div");
  #left = new AbortController();
  #contextId;
  #taskId;
  #form;
  #busy = false;

  constructor(client, card) {
    this.#client = client;
    this.#method = card.capabilities?.streaming ? "SendStreamingMessage" : "SendMessage";
    byId("log").replaceChildren(this.#log);
    this.#updateControls();
  }

  /** Send what the user wrote. Gives false if the agent did not take it. */
  async say(parts) {
    const bubble = appendParts(element("article", { className: "user parts", ariaLabel: "You" }), parts);
    this.#log.append(bubble);
    const taken = await this.#turn(parts);
    if (!taken) bubble.remove();
    return taken;
  }

  async cancel() {
    const streaming = this.#busy;
    try {
      const task = await this.#client.call("CancelTask", { id: this.#taskId });
      if (streaming) return;
      const reply = this.#newReply();
      reply.take({ task });
      this.#settle(reply);
    } catch (error) {
      this.report("Not canceled", error);
    }
  }

  /** Stop listening, and cancel the open task, which nobody could answer any more. */
  leave() {
    this.#left.abort();
    for (const { href } of this.#log.querySelectorAll("[download]")) URL.revokeObjectURL(href);
    if (this.#taskId) this.cancel();
  }

  report(title, error) {
    this.#log.append(notice(title, error.message));
    if ([401, 403].includes(error.status)) askForCredential();
  }

  async #turn(parts) {
    const ids = { messageId: newId(), contextId: this.#contextId, taskId: this.#taskId };
    const params = { message: { ...ids, role: "ROLE_USER", parts } };
    const reply = this.#newReply();
    this.#setBusy(true);
    byId("scroller").scrollTop = byId("scroller").scrollHeight;
    try {
      for await (const event of this.#client.stream(this.#method, params, this.#left.signal)) {
        reply.take(event);
        this.#contextId = reply.contextId;
        this.#taskId = reply.taskId;
        this.#updateControls();
      }
      if (!reply.contextId) throw new Error("The agent closed the connection without a word.");
      // A dropped stream does not stop the task.
      while (reply.running && !this.#left.signal.aborted) {
        await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
        reply.take({ task: await this.#client.call("GetTask", { id: reply.taskId }) });
      }
      this.#settle(reply);
    } catch (error) {
      if (reply.contextId) this.#settle(reply);
      else reply.node.remove();
      this.#setBusy(false);
      this.report(reply.contextId ? "Interrupted" : "Not sent", error);
    }
    return Boolean(reply.contextId);
  }

  #newReply() {
    const reply = new Reply();
    this.#log.append(reply.node);
    return reply;
  }

  #settle(reply) {
    if (this.#form) this.#form.disabled = true;
    this.#form = reply.finish((answers) => this.#turn([{ data: { answers } }]));
    this.#taskId = reply.waiting ? reply.taskId : undefined;
    this.#setBusy(false);
    const typing = byId("composer").contains(document.activeElement) && byId("text").value;
    if (!typing && !this.#left.signal.aborted) (this.#form?.firstChild ?? byId("text")).focus();
  }

  #setBusy(busy) {
    this.#busy = busy;
    if (this.#form) this.#form.disabled = busy;
    this.#updateControls();
  }

  #updateControls() {
    if (this.#left.signal.aborted) return;
    byId("send").disabled = this.#busy;
    byId("cancel").hidden = !this.#taskId;
  }
}
