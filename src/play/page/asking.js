// @ts-check
// Puts questions to the engine, and says so on the page if one fails.
/* global byId, inDigits */
/* exported ask, input, latestOnly, element */
"use strict";

let failures = 0;
let questionsOut = 0;

/** @param {string} id */
function input(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {object} properties
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

/** Figures for the last good number must not pass for those of the one in the box. */
function requireGoodNumbers() {
  /** @type {HTMLInputElement | null} */
  const box = document.querySelector("main:not([hidden]) input:invalid");
  if (!box) return;
  const kind = box.step === "any" ? "a number" : "a whole number";
  const range = box.max ? `from ${box.min} to ${inDigits(Number(box.max))}` : `of at least ${box.min}`;
  throw new Error(`${box.name} must be ${kind} ${range}`);
}

/**
 * @param {string} question
 * @param {object} body
 */
async function ask(question, body) {
  requireGoodNumbers();
  const reply = await window.fetch(`api/${question}`, { method: "POST", body: JSON.stringify(body) }).catch(() => {
    throw new Error("ratesim does not answer: start `ratesim play` again, and open the address that it prints");
  });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

/**
 * Wraps work that asks the engine, so that one question is out at a time. However often it is called
 * meanwhile, it runs once more, so the page ends on the latest settings. Until then the page is marked
 * as busy, and its style hides the figures of the settings before.
 * @param {() => Promise<unknown>} work
 */
function latestOnly(work, onFailure = () => {}) {
  let [isBusy, isStale] = [false, false];
  return async () => {
    isStale = true;
    if (isBusy) return;
    isBusy = true;
    document.body.ariaBusy = String(++questionsOut > 0);
    while (isStale) {
      isStale = false;
      const failuresBefore = failures;
      try {
        await work();
        // Other work may have failed meanwhile, and its problem still stands.
        if (failures === failuresBefore) byId("problem").hidden = true;
      } catch (error) {
        const { message } = /** @type {Error} */ (error);
        byId("problem").textContent = `That did not work, so what is shown is from before: ${message}.`;
        byId("problem").hidden = false;
        failures += 1;
        onFailure();
      }
    }
    isBusy = false;
    document.body.ariaBusy = String(--questionsOut > 0);
  };
}
