// @ts-check
// Draws what the engine has answered: each limiter as what it is, and the requests over time.
/* global add, byId, drawPicture, inDigits */
/* exported drawLimiter, drawChart, fillTable */
"use strict";

/** @typedef {{limit: number, window_us: number, burst: number, times_us: number[], now_us: number}} Bench */
/**
 * @typedef {object} Lane
 * @property {string} name
 * @property {string} colour
 * @property {Verdict | null} verdict
 * @property {Picture} picture
 * @property {number} remaining
 * @property {number} room_in_us
 * @property {number} in_last_window
 * @property {number} in_this_window
 * @property {number[]} ages_us
 * @property {(number | null)[]} waits_us
 * @property {number} accepted
 * @property {number} rejected
 * @property {number} worst_window
 * @property {number} bound
 */

/** @param {number} micros */
function inSeconds(micros) {
  return `${(micros / 1e6).toLocaleString("en", { maximumFractionDigits: 6 })} s`;
}

/**
 * Puts a box on a track. Its place and size are shares of the track's.
 * @param {HTMLElement} track
 * @param {string} className
 * @param {number} left
 * @param {number} width
 */
function box(track, className, left, width, height = 1) {
  const [from, wide, high] = [left, width, height].map((share) => `${100 * share}%`);
  Object.assign(add(track, className).style, { left: from, width: wide, height: high });
}

/**
 * @param {HTMLElement} frame
 * @param {Lane} lane
 * @param {Bench} bench
 */
function drawLimiter(frame, lane, { limit, window_us, now_us }) {
  const { kind, parts } = lane.picture;
  const passed = (now_us % window_us) / window_us;
  frame.replaceChildren();
  if (kind === "log") {
    const track = add(frame, "track");
    for (const age of new Set(lane.ages_us)) box(track, "", 0.99 * (1 - age / window_us), 0);
    add(
      frame,
      "caption",
      `${lane.ages_us.length} in the log. Each slides left, and leaves after ${inSeconds(window_us)}.`,
    );
  } else if (kind === "windows") {
    const track = add(frame, "track tall");
    box(track, "faded", 0, 0.5, lane.in_last_window / limit);
    box(track, "", 0.5, 0.5, lane.in_this_window / limit);
    box(track, "frame", passed / 2, 0.5);
    const weight = Math.round(100 * (1 - passed));
    add(
      frame,
      "caption",
      `${weight}% of the last window's ${lane.in_last_window}, and this one's ${lane.in_this_window}.`,
    );
  } else if (kind === "counter") {
    drawPicture(frame, lane.picture);
    box(add(frame, "track thin"), "passed", 0, passed);
    add(frame, "caption", `${parts[0]} counted. The window ends in ${inSeconds(window_us - (now_us % window_us))}.`);
  } else {
    drawPicture(frame, lane.picture);
    const pace = inSeconds(Math.round(window_us / limit));
    add(
      frame,
      "caption",
      kind === "tokens"
        ? `Tokens: ${parts[0]}. One more comes every ${pace}.`
        : `In the queue: ${parts[0]}. One leaves every ${pace}.`,
    );
  }
}

/**
 * @param {string} id
 * @param {(string | number)[][]} rows
 */
function fillTable(id, rows) {
  const body = /** @type {HTMLTableSectionElement} */ (byId(id));
  body.replaceChildren();
  for (const cells of rows) {
    const row = body.insertRow();
    cells.forEach((value, column) => {
      const cell = row.insertCell();
      cell.textContent = typeof value === "number" ? inDigits(value) : value;
      cell.className = column > 0 ? "figure" : "key";
    });
  }
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.textContent = text;
  return byId("chart").appendChild(made);
}

/**
 * @param {Lane[]} lanes
 * @param {Bench} bench
 * @param {number} end the last instant shown
 */
function drawChart(lanes, { times_us, window_us, now_us }, end) {
  const { width, height } = byId("chart").getBoundingClientRect();
  // The room on the right holds the count of the last mark.
  const [left, right, pixelsForAMark] = [14, 44, 12];
  const rowHeight = (height - 18) / lanes.length;
  const x = (/** @type {number} */ time) => left + ((width - left - right) * time) / end;
  const tick = window_us * Math.ceil(end / window_us / Math.min(6, Math.floor(width / 70)));
  const hasEdges = x(window_us) - left >= 4;
  byId("about-edges").textContent = hasEdges ? "Dashes are windows' edges" : "The windows' edges are too close to draw";
  byId("chart").replaceChildren();
  for (let time = 0; time <= end; time += tick)
    shape("text", { class: "tick", x: x(time), y: height - 4 }, inSeconds(time));
  lanes.forEach((lane, row) => {
    const top = row * rowHeight;
    shape("text", { x: 0, y: top + 13 }, lane.name);
    shape("line", { x1: 0, x2: width, y1: top + rowHeight, y2: top + rowHeight });
    const showsEdges = hasEdges && ["counter", "windows"].includes(lane.picture.kind);
    for (let time = window_us; time <= end && showsEdges; time += window_us) {
      shape("line", { class: "edge", x1: x(time), x2: x(time), y1: top, y2: top + rowHeight });
    }
    /** @type {Record<string, Map<number, number>>} */
    const marks = { "●": new Map(), "×": new Map() };
    const mark = (/** @type {string} */ sign, /** @type {number} */ time) => {
      const place = Math.floor(x(time) / pixelsForAMark);
      marks[sign].set(place, (marks[sign].get(place) ?? 0) + 1);
    };
    lane.waits_us.forEach((wait, index) => {
      mark(wait === null ? "×" : "●", times_us[index] + (wait ?? 0));
    });
    for (const [sign, places] of Object.entries(marks)) {
      const y = top + (sign === "●" ? 0.48 : 0.8) * rowHeight;
      const sorted = [...places].sort((one, other) => one[0] - other[0]);
      let run = { places: 0, requests: 0 };
      sorted.forEach(([place, count], index) => {
        const at = (place + 0.5) * pixelsForAMark;
        shape("text", { class: "mark", fill: sign === "●" ? lane.colour : "currentColor", x: at, y }, sign);
        run = { places: run.places + 1, requests: run.requests + count };
        // A run of marks ends only where its count has room, so no mark covers a digit.
        const gap = (sorted[index + 1]?.[0] ?? Infinity) - place - 1;
        if (gap * pixelsForAMark < 8 * String(run.requests).length + 2) return;
        if (run.requests > run.places) shape("text", { class: "count", x: at + 7, y: y + 4 }, String(run.requests));
        run = { places: 0, requests: 0 };
      });
    }
  });
  shape("line", { class: "now", x1: x(now_us), x2: x(now_us), y1: 0, y2: height - 18 });
}
