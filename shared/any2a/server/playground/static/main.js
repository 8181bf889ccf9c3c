import { Client, fetchCard } from "./a2a.js";
import { offerSignIn, showCard } from "./card.js";
import { startComposer, takeDraft, write } from "./composer.js";
import { Conversation } from "./conversation.js";
import { byId, discloses, followGrowth } from "./dom.js";
import { logEvent } from "./events.js";
import { notice } from "./reply.js";

function start(card) {
  showCard(card, write);
  const client = new Client(offerSignIn(card), logEvent);
  let conversation = new Conversation(client, card);

  startComposer(async () => {
    const current = conversation;
    try {
      const { parts, restore } = await takeDraft();
      if (parts.length && !(await current.say(parts))) restore();
    } catch (error) {
      current.report("Not sent", error);
    }
  });
  byId("cancel").onclick = () => conversation.cancel();
  byId("restart").onclick = () => {
    conversation.leave();
    conversation = new Conversation(client, card);
    byId("text").focus();
  };
}

discloses(byId("toggle-events"));
followGrowth(byId("scroller"), byId("log"));
followGrowth(byId("events"), byId("event-list"));
fetchCard().then(start, (error) => byId("log").append(notice("No card", error.message)));
