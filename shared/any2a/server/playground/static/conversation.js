// One A2A context: its turns in order, and the task that is running or waiting in it.

import { TASK_NOT_CANCELABLE, TASK_NOT_FOUND, TASK_NOT_WAITING, newId } from "./a2a.js";
import { showSignIn } from "./card.js";
import { byId, element, offerFocus } from "./dom.js";
import { appendParts } from "./parts.js";
import { Reply, notice } from "./reply.js";
import { Turn, pause } from "./turn.js";

// A new request takes no answer for this long: nobody could have read it.
const READING_MILLISECONDS = 600;

const LOST =
  "The agent no longer knows this task. It may have restarted, and forgotten the conversation too. " +
  "You can go on writing.";

export class Conversation {
  #client;
  #streams;
  #log = element("div");
  // Chosen here, since the server recognises a repeated message only within its context.
  #contextId = newId();
  /** The reply whose task is running or waiting. */
  #open;
  #form;
  #turn;
  #busy = false;
  #left = false;

  constructor(client, card) {
    this.#client = client;
    this.#streams = Boolean(card.capabilities?.streaming);
    byId("log").replaceChildren(this.#log);
    this.#setBusy(false);
  }

  /** Send what the user wrote. Gives false if the agent did not take it. */
  async say(parts) {
    if (this.#left || this.#busy) return false;
    if (this.#form?.begun) {
      const reason = "You have begun to answer the requests above. Finish there, or press Cancel.";
      this.report("Not sent", new Error(reason));
      return false;
    }
    const bubble = appendParts(element("article", { className: "user parts", ariaLabel: "You" }), parts);
    this.#log.append(bubble);
    const taken = await this.#send(parts);
    if (!taken) bubble.remove();
    return taken || this.#left;
  }

  /** A message that is on its way is canceled as soon as its task is known. */
  async cancel() {
    if (this.#turn) this.#turn.withdrawn = true;
    const open = this.#open;
    if (!open) return;
    try {
      const task = await this.#client.call("CancelTask", { id: open.taskId });
      if (this.#turn || open !== this.#open) return;
      const reply = this.#newReply();
      reply.take({ task });
      await this.#settle(reply);
    } catch (error) {
      // A turn that is being followed will show how its task ended.
      if (!(this.#turn && error.code) && open === this.#open) this.report("Not canceled", error);
    }
  }

  /** Stop listening, and cancel the open task, which nobody could answer any more. */
  leave() {
    this.#left = true;
    for (const { href } of this.#log.querySelectorAll("[download]")) URL.revokeObjectURL(href);
    this.cancel();
  }

  report(title, error) {
    if (this.#left) return;
    const message = this.#form?.reword(error.message) ?? error.message;
    this.#log.append(error.code === TASK_NOT_FOUND ? notice("Task lost", LOST) : notice(title, message));
    if ([401, 403].includes(error.status)) offerFocus(showSignIn());
    if ([TASK_NOT_FOUND, TASK_NOT_CANCELABLE, TASK_NOT_WAITING].includes(error.code)) {
      this.#keepOpen(undefined);
      this.#setBusy(false);
    }
  }

  async #send(parts) {
    const ids = { messageId: newId(), contextId: this.#contextId, taskId: this.#open?.taskId };
    const reply = this.#newReply();
    const turn = new Turn(this.#client, this.#streams, { ...ids, role: "ROLE_USER", parts }, reply);
    const onEvent = () => {
      if (this.#open === reply) return;
      this.#keepOpen(reply);
      if (turn.withdrawn && (reply.waiting || !reply.settled)) this.cancel();
    };
    this.#turn = turn;
    this.#setBusy(true);
    byId("scroller").scrollTop = byId("scroller").scrollHeight;
    try {
      await turn.follow(onEvent, () => !(this.#left && reply.taskId));
      this.#turn = undefined;
      await this.#settle(reply);
      return true;
    } catch (error) {
      this.#turn = undefined;
      if (reply.taskId) await this.#settle(reply);
      else reply.node.remove();
      const doubt = turn.leavesDoubt(error);
      this.report(doubt ? "Not known whether the agent got this" : "Not sent", error);
      this.#setBusy(false);
      return Boolean(reply.taskId || doubt);
    }
  }

  #newReply() {
    const reply = new Reply(this.#open);
    this.#log.append(reply.node);
    return reply;
  }

  async #settle(reply) {
    if (this.#left) return;
    const submit = (answers) => this.#send([{ data: { answers } }]);
    const form = reply.finish(submit, (text) => this.#client.parseMarkdown(text));
    this.#keepOpen(reply.waiting ? reply : undefined, form);
    if (form) {
      this.#setBusy(true);
      await pause(READING_MILLISECONDS);
      if (this.#left || this.#form !== form) return;
    }
    this.#setBusy(false);
    offerFocus(form ?? byId("text"));
  }

  #keepOpen(reply, form) {
    if (this.#form) this.#form.node.disabled = true;
    this.#open = reply;
    this.#form = form;
  }

  #setBusy(busy) {
    if (this.#left) return;
    this.#busy = busy;
    if (this.#form) this.#form.node.disabled = busy;
    byId("send").disabled = busy;
    byId("cancel").hidden = !(busy || this.#open);
  }
}
