// Talks to an agent with @a2a-js/sdk, and prints what it got as JSON.
// Arguments: the agent's URL, the binding, a bearer token, and the key that signed its card.

import { createPublicKey, randomUUID } from "node:crypto";
import { SendMessageRequest, StreamResponse, Task, verifyAgentCardSignature } from "@a2a-js/sdk";
import {
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from "@a2a-js/sdk/client";

const [url, binding, token, publicKey] = process.argv.slice(2);
const Transport = { JSONRPC: JsonRpcTransportFactory, "HTTP+JSON": RestTransportFactory }[binding];
const options = { serviceParameters: { Authorization: `Bearer ${token}` } };

const card = await new DefaultAgentCardResolver().resolve(url);
await verifyAgentCardSignature(async () => createPublicKey(publicKey))(card);
const client = await new ClientFactory({ transports: [new Transport()] }).createFromAgentCard(card);

const request = (part, taskId, contextId) =>
  SendMessageRequest.fromJSON({
    message: { messageId: randomUUID(), role: "ROLE_USER", parts: [part], taskId, contextId },
  });
const send = async (...message) => Task.toJSON(await client.sendMessage(request(...message), options));

const answered = await send({ text: "Hello" });
const followed = await send({ text: "Again" }, undefined, answered.contextId);
const failed = await send({ text: "fail" });

const streamed = [];
for await (const event of client.sendMessageStream(request({ text: "count" }), options)) {
  streamed.push(StreamResponse.toJSON(event));
}

const waiting = await send({ text: "order" });
const approved = await send({ text: "yes" }, waiting.id);

const again = await send({ text: "order" });
const [{ id }] = again.status.message.parts.find((part) => part.data?.requests).data.requests;
const denied = await send({ data: { answers: { [id]: false } } }, again.id);

console.log(JSON.stringify({ answered, followed, failed, streamed, waiting, approved, denied }));
