
const filter = document.getElementById("filter");
const problems = document.getElementById("problems");
const items = [...document.querySelectorAll("[data-words]")];

function apply() {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  const isNarrowed = words.length > 0 || problems.checked;
  for (const item of items) {
    const text = item.dataset.words.toLowerCase();
    item.hidden =
      (problems.checked && !("problem" in item.dataset)) || !words.every((w) => text.includes(w));
  }
  for (const group of document.querySelectorAll("[data-group], section")) {
    group.hidden = isNarrowed && !group.querySelector("[data-words]:not([hidden])");
    if ("open" in group) group.open = isNarrowed;
  }
  document.getElementById("nothing").hidden = !isNarrowed || items.some((item) => !item.hidden);
}

filter.addEventListener("input", apply);
problems.addEventListener("change", apply);
// A link must lead somewhere, even to what the filter has hidden.
document.addEventListener("click", (event) => {
  const target = document.getElementById(event.target.closest("a")?.hash.slice(1));
  if (!target?.closest("[hidden]")) return;
  filter.value = "";
  problems.checked = false;
  apply();
});
document.getElementById("controls").hidden = false;
