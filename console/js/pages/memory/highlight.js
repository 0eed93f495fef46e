// Marks what a search found. The server doesn't say which words matched, so this follows its rules roughly.

import { h } from "../../lib/dom.js";

const MOST_TERMS = 64;
const UNSPACED = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{Extended_Pictographic}]`;
const LETTER = String.raw`(?:(?!${UNSPACED})[\p{L}\p{N}\p{M}])`;
const TERM = new RegExp(`(${UNSPACED}+)|${LETTER}+`, "gu");

/** Matches the query's words with any regular English ending, and Chinese by pairs of characters. */
export function patternFor(query) {
  const terms = [...query.matchAll(TERM)].flatMap(([word, unspaced]) => {
    if (unspaced) {
      const characters = [...word];
      return [word, ...characters.slice(1).map((second, index) => characters[index] + second)];
    }
    const stem = word.replace(/(?<=.{3})(?:ing|ed|es|s|e)$/i, "");
    return `(?<!${LETTER})${stem}(?:ing|ed|es|s|e)?(?!${LETTER})`;
  });
  // Terms hold no punctuation, so nothing in them needs escaping.
  return terms.length ? new RegExp(terms.slice(0, MOST_TERMS).join("|"), "giu") : null;
}

/** Wraps each match within `element` in a `mark`. */
export function highlight(element, pattern) {
  if (!pattern) return element;
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(walker.currentNode);
  for (const text of texts) {
    const parts = [];
    let end = 0;
    for (const { 0: found, index } of text.data.matchAll(pattern)) {
      parts.push(text.data.slice(end, index), h("mark", found));
      end = index + found.length;
    }
    if (end) text.replaceWith(h("span", parts, text.data.slice(end)));
  }
  return element;
}

/** The text from shortly before the first match. */
export function excerpt(text, pattern) {
  const found = pattern ? text.search(pattern) : 0;
  let start = Math.max(found - 24, 0);
  if (start) start += text.slice(start, found).indexOf(" ") + 1;
  return (start ? "…" : "") + text.slice(start, start + 240).replace(/^[\udc00-\udfff]/, "");
}
