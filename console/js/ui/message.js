import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";

/** A stored message with its role and tool calls. `render` draws its text, which by default stays as it is. */
export function message(
  { role, content, tool_calls: calls = [], is_error: failed },
  render = (text) => h("p.plain", text),
) {
  return h(
    "div.message",
    { class: role },
    h("div.role", { class: failed && "bad" }, t(failed ? "role.toolFailed" : `role.${role}`)),
    h(
      "div.said",
      content && render(content),
      calls.map((call) =>
        h("p.call", h("strong", call.name), " ", call.fault ?? JSON.stringify(call.arguments)),
      ),
    ),
  );
}
