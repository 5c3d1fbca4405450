// The audit page's comforts: dragging on the histogram, completion, and closing its menus.

// A timeline opens at the call that was asked for, or else at its end.
const current = document.querySelector(".call[aria-current]");
if (current) current.scrollIntoView({ block: current.closest(".timeline") ? "center" : "nearest" });
else if (!new URLSearchParams(location.search).has("after")) document.querySelector("#matches:has(.timeline)")?.scrollTo(0, 1e9);

let drag = null; // the chart, and the index of the bar where the pointer went down

function slotAt(chart, x) {
  const box = chart.getBoundingClientRect();
  const last = chart.querySelectorAll(".slot").length - 1;
  return Math.max(0, Math.min(last, Math.floor((x - box.left) / box.width * (last + 1))));
}

// Marks the bars from where the drag began to the pointer, and returns them.
function mark(x) {
  const [first, last] = [drag.start, slotAt(drag.chart, x)].sort((a, b) => a - b);
  const slots = [...drag.chart.querySelectorAll(".slot")];
  slots.forEach((slot, i) => slot.classList.toggle("dragged", i >= first && i <= last));
  document.querySelector("#dragged").textContent = `${slots[first].dataset.starts} to ${slots[last].dataset.ends}`;
  return slots.slice(first, last + 1);
}

function endDrag() {
  document.querySelector("#dragged")?.replaceChildren();
  for (const slot of document.querySelectorAll(".slot.dragged")) slot.classList.remove("dragged");
  drag = null;
}

document.addEventListener("pointerdown", (event) => {
  const chart = event.target.closest("[data-any-time]");
  if (chart && event.button === 0) drag = { chart, start: slotAt(chart, event.clientX) };
});
document.addEventListener("dragstart", (event) => drag && event.preventDefault());
document.addEventListener("pointermove", (event) => drag && mark(event.clientX));
document.addEventListener("pointercancel", endDrag);
document.addEventListener("pointerup", (event) => {
  const slots = drag ? mark(event.clientX) : [];
  if (slots.length > 1) { // one bar is a link
    const address = new URL(drag.chart.dataset.anyTime, location);
    const terms = [address.searchParams.get("q"), slots[0].dataset.since, slots.at(-1).dataset.until];
    address.searchParams.set("q", terms.filter(Boolean).join(" "));
    location.assign(address);
  }
  endDrag();
});

const box = document.querySelector("#query");
const completions = document.querySelector("#completions");

// Safari gives a pressed button no focus, which would close the list before the click.
completions.addEventListener("mousedown", (event) => event.preventDefault());
completions.addEventListener("click", ({ target }) => {
  const text = target.closest("[data-completion]")?.dataset.completion;
  if (!text) return;
  box.value = text;
  box.focus();
  if (text.endsWith(":")) box.dispatchEvent(new Event("input", { bubbles: true }));
  else box.form.requestSubmit();
});

box.parentElement.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const stops = [box, ...completions.children];
  stops.at((stops.indexOf(document.activeElement) + step) % stops.length).focus();
});

document.addEventListener("keydown", ({ key }) => {
  if (key !== "Escape") return;
  if (completions.contains(document.activeElement)) box.focus();
  completions.replaceChildren();
  const open = document.querySelector(".drop[open] > summary");
  open?.click();
  open?.focus();
});

document.addEventListener("click", ({ target }) => {
  for (const menu of document.querySelectorAll(".drop[open]")) menu.open = menu.contains(target);
});
