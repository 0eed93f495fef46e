// One page of a session's messages.

import { h } from "../../lib/dom.js";
import { t } from "../../lib/i18n.js";
import { markdown } from "../../markdown/blocks.js";
import { icon } from "../../ui/icons.js";
import { message } from "../../ui/message.js";
import { problem } from "../../ui/widgets.js";
import { highlight } from "./highlight.js";

export const PAGE_SIZE = 50;

/**
 * @param {object} options
 * @param {number | null} options.from The position that was asked for.
 * @param {number | null} options.found The position of a search's hit.
 * @param {(from: number) => string} options.pageLink
 */
export function sessionView(session, { from, found, pattern, pageLink, resume, remove, error }) {
  const { id, agent, messages, first, end } = session;
  const entry = (each, index) => {
    const render = (text) =>
      highlight(each.role === "assistant" ? markdown(text) : h("p.plain", text), pattern);
    return h("li", { key: first + index, class: first + index === found && "found" }, message(each, render));
  };
  const last = first + messages.length;
  // A store that drops old messages answers with later ones than were asked for.
  const hasEarlier = first > 0 && (from === null ? messages.length === PAGE_SIZE : first <= from);
  const pager = () =>
    (hasEarlier || last < end) &&
    h(
      "div.pager",
      hasEarlier &&
        h("a.button", { href: pageLink(Math.max(first - PAGE_SIZE, 0)) }, icon("back"), t("memory.earlier")),
      h("span.note", t("memory.range", { first: first + 1, last, end })),
      last < end && h("a.button", { href: pageLink(last) }, t("memory.later"), icon("next")),
    );
  return [
    h("div.heading", h("h2", id)),
    h("p.description", `${agent} · ${t("messages", { count: end })}`),
    h(
      "div.controls",
      h("button.button", { onclick: resume }, icon("talk"), t("memory.continue")),
      h("button.button", { onclick: remove }, icon("trash"), t("memory.delete")),
    ),
    error && h("div", { role: "alert" }, problem(error)),
    pager(),
    h("ol.transcript", messages.map(entry)),
    pager(),
  ];
}
