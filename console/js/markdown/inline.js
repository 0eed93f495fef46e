// Markdown within a line: code, emphasis and links. One pass, and no search runs without a bound.

import { h } from "../lib/dom.js";

/** How many marks may be open at once. It bounds nesting, and the search for a mark's partner. */
const MOST_OPEN = 16;
const TOKEN =
  /\\[!-/:-@[-`{-~]|`+|\*+|_+|~+|!?\[|\]|<br ?\/?>|<(?:https?|mailto):[^\s<>]{1,2048}>|https?:\/\/[!#-)+-;=?-Z^_a-z~]+/g;
// It holds no bracket, so no two attempts read the same stretch.
const TARGET = /\(((?:[^\s()[\]]|\([^\s()[\]]{0,256}\)){0,2048})(?: "[^"\n[\]]{0,256}")?\)/y;

/** @returns {(Node | string)[]} */
export function inline(text) {
  const out = [];
  /** Marks that wait for a partner. Each stands at `out[index]` as plain text until it gets one. */
  const open = [];
  const ticks = backtickRuns(text);
  let at = 0;

  function begin(mark, more) {
    if (open.push({ mark: mark.at(-1), index: out.length, ...more }) > MOST_OPEN) open.shift();
    out.push(mark);
  }

  function code(mark) {
    const starts = ticks.get(mark.length) ?? [];
    while (starts.at(-1) < at) starts.pop();
    if (!starts.length) return out.push(mark);
    const content = text.slice(at, starts.at(-1));
    out.push(h("code", content.startsWith(" ") && content.endsWith(" ") ? content.slice(1, -1) : content));
    at = starts.at(-1) + mark.length;
  }

  function endLink() {
    const place = open.findLastIndex(({ mark }) => mark === "[");
    if (place < 0) return out.push("]");
    TARGET.lastIndex = at;
    const target = TARGET.exec(text);
    if (!target) {
      open.splice(place, 1);
      return out.push("]");
    }
    const [, ...label] = out.splice(open.splice(place)[0].index);
    // An image becomes a link too: loading one would tell its host what the model chose to tell it.
    out.push(anchor(target[1], label.length ? joined(label) : target[1]));
    at = TARGET.lastIndex;
  }

  function emphasis(mark) {
    const { opens, closes } = sides(mark, text[at - mark.length - 1] ?? " ", text[at] ?? " ");
    // As in CommonMark, the middle marks of `*a**b**c*` pair with each other.
    const fits = (other) => other.mark === mark[0] && !(opens && other.length + mark.length === 3);
    let left = mark.length;
    while (closes && left) {
      const place = open.findLastIndex(fits);
      if (place < 0) break;
      const { index } = open[place];
      const used = Math.min(left, out[index].length, 2);
      const content = joined(out.splice(index + 1));
      out[index] = out[index].slice(used);
      out.push(h(mark[0] === "~" ? "del" : used === 2 ? "strong" : "em", content));
      open.length = out[index] ? place + 1 : place;
      left -= used;
    }
    if (left && opens) begin(mark.slice(0, left), { length: mark.length });
    else out.push(mark.slice(0, left));
  }

  function bareLink(mark) {
    let end = mark.length;
    const unopened = !mark.includes("(");
    while (".,;:!?'_~".includes(mark[end - 1]) || (unopened && mark[end - 1] === ")")) end--;
    out.push(anchor(mark.slice(0, end), mark.slice(0, end)));
    at -= mark.length - end;
  }

  for (;;) {
    TOKEN.lastIndex = at;
    const match = TOKEN.exec(text);
    out.push(text.slice(at, match?.index));
    if (!match) return joined(out);
    const [mark] = match;
    at = TOKEN.lastIndex;
    if (mark[0] === "\\") out.push(mark[1]);
    else if (mark[0] === "`") code(mark);
    else if (mark.endsWith("[")) begin(mark);
    else if (mark === "]") endLink();
    else if (mark.startsWith("<br")) out.push("\n");
    else if (mark[0] === "<") out.push(anchor(mark.slice(1, -1), mark.slice(1, -1)));
    else if (mark[0] === "h") bareLink(mark);
    else emphasis(mark);
  }
}

/** Where each run of backticks starts, by its length, the last first. */
function backtickRuns(text) {
  const runs = new Map();
  for (const { 0: run, index } of text.matchAll(/`+/g)) {
    if (!runs.has(run.length)) runs.set(run.length, []);
    runs.get(run.length).push(index);
  }
  runs.forEach((starts) => starts.reverse());
  return runs;
}

/** Unlike in CommonMark, punctuation doesn't count, since Chinese has no space after `**注意：**`. */
function sides(mark, before, after) {
  const arithmetic = /[\d)]/.test(before) && /[\d(]/.test(after);
  if (mark.length > 3 || arithmetic || (mark[0] === "~" && mark.length !== 2)) return {};
  const inWord = (neighbour) => mark[0] === "_" && /[\p{L}\p{N}]/u.test(neighbour);
  return { opens: /\S/.test(after) && !inWord(before), closes: /\S/.test(before) && !inWord(after) };
}

function anchor(href, label) {
  if (!/^(?:https?:\/\/|mailto:)/i.test(href)) return h("span", label);
  // A link within the label would lead somewhere other than the title says.
  const plain = (part) => (part.matches?.("a") || part.querySelector?.("a") ? part.textContent : part);
  return h(
    "a",
    { href, title: href, target: "_blank", rel: "noopener noreferrer" },
    [label].flat().map(plain),
  );
}

/** Joins neighbouring strings, so that each stretch of text is one node. */
function joined(parts) {
  const result = [];
  for (const part of parts) {
    if (typeof part === "string" && typeof result.at(-1) === "string") result[result.length - 1] += part;
    else result.push(part);
  }
  return result;
}
