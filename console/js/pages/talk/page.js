import { announce, followingEnd, h, patch } from "../../lib/dom.js";
import { t } from "../../lib/i18n.js";
import { link } from "../../lib/route.js";
import { server } from "../../lib/server.js";
import { icon } from "../../ui/icons.js";
import { agentPicker, empty, loading, problem, retryButton } from "../../ui/widgets.js";
import { composer } from "./composer.js";
import { conversation } from "./conversation.js";
import { turnView } from "./turn.js";

/** @type {import("../../main.js").Page} */
export const talk = { name: "talk", mount };

function mount(root, signal) {
  const [bar, lead, thread] = [h("div.bar"), h("div.lead"), h("div.thread")];
  const scroller = h("section.scroll", { tabindex: 0, "aria-label": t("talk.conversation") }, lead, thread);
  const box = composer(conversation);
  root.append(h("div.talk", bar, scroller, box.element));

  /** The turns that have an element in `thread`. Of those, only the last can still change. */
  let drawn = { turns: null, count: 0 };
  let frame = 0;

  function open(agent) {
    conversation.open(agent);
    box.focus();
  }

  function drawBar() {
    const { agent, session } = conversation;
    const model = (agent ? server.agents.find(({ name }) => name === agent) : server.agents[0])?.model;
    patch(
      bar,
      h("h1", t("page.talk")),
      agentPicker(agent, open),
      h(
        "span.note",
        model,
        session && h("a", { href: link("memory", session, { agent }), title: t("talk.inMemory") }, session),
      ),
      h("button.button", { onclick: () => open(agent) }, icon("plus"), t("talk.new")),
    );
  }

  function drawThread() {
    const { turns } = conversation;
    if (drawn.turns !== turns) thread.replaceChildren();
    const from = drawn.turns === turns ? Math.max(drawn.count - 1, 0) : 0;
    for (let index = from; index < turns.length; index++) {
      const turn = turns[index];
      const retry = () => {
        conversation.send(turn.input);
        box.focus();
      };
      const element = thread.children[index] ?? thread.appendChild(h("article.turn"));
      patch(element, turnView(turn, turn === turns.at(-1) && !conversation.busy && retry));
    }
    drawn = { turns, count: turns.length };
  }

  function draw() {
    cancelAnimationFrame(frame);
    const added = drawn.turns !== conversation.turns || drawn.count !== conversation.turns.length;
    drawBar();
    box.draw();
    patch(lead, leadView());
    followingEnd(() => scroller, drawThread);
    if (added) scroller.scrollTop = scroller.scrollHeight;
  }

  function changed({ detail: turn }) {
    if (!turn) return draw();
    // Pieces of text may come far faster than frames.
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => followingEnd(() => scroller, drawThread));
  }

  conversation.addEventListener("change", changed, { signal });
  conversation.addEventListener("ended", ({ detail: turn }) => announce(spoken(turn)), { signal });
  server.addEventListener("change", drawBar, { signal });
  conversation.resume();
  draw();
  // A change of language leaves the focus on its button.
  if (!document.activeElement.closest("#sidebar")) box.focus();
  return () => {};
}

function leadView() {
  const { agent, session, turns, error, partial } = conversation;
  if (conversation.loading) return loading();
  if (error)
    return h(
      "div.failure",
      { role: "alert" },
      problem(
        error,
        retryButton(() => conversation.open(agent, session)),
      ),
    );
  if (partial) return h("p.earlier", h("a", { href: link("memory", session, { agent }) }, t("talk.earlier")));
  return turns.length === 0 && empty("talk", t("talk.empty"), t("talk.emptyAdvice"));
}

const spoken = (turn) => turn.error?.message ?? turn.task?.output ?? t("talk.stopped");
