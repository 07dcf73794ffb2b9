// @ts-check
// Draws a limiter's state and its verdict, as ratesim worked them out. It decides nothing itself.
/* exported byId, addLane, drawPicture, showVerdict, inDigits */
"use strict";

/** @typedef {{kind: string, parts: number[], capacity: number}} Picture */
/** @typedef {{accepted: boolean, state: string, arithmetic: string, reply: string}} Verdict */
/** @typedef {ReturnType<typeof addLane>} LaneView */

/** With more room than this, single tokens or places could not be told apart. */
const MOST_CELLS = 24;

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {number} number */
function inDigits(number) {
  return number.toLocaleString("en");
}

/**
 * @param {HTMLElement} parent
 * @param {string} className
 */
function add(parent, className, text = "") {
  const child = document.createElement("div");
  child.className = className;
  child.textContent = text;
  return parent.appendChild(child);
}

/** @param {{name: string, colour: string}} lane */
function addLane({ name, colour }) {
  const card = add(byId("lanes"), "lane");
  card.style.setProperty("--colour", colour);
  const head = add(card, "head");
  add(head, "name", name);
  const verdict = add(head, "verdict");
  const [counts, picture, state, arithmetic, reply] = ["counts", "picture", "state", "arithmetic", "reply"].map(
    (part) => add(card, part),
  );
  return { card, verdict, counts, picture, state, arithmetic, reply };
}

/**
 * Draws tokens and places one by one where there are few, and anything else as parts of a bar.
 * @param {HTMLElement} frame
 * @param {Picture} picture
 */
function drawPicture(frame, { kind, parts, capacity }) {
  if (capacity <= MOST_CELLS && ["tokens", "queue", "counter"].includes(kind)) {
    const cells = add(frame, `cells ${kind}`);
    for (let index = 0; index < capacity; index++) {
      add(cells, "cell").style.setProperty("--full", `${100 * Math.max(0, Math.min(1, parts[0] - index))}%`);
    }
    return;
  }
  const gauge = add(frame, `gauge ${kind}`);
  for (const part of parts) {
    const drawn = add(gauge, "part");
    drawn.style.width = `${(100 * part) / capacity}%`;
    drawn.hidden = part === 0;
  }
}

/**
 * @param {LaneView} view
 * @param {Verdict | null} verdict
 */
function showVerdict(view, verdict) {
  view.verdict.textContent = !verdict ? "" : verdict.accepted ? "✓ accepted" : "✗ refused";
  view.verdict.classList.toggle("refused", verdict?.accepted === false);
  view.state.textContent = verdict?.state ?? "";
  view.arithmetic.textContent = verdict?.arithmetic ?? "";
  view.reply.textContent = verdict?.reply ?? "";
}
