// The inbox's keys and ticks. Every decision can be made without them.

const control = (key) => document.querySelector(`.card [aria-keyshortcuts="${key}"]`);
const ticks = () => [...document.querySelectorAll('.alike [name="card"]')];

function countTicks() {
  const ticked = ticks().filter((tick) => tick.checked).length;
  for (const count of document.querySelectorAll("[data-ticked]")) {
    count.textContent = `${ticked} ticked`;
    count.closest("button").disabled = ticked === 0;
  }
}
document.addEventListener("change", countTicks);
addEventListener("pageshow", countTicks);
countTicks();

// Without a script this is a link, which loads the group again. A second press clears the ticks.
document.querySelector("#tick-alike")?.addEventListener("click", (event) => {
  event.preventDefault();
  const alike = ticks().filter((tick) => "alike" in tick.dataset);
  const ticking = alike.some((tick) => !tick.checked);
  for (const tick of alike) tick.checked = ticking;
  countTicks();
});

// The next card opens where this one was, so the second half of a double click must not decide it.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest(".decide button")) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }
}, { capture: true });

// Deciding takes two keys, for the same reason. Enter rejects only from a reason that "r" led to.
let isRejecting = false;
document.addEventListener("focusout", () => { isRejecting = false; });

function askForReason() {
  document.querySelector('.decide [name="reason"]')?.focus();
  isRejecting = true;
}

function reject() {
  const isNoneTicked = !ticks().some((tick) => tick.checked);
  if (document.querySelector("#decide-group") && isNoneTicked) document.querySelector('[value="reject all"]').focus();
  else control("r")?.click();
}

function moveAmongTicks(by) {
  const all = ticks();
  all[all.indexOf(document.activeElement) + by]?.focus();
}

const commands = {
  j: () => control("j")?.click(),
  k: () => control("k")?.click(),
  t: () => control("t")?.click(),
  a: () => control("a")?.focus(),
  r: askForReason,
};

function commandFor({ key, target, shiftKey, repeat }) {
  if (target.matches("textarea")) {
    if (key === "Escape") return () => target.blur();
    return key === "Enter" && isRejecting && !shiftKey && !repeat ? reject : null;
  }
  if (ticks().includes(target) && (key === "ArrowDown" || key === "ArrowUp")) return () => moveAmongTicks(key === "ArrowDown" ? 1 : -1);
  if (key === "Enter" && target.matches('[type="checkbox"]')) return () => target.click();
  const isTyping = target.matches('select, input:not([type="checkbox"])');
  return isTyping || repeat ? null : commands[key];
}

document.addEventListener("keydown", (event) => {
  const command = event.ctrlKey || event.metaKey || event.altKey || event.isComposing ? null : commandFor(event);
  if (!command) return;
  event.preventDefault();
  command();
});

const hints = [...document.querySelectorAll("[data-keys]")];
for (const hint of hints) hint.hidden = !hint.dataset.keys.split(" ").some(control);
document.querySelector(".keys").hidden = hints.every((hint) => hint.hidden);

const openRow = document.querySelector(".item[aria-current]");
if (document.querySelector(".card")?.checkVisibility?.()) openRow?.scrollIntoView({ block: "nearest" });
