import { h, patch } from "../../lib/dom.js";
import { t } from "../../lib/i18n.js";
import { icon } from "../../ui/icons.js";

/** The box that messages are typed in. `draw` brings its button up to date. */
export function composer(conversation) {
  const field = h("textarea", {
    rows: 1,
    "aria-label": t("talk.message"),
    placeholder: t("talk.placeholder"),
    oninput: typed,
    onkeydown,
  });
  const button = h("button.button.primary.square", { type: "button", onclick: press });
  const element = h("div.composer", h("div.composer-box", field, button), h("p.hint", t("talk.keys")));
  const canSend = () => !conversation.busy && !conversation.loading && field.value.trim() !== "";
  field.value = conversation.draft;

  function typed() {
    conversation.draft = field.value;
    field.style.height = "auto";
    field.style.height = `${field.scrollHeight}px`;
    draw();
  }

  function onkeydown(event) {
    // Safari ends the composition before this event, and leaves only the key code to tell by.
    if (event.isComposing || event.keyCode === 229) return;
    if (event.key === "Escape") conversation.stop();
    if (event.key !== "Enter" || event.shiftKey) return;
    event.preventDefault();
    send();
  }

  function press() {
    if (conversation.busy) conversation.stop();
    else send();
    field.focus();
  }

  function send() {
    if (!canSend()) return;
    conversation.send(field.value.trim());
    field.value = "";
    typed();
  }

  function draw() {
    const action = conversation.busy ? "stop" : "send";
    button.title = t(`talk.${action}`);
    button.setAttribute("aria-label", button.title);
    button.setAttribute("aria-disabled", !conversation.busy && !canSend());
    patch(button, icon(action));
  }

  function focus() {
    typed();
    // On a phone it would raise the keyboard over what there is to read.
    if (matchMedia("(hover: hover)").matches) field.focus();
  }

  return { element, draw, focus };
}
