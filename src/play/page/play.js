// @ts-check
// Starts the page, and shows the view that its address names.
/* global ask, byId, element, latestOnly, startBench, startLessons, startRecorded, stateInAddress */
"use strict";

/**
 * @typedef {object} View
 * @property {(state: URLSearchParams) => void} open Sets the view to a state from the address.
 * @property {() => Promise<string>} [scenario] The view as a scenario file.
 */

/** @param {string} scenario */
function download(scenario) {
  const file = new window.Blob([scenario], { type: "application/toml" });
  element("a", { href: window.URL.createObjectURL(file), download: "playground.toml" }).click();
}

async function start() {
  /** @type {{bench: Bench, recorded: Recorded | null, lessons: Lesson[], first_lesson: string | null}} */
  const { bench, recorded, lessons, first_lesson } = await ask("start", {});
  /** @type {Record<string, View | null>} */
  const views = {
    welcome: { open() {} },
    lesson: startLessons(lessons),
    bench: startBench(bench),
    recorded: recorded && startRecorded(recorded),
  };
  const usual = first_lesson ? "lesson" : !recorded ? "welcome" : bench.times_us.length > 0 ? "bench" : "recorded";
  const show = () => {
    const state = stateInAddress();
    if (first_lesson && !state.has("lesson")) state.set("lesson", first_lesson);
    const named = state.get("view") ?? "";
    const chosen = Object.hasOwn(views, named) && views[named] ? named : usual;
    for (const name of Object.keys(views)) {
      byId(name).hidden = name !== chosen;
      document.getElementById(`show-${name}`)?.setAttribute("aria-current", String(name === chosen));
    }
    const scenario = views[chosen]?.scenario;
    byId("problem").hidden = true;
    byId("save").hidden = !scenario;
    if (scenario) byId("save").onclick = latestOnly(async () => download(await scenario()));
    views[chosen]?.open(state);
  };
  byId("show-recorded").hidden = !recorded;
  window.addEventListener("popstate", show);
  show();
}

latestOnly(start)();
