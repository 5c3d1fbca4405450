// What every form gets from a script: progress, "select all", and no edit lost unasked.
// That a form acts once is the server's work, and holds without this.

const isPost = (form) => form?.getAttribute("method") === "post";
const postForms = () => [...document.querySelectorAll(".app form")].filter(isPost);

// The pressed button turns until the next page comes. It stays enabled, since the browser may have been stopped.
document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  const isDownload = form.getAttribute("action")?.startsWith("/audit/export");
  if (!isPost(form) || isDownload) return;
  if (form.ariaBusy && event.timeStamp - form.dataset.sentAt < 1000) return event.preventDefault();
  form.ariaBusy = "true";
  form.dataset.sentAt = event.timeStamp;
  submitter?.classList.add("busy");
});
addEventListener("pageshow", () => {
  for (const form of document.querySelectorAll("form[aria-busy]")) form.ariaBusy = null;
  for (const button of document.querySelectorAll(".busy")) button.classList.remove("busy");
});

// "Select all" ticks the rows. Unticking one leaves the others that are in sight, and the label counts them.
function showSelection(all, rows) {
  const ticked = rows.filter((row) => row.checked).length;
  all.indeterminate = !all.checked && ticked > 0;
  const label = all.closest("label");
  if (all.indeterminate) label?.setAttribute("data-selected", `· ${ticked} selected`);
  else label?.removeAttribute("data-selected");
}
for (const all of document.querySelectorAll("[data-all]")) {
  const rows = [...all.form.elements].filter((row) => row.name === all.dataset.all && row !== all && !row.disabled);
  if (all.checked) for (const row of rows) row.checked = true;
  showSelection(all, rows);
  all.addEventListener("change", () => {
    for (const row of rows) row.checked = all.checked;
    showSelection(all, rows);
  });
  for (const row of rows) {
    row.addEventListener("change", () => {
      all.checked &&= row.checked;
      showSelection(all, rows);
    });
  }
}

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
function draftKey(form) {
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
postForms().forEach(restoreDraft);

const isUnsaved = (form) => form.matches("[data-unsaved]") || editsOf(form).length > 0;

// A live page loads again when its session has ended. Under edits it stays: the server keeps a form that is then sent.
document.addEventListener("htmx:before:response", (event) => {
  if (event.detail.ctx.response.headers.get("HX-Refresh") && postForms().some(isUnsaved)) event.preventDefault();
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
