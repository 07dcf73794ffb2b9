// @ts-check
// The workbench: a virtual clock and one client's requests. The engine decides every one of them.
/* global addLane, ask, byId, drawChart, drawLimiter, fillTable, fitTables, input, inSeconds, keepInAddress */
/* global latestOnly, showVerdict */
/* exported startBench */
"use strict";

/** A step of the clock is this part of the window, or less if a request comes first. */
const STEPS_IN_A_WINDOW = 20;
const TICK_MS = 100;

/** @type {Bench} */
let bench;
/** @type {(LaneView & {wait: HTMLButtonElement})[]} */
let laneViews = [];
/** @type {number | undefined} */
let ticking;
/** The most that the learner has got through each algorithm by hand, under this policy. */
let bestByHand = [0, 0, 0, 0, 0];
let isByHand = true;
/** The burst follows the limit until it is set apart from it. */
let burstFollows = true;
/** The Traffic menu is complete only after the first answer, so its choice waits here. @type {string | null} */
let trafficToShow = null;
/** The last change lost some of the learner's requests, so Undo and Back must return to before it. */
let isAStep = false;

/** @param {Lane[]} lanes */
function buildLanes(lanes) {
  laneViews = lanes.map((lane) => {
    const view = addLane(lane);
    const wait = view.card.appendChild(document.createElement("button"));
    byId("attacks").append(new window.Option(lane.name, lane.name));
    return { ...view, wait };
  });
}

/**
 * @param {Lane[]} lanes
 * @param {boolean} counts whether these requests were all sent by hand
 */
function showScores(lanes, counts) {
  if (counts) bestByHand = lanes.map((lane, index) => Math.max(bestByHand[index], lane.worst_window));
  const score = (/** @type {number} */ index) => Math.floor((100 * bestByHand[index]) / lanes[index].bound);
  const row = (/** @type {Lane} */ lane, /** @type {number} */ index) => {
    const best = score(index) === 100 ? "✓ 100%" : `${score(index)}%`;
    return [lane.name, lane.accepted, lane.rejected, lane.worst_window, lane.bound, best];
  };
  fillTable("figures", lanes.map(row));
  const won = [...lanes.keys()].filter((index) => score(index) === 100).length;
  byId("challenge").textContent =
    "The challenge: by hand, get the proved most through each algorithm within one window. " +
    `You have done it for ${won} of ${lanes.length}.`;
}

/** The gaps between requests make a shorter address than their times. */
function keepBench() {
  if (byId("bench").hidden || ticking !== undefined) return;
  const { limit, window_us, burst, now_us, times_us } = bench;
  const gaps = times_us.map((time, index) => (time - (times_us[index - 1] ?? 0)).toString(36)).join("_");
  const [traffic, best] = [input("traffic").value, bestByHand.join("_")];
  keepInAddress({ view: "bench", limit, window_us, burst, now_us, traffic, hand: Number(isByHand), best, gaps }, isAStep);
  isAStep = false;
  input("undo").disabled = !window.history.state?.canUndo;
}

/** @param {URLSearchParams} state */
function restoreBench(state) {
  const number = (/** @type {string} */ name) => Number(state.get(name));
  const list = (/** @type {string} */ name) => (state.get(name) ?? "").split("_").filter(Boolean);
  let time = 0;
  const times_us = list("gaps").map((gap) => (time += parseInt(gap, 36)));
  bench = { limit: number("limit"), window_us: number("window_us"), burst: number("burst"), now_us: number("now_us"), times_us };
  bestByHand = bestByHand.map((_, index) => Number(list("best")[index]) || 0);
  isByHand = state.get("hand") === "1";
  trafficToShow = state.get("traffic") ?? "";
}

const refresh = latestOnly(async () => {
  const [asked, wasByHand] = [window.structuredClone(bench), isByHand];
  /** @type {Lane[]} */
  const lanes = await ask("bench", asked);
  if (laneViews.length === 0) buildLanes(lanes);
  input("traffic").value = trafficToShow ?? input("traffic").value;
  trafficToShow = null;
  lanes.forEach((lane, index) => {
    const view = laneViews[index];
    showVerdict(view, lane.verdict);
    drawLimiter(view.picture, lane, asked);
    view.counts.textContent = `Room for ${lane.remaining} now`;
    view.wait.textContent = lane.room_in_us > 0 ? `Wait ${inSeconds(lane.room_in_us)} for room` : "It has room";
    view.wait.setAttribute("aria-disabled", String(lane.room_in_us === 0));
    view.wait.onclick = () => stopAt(asked.now_us + lane.room_in_us);
  });
  const isSamePolicy =
    asked.limit === bench.limit && asked.burst === bench.burst && asked.window_us === bench.window_us;
  showScores(lanes, wasByHand && isSamePolicy);

  const lastServed = lanes.flatMap((lane) => lane.waits_us.map((wait, index) => asked.times_us[index] + (wait ?? 0)));
  const last = Math.max(asked.now_us, asked.times_us.at(-1) ?? 0, ...lastServed);
  const end = Math.max(2, Math.floor(last / asked.window_us) + 1) * asked.window_us;
  drawChart(lanes, asked, end);
  // The slider stops short of the end, or dragging it there would keep making the chart longer.
  input("clock").max = String(end - 1);
  input("clock").valueAsNumber = bench.now_us;
  input("clock").setAttribute("aria-valuetext", inSeconds(asked.now_us));
  byId("time").textContent = inSeconds(asked.now_us);
  const sent = lanes[0].waits_us.length;
  const verdicts = lanes.map((lane) => `${lane.name} ${lane.verdict?.accepted ? "accepted" : "refused"}`);
  const said = sent > 0 ? `Request ${sent}: ${verdicts.join(", ")}` : "";
  // A screen reader would say the same words again at each tick of the clock.
  if (byId("said").textContent !== said) byId("said").textContent = said;
  fitTables();
  keepBench();
}, pauseClock);

function pauseClock() {
  window.clearInterval(ticking);
  ticking = undefined;
  byId("run").textContent = "Run (P)";
}

/** @param {number} time */
function stopAt(time) {
  pauseClock();
  bench.now_us = Math.max(0, Math.round(time));
  refresh();
}

/** A window takes its real time, but at least 2 s and at most 20 s. */
function runOrPause() {
  if (ticking !== undefined) return stopAt(bench.now_us);
  byId("run").textContent = "Pause (P)";
  ticking = window.setInterval(() => {
    const realWindowMs = Math.max(2000, Math.min(20000, bench.window_us / 1000));
    bench.now_us += Math.ceil((bench.window_us * TICK_MS) / realWindowMs);
    refresh();
  }, TICK_MS);
}

/** @param {number} direction */
function stepClock(direction) {
  const { now_us, times_us, window_us } = bench;
  const step = Math.ceil(window_us / STEPS_IN_A_WINDOW);
  const earlier = times_us.filter((time) => time < now_us).at(-1) ?? 0;
  const later = times_us.find((time) => time > now_us) ?? Infinity;
  const [before, after] = [Math.ceil(now_us / step) - 1, Math.floor(now_us / step) + 1].map((steps) => steps * step);
  stopAt(direction < 0 ? Math.max(earlier, before) : Math.min(later, after));
}

/** A request sent after a rewind takes the place of all that had come later. */
function send() {
  const sent = bench.times_us.filter((time) => time <= bench.now_us);
  isByHand ||= sent.length === 0;
  isAStep ||= sent.length < bench.times_us.length;
  bench.times_us = [...sent, bench.now_us];
  input("traffic").value = "";
  refresh();
}

const loadTraffic = latestOnly(async () => {
  const kind = input("traffic").value;
  if (kind === "") return refresh();
  const times = await ask(`bench/traffic/${kind}`, { ...bench, times_us: [] });
  if (kind !== input("traffic").value) return;
  isAStep ||= isByHand;
  bench.times_us = times;
  isByHand = false;
  stopAt(times.at(-1) ?? 0);
}, pauseClock);

/** @param {Event} event */
function changePolicy(event) {
  const [limit, window, burst] = ["limit", "window", "burst"].map(input);
  if (event.target === burst) burstFollows = burst.value === limit.value;
  else if (burstFollows && limit.checkValidity()) burst.value = limit.value;
  // The refresh then fails, and says what is wrong.
  if (![limit, window, burst].every((field) => field.checkValidity())) return refresh();
  bench.limit = limit.valueAsNumber;
  bench.window_us = Math.round(window.valueAsNumber * 1e6);
  bench.burst = burst.valueAsNumber;
  bestByHand.fill(0);
  // Random traffic stays as it is, so that a change of limit can be seen against it.
  if (["poisson", "bursty"].includes(input("traffic").value)) refresh();
  else loadTraffic();
}

function clearBench() {
  isAStep = true;
  bench.times_us = [];
  input("traffic").value = "";
  isByHand = true;
  stopAt(0);
}

/** @param {Bench} first */
function startBench(first) {
  bench = first;
  isByHand = first.times_us.length === 0;
  if (isByHand) byId("given").remove();
  else input("traffic").value = "given";
  for (const id of ["limit", "window", "burst"]) byId(id).oninput = changePolicy;
  byId("traffic").onchange = () => (input("traffic").value === "" ? clearBench() : loadTraffic());
  byId("clock").oninput = () => stopAt(input("clock").valueAsNumber);
  byId("send").onclick = send;
  byId("run").onclick = runOrPause;
  byId("earlier").onclick = () => stepClock(-1);
  byId("later").onclick = () => stepClock(1);
  // It stops a microsecond short, where a request still counts in the old window.
  byId("edge").onclick = () => stopAt((Math.floor((bench.now_us + 1) / bench.window_us) + 1) * bench.window_us - 1);
  byId("clear").onclick = clearBench;
  byId("undo").onclick = () => window.history.back();
  window.addEventListener("resize", () => byId("bench").hidden || refresh());
  document.addEventListener("keydown", (event) => {
    if (byId("bench").hidden || event.ctrlKey || event.metaKey || event.altKey) return;
    const id = { s: "send", p: "run", j: "earlier", k: "later", e: "edge", u: "undo" }[event.key.toLowerCase()];
    if (!id) return;
    // A menu that has the focus would take the letter for a choice of its own.
    event.preventDefault();
    byId(id).click();
  });
  const open = (/** @type {URLSearchParams} */ state) => {
    pauseClock();
    if (state.has("gaps")) restoreBench(state);
    burstFollows = bench.burst === bench.limit;
    input("limit").valueAsNumber = bench.limit;
    input("window").valueAsNumber = bench.window_us / 1e6;
    input("burst").valueAsNumber = bench.burst;
    refresh();
  };
  return { open, scenario: () => ask("bench/scenario", bench) };
}
