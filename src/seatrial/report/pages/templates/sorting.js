"use strict";

// The best first, and then the worst first. A missing cell stays last either way.
for (const button of document.querySelectorAll(".board thead button")) {
  button.addEventListener("click", () => {
    const head = button.closest("th");
    const body = button.closest("table").tBodies[0];
    const sign = head.ariaSort === "ascending" ? -1 : 1;
    const key = (row) => sign * (row.cells[head.cellIndex].dataset.badness ?? sign * Number.MAX_VALUE);
    for (const each of head.parentElement.cells) each.ariaSort = null;
    head.ariaSort = sign > 0 ? "ascending" : "descending";
    body.append(...[...body.rows].sort((one, other) => key(one) - key(other)));
  });
}
