// @ts-check
// Moves the limits on the user's own traffic.
/* global add, ask, byId, element, fillTable, fitTables, inDigits, input, keepInAddress, latestOnly */
/* exported startRecorded */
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
  return element("li", { textContent: text });
}

/**
 * @param {number} figure
 * @param {number[] | null} range What other readings of the inputs give.
 */
function withRange(figure, range) {
  return inDigits(figure) + (range ? ` (${range.map(inDigits).join(" to ")})` : "");
}

/**
 * @param {string} id
 * @param {(string | number)[][]} clients
 * @param {number} total
 */
function listClients(id, clients, total) {
  fillTable(id, clients);
  byId(`any-${id}`).hidden = clients.length === 0;
  byId(`rest-${id}`).hidden = clients.length >= total;
  byId(`rest-${id}`).textContent =
    `These are the first ${clients.length} of ${inDigits(total)}. ratesim run writes them all to a file.`;
}

/** @param {Recorded} recorded */
function startRecorded({ title, traffic, warnings, algorithms, has_a_choice, rules }) {
  const limits = rules.map((rule) => rule.limit);
  const settings = () => ({ algorithm: input("algorithm").value, limits });
  const refresh = latestOnly(async () => {
    const { algorithm } = settings();
    if (byId("recorded").hidden) return;
    keepInAddress({ view: "recorded", algorithm, limits: limits.join("_") });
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
    listClients("most", outcome.most_throttled, after.throttled);
    listClients("newly", outcome.most_newly_throttled, newly_throttled);
    fitTables();
  });
  /** @type {HTMLInputElement[]} */
  const numbers = [];

  const refusals = rules.map(({ name, about, limit, unit }, index) => {
    const card = add(byId("rules"), "rule");
    const row = add(card, "controls");
    add(row, "head", name);
    const [number, slider] = ["number", "range"].map((type) => element("input", { type }));
    numbers.push(number);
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
    return add(row, "counts result");
  });
  byId("title").textContent = `${title}: ${traffic}`;
  byId("notes").append(...warnings.map(listItem));
  byId("notes").hidden = warnings.length === 0;
  byId("algorithm").append(...algorithms.map((name) => new window.Option(name)));
  byId("algorithm").onchange = refresh;
  byId("choice").hidden = !has_a_choice;
  const open = (/** @type {URLSearchParams} */ state) => {
    input("algorithm").value = algorithms.find((name) => name === state.get("algorithm")) ?? input("algorithm").value;
    const kept = state.get("limits")?.split("_") ?? limits.map(String);
    numbers.forEach((number, index) => (number.value = kept[index] ?? ""));
    numbers.forEach((number) => number.dispatchEvent(new window.Event("input")));
  };
  return { open, scenario: () => ask("recorded/scenario", settings()) };
}
