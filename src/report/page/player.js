// @ts-check
// Steps through the requests of a client, as ratesim recorded them.
/* global add, addLane, byId, drawPicture, inDigits, showVerdict */
"use strict";

/** @typedef {Verdict & {picture: Picture | null, counts: [number, number]}} Moment */
/** @typedef {{index: number, title: string, verdicts: Moment[]}} Step */
/** @typedef {{key: string, total: number, steps: Step[]}} Story */

/** @type {{hasOtherClients: boolean, lanes: {name: string, colour: string}[], stories: Story[]}} */
const { hasOtherClients, lanes, stories } = JSON.parse(byId("recording").textContent ?? "");
const position = /** @type {HTMLInputElement} */ (byId("position"));
const views = lanes.map(addLane).map((view) => ({ ...view, strip: add(view.card, "strip") }));
let story = stories[0];
/** @type {number | undefined} */
let timer;

/** Keeps the place in the browser's history, so that Back returns to it. */
function remember() {
  window.history.replaceState({ client: stories.indexOf(story), step: position.valueAsNumber }, "");
}

/** @param {number} wanted */
function show(wanted) {
  const current = Math.max(0, Math.min(story.steps.length - 1, wanted));
  const { index, title, verdicts } = story.steps[current];
  const skipped = index - (story.steps[current - 1]?.index ?? -1) - 1;
  position.valueAsNumber = current;
  position.setAttribute("aria-valuetext", title);
  byId("step").textContent = title + (skipped > 0 ? `, after ${inDigits(skipped)} not shown` : "");
  verdicts.forEach((verdict, lane) => {
    const view = views[lane];
    const [accepted, rejected] = verdict.counts.map(inDigits);
    showVerdict(view, verdict);
    view.counts.textContent = `So far: ${accepted} accepted, ${rejected} rejected`;
    view.picture.replaceChildren();
    if (verdict.picture) drawPicture(view.picture, verdict.picture);
    [...view.strip.children].forEach((mark, step) => mark.classList.toggle("later", step > current));
  });
}

function refusals() {
  return [...story.steps.keys()].filter((step) => story.steps[step].verdicts.some((verdict) => !verdict.accepted));
}

/** @param {number} client */
function choose(client) {
  story = stories[client];
  choices.forEach((button, index) => button.setAttribute("aria-pressed", String(index === client)));
  const { key, total, steps } = story;
  const some = `${inDigits(steps.length)} are shown, and the counts take in the rest (ratesim explain shows any)`;
  const shown = steps.length < total ? some : "all are shown";
  const others = hasOtherClients ? " The counts are this client's alone." : "";
  byId("about").textContent =
    `"${key}" sent ${inDigits(total)} ${total === 1 ? "request" : "requests"}: ${shown}.${others}`;
  position.max = String(steps.length - 1);
  byId("refusal").hidden = refusals().length === 0;
  views.forEach((view, lane) => {
    view.strip.replaceChildren();
    for (const step of steps) add(view.strip, step.verdicts[lane].accepted ? "accepted" : "refused");
  });
}

function pause() {
  window.clearInterval(timer);
  timer = undefined;
  byId("play").textContent = "Play";
  remember();
}

function play() {
  const last = story.steps.length - 1;
  if (position.valueAsNumber === last) show(0);
  byId("play").textContent = "Pause";
  const advance = () => (position.valueAsNumber === last ? pause() : show(position.valueAsNumber + 1));
  timer = window.setInterval(advance, Math.max(100, Math.min(1200, 20000 / story.steps.length)));
}

/** @param {number} wanted */
function goTo(wanted) {
  show(wanted);
  pause();
}

const choices = stories.map(({ key }, client) => {
  const button = byId("clients").appendChild(document.createElement("button"));
  button.textContent = key;
  button.onclick = () => {
    choose(client);
    goTo(refusals()[0] ?? 0);
  };
  return button;
});
byId("clients").hidden = stories.length === 1;
byId("refusal").onclick = () => goTo(refusals().find((step) => step > position.valueAsNumber) ?? refusals()[0]);
byId("back").onclick = () => goTo(position.valueAsNumber - 1);
byId("forward").onclick = () => goTo(position.valueAsNumber + 1);
byId("play").onclick = () => (timer === undefined ? play() : pause());
position.oninput = () => goTo(position.valueAsNumber);
byId("player").onkeydown = (event) => {
  const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  // The slider moves itself.
  const isOurs = event.target instanceof window.HTMLButtonElement && !event.altKey;
  if (move && isOurs) goTo(position.valueAsNumber + move);
};
window.addEventListener("hashchange", remember);

/** @type {{client: number, step: number} | null} */
const place = window.history.state;
choose(place && place.client < stories.length ? place.client : 0);
show(place?.step ?? (hasOtherClients ? (refusals()[0] ?? 0) : 0));
