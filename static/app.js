// Small comforts. Every page and form works without them.

const formats = {
  short: { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" },
  full: { year: "numeric", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23", timeZoneName: "short" },
};

// The server writes UTC; the reader gets their own zone.
function localiseTimes() {
  for (const time of document.querySelectorAll("time[data-format]")) {
    time.title = time.dateTime;
    time.textContent = new Date(time.dateTime).toLocaleString("en-GB", formats[time.dataset.format]);
  }
  for (const time of document.querySelectorAll("time[data-left]")) {
    const minutes = Math.max(0, Math.ceil((new Date(time.dateTime) - Date.now()) / 60000));
    time.textContent = minutes > 120 ? `${Math.floor(minutes / 60)} h left` : `${minutes} min left`;
  }
}
setInterval(localiseTimes, 20000);
localiseTimes();
document.addEventListener("htmx:after:swap", localiseTimes);

// The trail's pages are made in the reader's zone. One that was made in another is asked for again, once.
const zoneCookie = `zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}`;
const knowsZone = () => document.cookie.split("; ").includes(zoneCookie);
if (document.querySelector(".app") && !knowsZone()) {
  document.cookie = `${zoneCookie}; path=/; max-age=31536000; samesite=lax`;
  const shown = document.querySelector("[data-shown-zone]")?.dataset.shownZone;
  if (shown && `zone=${shown}` !== zoneCookie && knowsZone()) location.reload();
}

// Times are typed in the reader's zone too. A value that the server wrote in UTC is converted.
for (const label of document.querySelectorAll("[data-zone]")) {
  const [input, zone] = label.parentElement.querySelectorAll("input");
  if (zone.value) continue;
  if (input.value) {
    const moment = new Date(input.value + "Z");
    input.defaultValue = new Date(moment - moment.getTimezoneOffset() * 60000).toISOString().slice(0, 16);
  }
  label.textContent = zone.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
}

// The clipboard exists only on HTTPS and localhost.
for (const button of navigator.clipboard ? document.querySelectorAll(".snippet > button") : []) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(button.parentElement.querySelector("pre").textContent);
    const label = button.querySelector("span");
    label.textContent = "Copied";
    setTimeout(() => { label.textContent = "Copy"; }, 1500);
  });
}

// A filter hides those of the choices after it that lack its text.
function showFilters() {
  for (const filter of document.querySelectorAll("[data-filter]")) filter.hidden = false;
}
showFilters();
document.addEventListener("htmx:after:swap", showFilters);
document.addEventListener("input", ({ target }) => {
  for (const choice of target.matches("[data-filter]") ? target.nextElementSibling.children : []) {
    choice.hidden = !choice.textContent.toLowerCase().includes(target.value.toLowerCase());
  }
});

// Enter sends a message; with Shift it starts a line.
document.addEventListener("keydown", (event) => {
  if (event.target.id !== "message" || event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.querySelector(".primary")?.click();
});
if (matchMedia("(pointer: fine)").matches) document.querySelector("#message")?.focus({ preventScroll: true });

// What the reader has opened or closed stays so while a chat or the trail goes on.
window.htmx?.registerExtension("keep-open", {
  htmx_before_morph_attr: (element, { attrName }) => !(attrName === "open" && element.matches("#chat details, #results details")),
});

// The matrix's controls are not all inside its form, so their changes are gathered into one event.
document.addEventListener("change", ({ target }) => {
  if (target.form?.id === "matrix" && !target.matches("[data-no-edit]")) document.body.dispatchEvent(new Event("edit"));
});

document.querySelector('[aria-invalid="true"]')?.focus();
