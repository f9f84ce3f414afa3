// The one dialog. Live updates never redraw it, so what is confirmed is what was shown.

import { h } from "./dom.js";
import { refresh } from "./navigation.js";
import { notice } from "./parts.js";

const dialog = document.getElementById("dialog");
const DOUBLE_TAP_MS = 500;
let review = () => {};

// `send` gets the fields' values by name. `obsolete` gets the page's newest data, and answers why
// the question no longer stands, if it does not.
export function ask({ title, body, fields = [], submit, tone = "primary", send, obsolete, deliberate = false }) {
  const problem = h("div.problem", { role: "alert" });
  const confirm = h(`button.button.${tone}`, { type: "submit" }, submit);
  const heading = h("h2", { id: "dialog-title", tabindex: "-1" }, title);
  let [sending, over] = [false, false];

  async function onsubmit(event) {
    event.preventDefault();
    if (sending || over) return;
    sending = true;
    confirm.setAttribute("aria-busy", "true");
    try {
      await send(values(form));
      if (form.isConnected) dialog.close();
    } catch (error) {
      problem.replaceChildren(notice("bad", error.message));
    }
    sending = false;
    confirm.removeAttribute("aria-busy");
    refresh();
  }

  review = (data) => {
    const reason = !sending && !over && obsolete?.(data);
    if (!reason) return;
    confirm.disabled = over = true;
    problem.replaceChildren(notice("warn", reason));
  };

  const cancel = h("button.button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const form = h("form", { onsubmit }, h("div.content", heading, body, fields), h("footer", problem, h("div.buttons", cancel, confirm)));
  dialog.replaceChildren(form);
  dialog.showModal();
  // On a phone the button opens under the finger, where a double tap would confirm unread.
  confirm.disabled = deliberate;
  if (deliberate) setTimeout(() => (confirm.disabled = over), DOUBLE_TAP_MS);
  // A repeated Enter must not confirm, and a phone's keyboard must not hide the terms.
  (form.querySelector("[required]") ?? heading).focus();
}

export const reviewDialog = (data) => dialog.open && review(data);

function values(form) {
  const named = [...form.elements].filter((control) => control.name);
  return Object.fromEntries(named.map((c) => [c.name, c.type === "checkbox" ? c.checked : c.value.trim()]));
}
