// What sending a form gets from a script: progress, and a Back that is harmless.
// That a form acts once is the server's work, and holds without this.

import "./selection.js";
import { draftKey, isPost, navigation, postForms, unsent } from "./unsaved.js";

// The pressed button shows progress until the next page comes. It stays enabled, since the browser may have been stopped.
document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  const isDownload = form.getAttribute("action")?.startsWith("/audit/export");
  if (!isPost(form) || isDownload || submitter?.formMethod === "dialog") return;
  if (form.ariaBusy && event.timeStamp - form.dataset.sentAt < 1000) return event.preventDefault();
  form.ariaBusy = "true";
  form.dataset.sentAt = event.timeStamp;
  submitter?.classList.add("busy");
}, { capture: true });
addEventListener("pageshow", () => {
  for (const form of document.querySelectorAll("form[aria-busy]")) form.ariaBusy = null;
  for (const button of document.querySelectorAll(".busy")) button.classList.remove("busy");
});

// The answer to a form has no address. Back to it then leads to the page on which it began, not to an error.
function addressForBack() {
  const page = document.querySelector('[name="_page"]')?.value;
  const isAnswer = page && (unsent || new URL(page, location).pathname !== location.pathname);
  return isAnswer ? page : null;
}
document.addEventListener("click", ({ target }) => {
  if (unsent && target.closest("a[href]:not([href^='#'])")) history.replaceState(history.state, "", addressForBack());
});

// Back fills a form as it was sent. It gets its old key too, so that the server knows the repeat.
document.addEventListener("submit", ({ target: form }) => {
  if (!postForms().includes(form)) return;
  history.replaceState({ ...history.state, sent: [draftKey(form), form.elements._once.value] }, "", addressForBack());
});
addEventListener("pageshow", ({ persisted }) => {
  if (!history.state?.sent || !(persisted || navigation?.type === "back_forward")) return;
  const [key, once] = history.state.sent;
  for (const form of postForms().filter((form) => draftKey(form) === key)) {
    form.elements._once.value = once;
    form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "_returned" }));
  }
});
