for (const heading of document.querySelectorAll("table.sortable th")) {
  heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const body = heading.closest("table").tBodies[0];
    const cell = (row) => row.cells[heading.cellIndex].textContent;
    // An effect size sorts by the number after its measure's name.
    const number = (text) => parseFloat(text.replace(/^.* = /, "").replaceAll(",", ""));
    const compare = (a, b) => number(a) - number(b) || a.localeCompare(b, "en", { numeric: true });
    body.append(...[...body.rows].sort((a, b) => sign * compare(cell(a), cell(b))));
  });
}

for (const figure of document.querySelectorAll("figure[id]")) {
  const [image, button] = [figure.querySelector("img"), figure.querySelector("button")];
  const toggle = () => (button.textContent = figure.classList.toggle("large") ? "Shrink" : "Enlarge");
  for (const control of [image, button]) control.addEventListener("click", toggle);
  // The page may have been sent on without its folder.
  figure.querySelector("a.svg").href = image.src;
}

let folded = [];
addEventListener("beforeprint", () => {
  folded = [...folded, ...document.querySelectorAll("details:not([open])")];
  for (const details of folded) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of folded.splice(0)) details.open = false;
});
