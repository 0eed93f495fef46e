// Markdown as models write it, turned into DOM nodes. HTML in it stays text.
//
// Each line is read once for each level of nesting, and the levels are bounded, so the time is linear.

import { h } from "../lib/dom.js";
import { codeBlock } from "../ui/widgets.js";
import { inline } from "./inline.js";

const DEEPEST = 8;
const FENCE = /^( *)(`{3,}(?=[^`]{0,256}$)|~{3,})/;
const HEADING = /^ {0,3}(#{1,6}) /;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( *)(?:[-*+]|(\d{1,9})[.)]) {1,4}/;

export function markdown(text) {
  return h("div.markdown", blocks(text.split(/\r?\n/), 0));
}

/** Each reader gives a node and the number of the line after it, or nothing if its block doesn't start at `at`. */
const READERS = [fenced, heading, rule, quote, list, table];

function blocks(lines, depth) {
  const out = [];
  let paragraph = [];
  const endParagraph = () => {
    if (paragraph.length) out.push(h("p", inline(paragraph.join("\n"))));
    paragraph = [];
  };
  for (let at = 0; at < lines.length;) {
    let block;
    if (depth < DEEPEST) READERS.some((read) => (block = read(lines, at, depth)));
    if (block || !lines[at].trim()) endParagraph();
    else paragraph.push(lines[at].trim());
    if (block) out.push(block.node);
    at = block?.next ?? at + 1;
  }
  endParagraph();
  return out;
}

/** The number of the first line from `at` on that fails `test`. */
function skip(lines, at, test) {
  while (at < lines.length && test(lines[at])) at++;
  return at;
}

const indentOf = (line) => line.length - line.trimStart().length;
const outdent = (line, most) => line.slice(Math.min(most, indentOf(line)));

/** One that is not closed runs to the end, as it does while a reply streams. */
function fenced(lines, at) {
  const match = FENCE.exec(lines[at]);
  if (!match) return;
  const [opening, indent, fence] = match;
  const closes = (line) => line.startsWith(fence) && /^(?:`+|~+)$/.test(line);
  const end = skip(lines, at + 1, (line) => !closes(line.trim()));
  const code = lines.slice(at + 1, end).map((line) => outdent(line, indent.length));
  return { node: codeBlock(code.join("\n"), lines[at].slice(opening.length).trim()), next: end + 1 };
}

/** Levels start at 3, below the page's own headings. */
function heading(lines, at) {
  const match = HEADING.exec(lines[at]);
  if (!match) return;
  const tag = `h${Math.min(match[1].length + 2, 6)}`;
  return { node: h(tag, inline(lines[at].slice(match[0].length).trim())), next: at + 1 };
}

function rule(lines, at) {
  if (/^(?:-{3,}|\*{3,}|_{3,})$/.test(lines[at].replaceAll(" ", ""))) return { node: h("hr"), next: at + 1 };
}

function quote(lines, at, depth) {
  const next = skip(lines, at, (line) => QUOTE.test(line));
  if (next === at) return;
  const content = lines.slice(at, next).map((line) => line.replace(QUOTE, ""));
  return { node: h("blockquote", blocks(content, depth + 1)), next };
}

function list(lines, at, depth) {
  const first = ITEM.exec(lines[at]);
  if (!first) return;
  const items = [];
  for (let match = first; match && !match[2] === !first[2]; match = ITEM.exec(lines[at] ?? "")) {
    const [marker, indent] = match;
    // Two spaces are enough to stay in an item, whatever its marker's width.
    const next = skip(
      lines,
      at + 1,
      (line) => !line.trim() || line[0] === "\t" || indentOf(line) >= indent.length + 2,
    );
    const rest = lines.slice(at + 1, next).map((line) => outdent(line, marker.length));
    items.push(h("li", blocks([lines[at].slice(marker.length)].concat(rest), depth + 1)));
    at = next;
  }
  return { node: first[2] ? h("ol", { start: Number(first[2]) }, items) : h("ul", items), next: at };
}

function table(lines, at) {
  if (!lines[at].includes("|") || !lines[at + 1]?.includes("-")) return;
  const [head, rules] = [cells(lines[at]), cells(lines[at + 1])];
  if (!head.length || head.length !== rules.length || !rules.every((cell) => /^:?-+:?$/.test(cell))) return;
  const aligns = rules.map((cell) => cell.endsWith(":") && (cell.startsWith(":") ? "center" : "right"));
  const row = (tag, texts) =>
    h(
      "tr",
      texts.map((text, column) => h(tag, { class: aligns[column] }, inline(text))),
    );
  const next = skip(lines, at + 2, (line) => line.includes("|"));
  const body = lines.slice(at + 2, next).map((line) => row("td", cells(line)));
  return {
    node: h("div.table", { tabindex: 0 }, h("table", h("thead", row("th", head)), h("tbody", body))),
    next,
  };
}

function cells(line) {
  const texts = line.trim().split(/(?<!\\)\|/);
  if (texts[0] === "") texts.shift();
  if (texts.at(-1) === "") texts.pop();
  return texts.map((text) => text.trim().replaceAll("\\|", "|"));
}
