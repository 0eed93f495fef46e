import { t } from "../lib/i18n.js";
import { labelled, verbatim } from "./widgets.js";

/** What a tool was given, and what it gave if it has ended. */
export function toolDetails(call, result) {
  return [
    labelled(t("tool.arguments"), verbatim(call.fault ?? JSON.stringify(call.arguments, null, 2))),
    result && labelled(t(result.is_error ? "tool.error" : "tool.result"), verbatim(result.content)),
  ];
}
