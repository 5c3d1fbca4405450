// No edit is lost unasked: it is kept for when its form is next shown, or the browser asks before leaving.

export const isPost = (form) => form?.getAttribute("method") === "post";
export const postForms = () => [...document.querySelectorAll(".app form")].filter(isPost);
export const [navigation] = performance.getEntriesByType("navigation");

// unsent is set on a page that answers a form with a fault, a question or a review.
export const unsent = document.querySelector(".app")?.dataset.unsent;

const isTick = (control) => control.type === "checkbox" || control.type === "radio";
const valueOf = (control) => (isTick(control) ? control.checked : control.value);

function servedValueOf(control) {
  if (isTick(control)) return control.defaultChecked;
  if (!control.options) return control.defaultValue;
  return ([...control.options].find((option) => option.defaultSelected) ?? control.options[0])?.value ?? "";
}

// Only what the reader has touched counts, and a choice of rows is no edit.
const touched = new WeakSet();
for (const type of ["input", "change"]) document.addEventListener(type, ({ target }) => touched.add(target));

function editsOf(form) {
  const isEdit = (control) => control.name && !control.matches('[type="hidden"], [name="pick"], [data-no-edit]');
  return [...form.elements].filter((control) => touched.has(control) && isEdit(control) && valueOf(control) !== servedValueOf(control));
}

// A connection's address, the one form that takes a file, has secrets in plain fields.
const holdsSecrets = (form) => form.enctype === "multipart/form-data" || editsOf(form).some((control) => control.type === "password");

// Edits that another button would lose wait in this tab, until their form is shown again.
export function draftKey(form) {
  const action = form.getAttribute("action");
  const place = postForms().filter((other) => other.getAttribute("action") === action).indexOf(form);
  return JSON.stringify(["draft", document.querySelector(".app").dataset.user, form.elements._workspace?.value, action, place]);
}
const nameOf = (control) => (isTick(control) ? `${control.name}=${control.value}` : control.name);

function keepDraft(form) {
  const edits = editsOf(form).map((control) => [nameOf(control), { typed: valueOf(control), served: servedValueOf(control) }]);
  const stamps = ["_seen", "version"].map((name) => [name, form.elements[name]?.value]);
  sessionStorage.setItem(draftKey(form), JSON.stringify({ edits, stamps }));
}

function restoreDraft(form) {
  const draft = JSON.parse(sessionStorage.getItem(draftKey(form)));
  if (!draft) return;
  sessionStorage.removeItem(draftKey(form));
  const edits = new Map(draft.edits);
  const controls = [...form.elements].filter((control) => edits.has(nameOf(control)));
  // If someone has changed the same field meanwhile, the old stamps make saving a conflict.
  if (controls.some((control) => servedValueOf(control) !== edits.get(nameOf(control)).served)) {
    for (const [name, stamp] of draft.stamps) if (stamp) form.elements[name].value = stamp;
  }
  for (const control of controls) {
    control[isTick(control) ? "checked" : "value"] = edits.get(nameOf(control)).typed;
    control.dispatchEvent(new Event("change", { bubbles: true }));
  }
  if (controls.length > 0) showDraftNotice();
}

function showDraftNotice() {
  if (document.querySelector("#draft-notice")) return;
  const banner = Object.assign(document.createElement("div"), { id: "draft-notice", className: "banner" });
  const text = "What you had typed here is back. It is not sent yet.";
  banner.append(Object.assign(document.createElement("div"), { className: "notice", role: "status", textContent: text }));
  document.querySelector("main h1").closest("header").after(banner);
}

// A draft of the form that was sent is needed only if that was too large for the server to keep.
document.addEventListener("submit", ({ target: form }) => {
  if (!postForms().includes(form) || holdsSecrets(form)) return;
  keepDraft(form);
  sessionStorage.setItem("sent", draftKey(form));
});
if (navigation?.responseStatus === 413) {
  sessionStorage.setItem("unread", "yes");
} else {
  // A reload of the refusal sends the form again.
  const wasRead = !sessionStorage.getItem("unread") || navigation?.type === "reload";
  if (wasRead) sessionStorage.removeItem(sessionStorage.getItem("sent"));
  for (const key of ["sent", "unread"]) sessionStorage.removeItem(key);
}
postForms().forEach(restoreDraft);

// The entries of a form that was refused, or is being reviewed, are stored nowhere else.
const pathOf = (action) => decodeURI(new URL(action, location).pathname);
const isEntry = (control) => control.name === "_reviewed" || control.matches("textarea, select, input:not([type=hidden])");
for (const form of unsent ? postForms() : []) {
  const isAnswered = pathOf(form.getAttribute("action")) === unsent;
  if (isAnswered && [...form.elements].some(isEntry)) form.dataset.unsaved = "";
}

const isUnsaved = (form) => form.matches("[data-unsaved]") || editsOf(form).length > 0;

// A live page loads again when its session has ended. Under edits it stays: the server keeps a form that is then sent.
document.addEventListener("htmx:before:response", (event) => {
  if (event.detail.ctx.response.headers.get("HX-Refresh") && postForms().some(isUnsaved)) event.preventDefault();
});

// Back can show a page just as it was left, with entries that have been sent.
addEventListener("pageshow", () => {
  for (const form of document.querySelectorAll("form[aria-busy]")) {
    delete form.dataset.unsaved;
    for (const control of form.elements) touched.delete(control);
  }
});

let leavingBy = null;
document.addEventListener("submit", (event) => {
  if (!event.defaultPrevented) leavingBy = event.target;
});
document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-discards]")) leavingBy = target.closest("[data-discards]");
});

// Another button usually leads back here, so edits are kept. Any other way out asks first.
addEventListener("beforeunload", (event) => {
  if (leavingBy?.matches("[data-discards]")) return;
  const isSigningOut = leavingBy?.getAttribute("action") === "/logout";
  if (isSigningOut) sessionStorage.clear();
  for (const form of postForms().filter((form) => form !== leavingBy && isUnsaved(form))) {
    const canKeep = isPost(leavingBy) && !isSigningOut && !form.matches("[data-unsaved]") && !holdsSecrets(form);
    if (canKeep) keepDraft(form);
    else event.preventDefault();
  }
  leavingBy = null;
});
