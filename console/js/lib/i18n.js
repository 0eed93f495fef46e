import en from "../locales/en.js";
import zh from "../locales/zh.js";
import { lasting } from "./storage.js";

const TEXTS = { en, zh };

let current = [lasting.get("language"), ...navigator.languages.map((tag) => tag.split("-")[0]), "en"].find(
  (code) => Object.hasOwn(TEXTS, code),
);

export const language = () => current;

export function setLanguage(code) {
  current = code;
  lasting.set("language", code);
}

/** The text for `key`, with each `{name}` filled in. A pair of texts is for `count` 1, and for the rest. */
export function t(key, values = {}) {
  const text = TEXTS[current][key] ?? key;
  const form = Array.isArray(text) ? text[values.count === 1 ? 0 : 1] : text;
  return form.replace(/\{(\w+)\}/g, (_, name) => values[name].toLocaleString("en"));
}
