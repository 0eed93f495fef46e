import { h } from "../lib/dom.js";
import { Feed } from "../lib/feed.js";
import { t } from "../lib/i18n.js";
import { icon } from "./icons.js";

/**
 * A list beside the chosen entry. A narrow screen has room for one: the entry if it is `opened`.
 * With no `detail`, the list has the whole page.
 */
export function split({ page, note, controls, list, detail, detailKey, opened, back }) {
  const title = t(`page.${page}`);
  return h(
    "div.split",
    { class: !detail ? "alone" : opened && "opened" },
    h(
      "section.master",
      { "aria-label": title },
      h("div.bar", h("h1", title), h("span.note", note)),
      controls,
      h("div.scroll", list),
    ),
    detail &&
      h(
        "section.detail",
        { key: detailKey, tabindex: -1, "aria-label": t("split.detail") },
        h("div.sheet", h("a.back.button.quiet", { href: back }, icon("back"), title), detail),
      ),
  );
}

/** An entry of the list. Enter on one that is already shown, or a tap on a phone, moves the focus to it. */
export function row({ key, href, current }, ...content) {
  const onclick = ({ currentTarget: entry }) => {
    const enter = () => (current || !entry.offsetParent) && document.querySelector(".detail")?.focus();
    if (entry.hash === location.hash) enter();
    else addEventListener("hashchange", enter, { once: true });
  };
  return h("li", { key }, h("a.row", { href, "aria-current": current, onclick }, content));
}

/** Holds one feed at a time: the one for whatever is being looked at. */
export class Slot {
  /** @type {Feed | null} */
  feed = null;
  #key = null;
  #life;

  constructor(signal) {
    signal.addEventListener("abort", () => this.#life?.abort());
  }

  /** Starts a feed with these options if `key` has changed. Null leaves it empty. */
  follow(key, options) {
    if (key === this.#key) return;
    this.#life?.abort();
    this.#key = key;
    this.#life = new AbortController();
    this.feed = key === null ? null : new Feed({ ...options, signal: this.#life.signal });
  }
}
