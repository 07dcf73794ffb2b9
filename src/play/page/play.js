// @ts-check
// Starts the page, and moves the limits on the user's own traffic.
/* global add, ask, byId, fillTable, inDigits, input, latestOnly, startBench */
"use strict";

/** @typedef {{name: string, about: string, limit: number, unit: string}} RuleControl */
/**
 * @typedef {object} Recorded
 * @property {string} title
 * @property {string} traffic
 * @property {string[]} warnings
 * @property {string[]} algorithms
 * @property {boolean} has_a_choice
 * @property {RuleControl[]} rules
 */

/** A slider reaches this many times the given limit, and as far below it. */
const REACH = 10;

/** @param {string} text */
function listItem(text) {
  return Object.assign(document.createElement("li"), { textContent: text });
}

/**
 * @param {number} figure
 * @param {number[] | null} range What other readings of the inputs give.
 */
function withRange(figure, range) {
  return inDigits(figure) + (range ? ` (${range.map(inDigits).join(" to ")})` : "");
}

/** @param {Recorded} recorded */
function startRecorded({ title, traffic, warnings, algorithms, has_a_choice, rules }) {
  const limits = rules.map((rule) => rule.limit);
  const settings = () => ({ algorithm: input("algorithm").value, limits });
  const refresh = latestOnly(async () => {
    const outcome = await ask("recorded", settings());
    const { before, after, newly_throttled, newly_free } = outcome;
    const share = ((100 * after.rejected) / outcome.requests).toLocaleString("en", { maximumSignificantDigits: 3 });
    const isMoved = limits.some((limit, index) => limit !== rules[index].limit);
    const change =
      ` As given, it refused ${withRange(before.rejected, before.rejected_range)} ` +
      `from ${withRange(before.throttled, before.throttled_range)}: ` +
      `${inDigits(newly_throttled)} newly throttled, ${inDigits(newly_free)} newly free.`;
    byId("outcome").textContent =
      `This refuses ${withRange(after.rejected, after.rejected_range)} ` +
      `of ${inDigits(outcome.requests)} requests (${share}%), ` +
      `from ${withRange(after.throttled, after.throttled_range)} of ${inDigits(outcome.keys)} clients.` +
      (isMoved ? change : "");
    byId("doubt-list").replaceChildren(...outcome.doubts.map(listItem));
    byId("doubts").hidden = outcome.doubts.length === 0;
    refusals.forEach((place, index) => (place.textContent = `refuses ${inDigits(outcome.rejected_by_rule[index])}`));
    for (const [id, clients] of Object.entries({ most: outcome.most_throttled, newly: outcome.most_newly_throttled })) {
      fillTable(id, clients);
      byId(`any-${id}`).hidden = clients.length === 0;
    }
  });

  const refusals = rules.map(({ name, about, limit, unit }, index) => {
    const card = add(byId("rules"), "rule");
    const row = add(card, "controls");
    add(row, "head", name);
    const [number, slider] = ["number", "range"].map((type) =>
      Object.assign(document.createElement("input"), { type }),
    );
    Object.assign(number, { name, min: "1", required: true, value: String(limit), ariaLabel: `${name}, ${unit}` });
    Object.assign(slider, { min: "-1", max: "1", step: "0.02", value: "0", ariaLabel: `${name}, as a slider` });
    row.append(number, unit, slider);
    const moveTo = (/** @type {number} */ moved) => {
      limits[index] = moved;
      slider.ariaValueText = `${moved} ${unit}`;
      refresh();
    };
    number.oninput = () => {
      // The refresh then fails, and says what is wrong.
      if (!number.checkValidity()) return refresh();
      slider.valueAsNumber = Math.log(number.valueAsNumber / limit) / Math.log(REACH);
      moveTo(number.valueAsNumber);
    };
    slider.oninput = () => {
      number.valueAsNumber = Math.max(1, Math.round(limit * REACH ** slider.valueAsNumber));
      moveTo(number.valueAsNumber);
    };
    add(card, "note", `As given: ${about}`);
    return add(row, "counts");
  });
  byId("title").textContent = `${title}: ${traffic}`;
  byId("notes").append(...warnings.map(listItem));
  byId("notes").hidden = warnings.length === 0;
  byId("algorithm").append(...algorithms.map((name) => new window.Option(name)));
  byId("algorithm").onchange = refresh;
  byId("choice").hidden = !has_a_choice;
  return { refresh, scenario: () => ask("recorded/scenario", settings()) };
}

/** @param {string} scenario */
function download(scenario) {
  const link = document.createElement("a");
  link.href = window.URL.createObjectURL(new window.Blob([scenario], { type: "application/toml" }));
  link.download = "playground.toml";
  link.click();
}

async function start() {
  /** @type {{bench: Bench, recorded: Recorded | null}} */
  const { bench, recorded } = await ask("start", {});
  const views = { bench: startBench(bench), recorded: recorded && startRecorded(recorded) };
  /** @param {"bench" | "recorded"} chosen */
  const show = (chosen) => {
    for (const name of Object.keys(views)) {
      byId(name).hidden = name !== chosen;
      byId(`show-${name}`).setAttribute("aria-pressed", String(name === chosen));
    }
    byId("save").onclick = latestOnly(async () => download(await views[chosen]?.scenario()));
    views[chosen]?.refresh();
  };
  byId("views").hidden = !recorded;
  byId("show-bench").onclick = () => show("bench");
  byId("show-recorded").onclick = () => show("recorded");
  show(recorded && bench.times_us.length === 0 ? "recorded" : "bench");
}

latestOnly(start)();
