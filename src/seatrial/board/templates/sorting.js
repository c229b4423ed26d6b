"use strict";

const boards = [...document.querySelectorAll(".board")];

// The best first, or with a sign of -1 the worst. A missing cell stays last either way.
function sort(board, column, sign) {
  const heads = [...board.tHead.rows[0].cells];
  const key = (row) => sign * (row.cells[column].dataset.badness ?? sign * Number.MAX_VALUE);
  for (const head of heads) head.ariaSort = null;
  heads[column].ariaSort = sign > 0 ? "ascending" : "descending";
  board.tBodies[0].append(...[...board.tBodies[0].rows].sort((one, other) => key(one) - key(other)));
}

// Each board's order is in the address, so that it is still there after Back.
const orders = new URLSearchParams(location.hash.startsWith("#sort?") ? location.hash.slice(6) : "");
boards.forEach((board, place) => {
  const order = Number(orders.get(place));
  if (board.tHead.rows[0].cells[Math.abs(order)] && order) sort(board, Math.abs(order), Math.sign(order));
  for (const button of board.querySelectorAll("thead button")) {
    button.addEventListener("click", () => {
      const head = button.closest("th");
      const sign = head.ariaSort === "ascending" ? -1 : 1;
      sort(board, head.cellIndex, sign);
      orders.set(place, sign * head.cellIndex);
      history.replaceState(null, "", `#sort?${orders}`);
    });
  }
});
