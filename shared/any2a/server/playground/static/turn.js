// One message, followed until its task ends or pauses, whatever becomes of the connection.

import { Refusal, TASK_NOT_FOUND } from "./a2a.js";
import { showSignIn } from "./card.js";
import { notice } from "./reply.js";

const RETRY_MILLISECONDS = 1000;

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export class Turn {
  #client;
  #streams;
  #message;
  #reply;
  #note;
  #repeating = false;
  /** Once set, the message is not sent again. */
  withdrawn = false;

  constructor(client, streams, message, reply) {
    this.#client = client;
    this.#streams = streams;
    this.#message = message;
    this.#reply = reply;
  }

  /** Fill the reply until it is settled or `wanted()` is false. Throws once a retry cannot help. */
  async follow(onEvent, wanted) {
    const reply = this.#reply;
    while (wanted()) {
      try {
        for await (const event of this.#events()) {
          this.#note?.remove();
          reply.take(event);
          onEvent();
          if (reply.settled || !wanted()) return;
        }
      } catch (error) {
        this.#note?.remove();
        if (this.#isFinal(error)) throw error;
        if ([401, 403].includes(error.status)) showSignIn();
        this.#note = reply.node.appendChild(notice("Trying again", error.message, "waiting"));
      }
      this.#repeating = true;
      await pause(RETRY_MILLISECONDS);
    }
  }

  /** Whether, after this error, the agent may have the message after all. */
  leavesDoubt(error) {
    // A server that turns a repeat away at the door has not said what became of the first.
    const atTheDoor = Boolean(error.status) && error.status !== 413;
    return !(error instanceof Refusal) || (this.#repeating && atTheDoor);
  }

  #isFinal(error) {
    if (this.#reply.taskId) return error.code === TASK_NOT_FOUND;
    return !this.leavesDoubt(error) || (this.withdrawn && this.#repeating);
  }

  async *#events() {
    if (this.withdrawn && !this.#reply.taskId) yield { task: await this.#findTask() };
    const id = this.#reply.taskId;
    if (id) {
      // A task that has ended cannot be subscribed to.
      yield { task: await this.#client.call("GetTask", { id, historyLength: 0 }) };
      if (this.#streams) yield* this.#client.stream("SubscribeToTask", { id });
    } else {
      // The server runs a message once, and answers a repeat of its id with the task.
      const configuration = { historyLength: 0, returnImmediately: !this.#streams };
      const method = this.#streams ? "SendStreamingMessage" : "SendMessage";
      yield* this.#client.stream(method, { message: this.#message, configuration });
    }
  }

  /** Learn what became of the message without sending it, which could start it. */
  async #findTask() {
    const { contextId, taskId, messageId } = this.#message;
    if (taskId) return this.#client.call("GetTask", { id: taskId, historyLength: 0 });
    const { tasks } = await this.#client.call("ListTasks", { contextId, pageSize: 1 });
    if (tasks[0]?.history?.some((message) => message.messageId === messageId)) return tasks[0];
    throw new Refusal("The agent did not get this message.", {});
  }
}
