// "Select all" takes in every page of the list. A row that is then unticked is sent as left out.
function showSelection(all, rows) {
  const unticked = rows.filter((row) => !row.checked);
  all.checked &&= unticked.length < rows.length;
  for (const old of all.form.querySelectorAll('[name="_left_out"]')) old.remove();
  for (const { value } of all.checked ? unticked : []) {
    all.form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "_left_out", value }));
  }
  const selected = (all.checked ? all.dataset.all : rows.length) - unticked.length;
  all.indeterminate = selected > 0 && selected < all.dataset.all;
  if (all.indeterminate) all.closest("label").dataset.selected = `· ${selected} selected`;
  else delete all.closest("label").dataset.selected;
}
for (const all of document.querySelectorAll("[data-all]")) {
  const rows = [...all.form.elements].filter((row) => row.name === all.name && row !== all && !row.disabled);
  const follow = () => {
    for (const row of rows) row.checked = all.checked;
  };
  if (!rows.some((row) => row.checked)) follow();
  all.addEventListener("change", follow);
  for (const box of [all, ...rows]) box.addEventListener("change", () => showSelection(all, rows));
  showSelection(all, rows);
}
