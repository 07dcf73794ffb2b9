// @ts-check
// Shows the states that ratesim recorded. It decides nothing itself.
"use strict";

/** @typedef {{name: string, colour: string, capacity: number}} Lane */
/** @typedef {{state: string, arithmetic: string, gauge: number[], accepted: boolean, reply: string}} Verdict */
/** @typedef {{title: string, verdicts: Verdict[]}} Step */

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {HTMLElement} parent
 * @param {string} className
 * @param {string} text
 */
function add(parent, className, text = "") {
  const child = document.createElement("div");
  child.className = className;
  child.textContent = text;
  return parent.appendChild(child);
}

/** @type {{lanes: Lane[], steps: Step[]}} */
const { lanes, steps } = JSON.parse(byId("recording").textContent ?? "");
const position = /** @type {HTMLInputElement} */ (byId("position"));
const last = steps.length - 1;
/** @type {number | undefined} */
let timer;

const views = lanes.map((lane, index) => {
  const card = add(byId("lanes"), "lane");
  card.style.setProperty("--colour", lane.colour);
  const head = add(card, "head");
  add(head, "name", lane.name);
  const verdict = add(head, "verdict");
  const [gauge, state, arithmetic, reply, strip] = ["gauge", "state", "arithmetic", "reply", "strip"].map((name) =>
    add(card, name),
  );
  const marks = steps.map((step) => add(strip, step.verdicts[index].accepted ? "accepted" : "refused"));
  return { verdict, gauge, state, arithmetic, reply, marks };
});

/** @param {number} wanted */
function show(wanted) {
  const current = Math.max(0, Math.min(last, wanted));
  position.valueAsNumber = current;
  position.setAttribute("aria-valuetext", steps[current].title);
  byId("step").textContent = steps[current].title;
  steps[current].verdicts.forEach((verdict, index) => {
    const view = views[index];
    view.verdict.textContent = verdict.accepted ? "✓ accepted" : "✗ refused";
    view.verdict.classList.toggle("refused", !verdict.accepted);
    view.state.textContent = verdict.state;
    view.arithmetic.textContent = verdict.arithmetic;
    view.reply.textContent = verdict.reply;
    view.gauge.replaceChildren();
    for (const part of verdict.gauge.filter((part) => part > 0)) {
      add(view.gauge, "part").style.width = `${(100 * part) / lanes[index].capacity}%`;
    }
    view.marks.forEach((mark, step) => mark.classList.toggle("later", step > current));
  });
}

function pause() {
  window.clearInterval(timer);
  timer = undefined;
  byId("play").textContent = "Play";
}

function play() {
  if (position.valueAsNumber === last) show(0);
  byId("play").textContent = "Pause";
  const advance = () => (position.valueAsNumber === last ? pause() : show(position.valueAsNumber + 1));
  timer = window.setInterval(advance, Math.max(100, Math.min(1200, 20000 / steps.length)));
}

/** @param {number} wanted */
function goTo(wanted) {
  pause();
  show(wanted);
}

const refusals = [...steps.keys()].filter((index) => steps[index].verdicts.some((verdict) => !verdict.accepted));
byId("refusal").hidden = refusals.length === 0;
byId("refusal").onclick = () => goTo(refusals.find((index) => index > position.valueAsNumber) ?? refusals[0]);
byId("back").onclick = () => goTo(position.valueAsNumber - 1);
byId("forward").onclick = () => goTo(position.valueAsNumber + 1);
byId("play").onclick = () => (timer === undefined ? play() : pause());
position.oninput = () => goTo(position.valueAsNumber);
byId("player").onkeydown = (event) => {
  const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  // The slider moves itself.
  if (move && event.target !== position) goTo(position.valueAsNumber + move);
};
position.max = String(last);
show(0);
