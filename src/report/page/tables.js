// @ts-check
// A table that is wider than its box is shown as a card for each row, so that nothing scrolls sideways.
/* exported fitTables */
"use strict";

function fitTables() {
  const boxes = [...document.querySelectorAll(".table")];
  for (const box of boxes) box.classList.remove("stacked");
  for (const box of boxes.filter((box) => box.scrollWidth > box.clientWidth)) {
    const headings = [...box.querySelectorAll("thead th")].map((heading) => heading.textContent ?? "");
    for (const cell of box.querySelectorAll("td")) cell.dataset.heading = headings[cell.cellIndex];
    box.classList.add("stacked");
  }
}

fitTables();
window.addEventListener("resize", fitTables);
