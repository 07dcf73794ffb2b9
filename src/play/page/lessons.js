// @ts-check
// A lesson: its question, the learner's prediction, and only then the run and the answer.
/* global ask, byId, element, fitTables, keepInAddress, latestOnly */
/* exported startLessons */
"use strict";

/** @typedef {{name: string, title: string, description: string, question: string, choices: string[]}} Lesson */
/** @typedef {{name: string, value: string, unit: string, options: string[]}} Control */

/** Comes before a setting's name in the address. */
const SETTING = "set.";
const NO_GUESS = "none";

/** @type {{lesson: Lesson, guess: string | null, settings: Record<string, string>}} */
let attempt;

/** @param {Lesson} lesson */
function addressOf({ name }) {
  return `#${new window.URLSearchParams({ view: "lesson", lesson: name })}`;
}

function keepAttempt() {
  const { lesson, guess, settings } = attempt;
  const changed = Object.entries(settings).map(([name, text]) => [SETTING + name, text]);
  keepInAddress({ view: "lesson", lesson: lesson.name, guess: guess ?? NO_GUESS, ...Object.fromEntries(changed) }, true);
  showAttempt();
}

/** @param {Control} control */
function controlFor({ name, value, unit, options }) {
  /** @type {HTMLSelectElement | HTMLInputElement} */
  const box = options.length > 0 ? element("select", { name }) : element("input", { name, type: "text", size: 11 });
  const words = (/** @type {string} */ option) => (option.includes(",") ? "the lesson's own" : option);
  if (options.length > 0) box.append(...[...new Set([value, ...options])].map((one) => new window.Option(words(one), one)));
  box.value = value;
  box.onchange = () => {
    attempt.settings[name] = box.value;
    keepAttempt();
  };
  const label = element("label", {});
  label.append(`${name} `, box, ` ${unit}`);
  return label;
}

/** @param {string | null} right */
function judgement(right) {
  const guessed = attempt.lesson.choices[Number(attempt.guess)];
  if (right === null) return "The lesson's written answer may not hold for these settings, so read the figures.";
  if (guessed === undefined) return `The answer: ${right}.`;
  return guessed === right ? "✓ You predicted it." : `✗ Not quite. The answer: ${right}.`;
}

const runLesson = latestOnly(async () => {
  const asked = attempt;
  if (asked.guess === null) return;
  /** @type {{html: string, right: string | null, controls: Control[], command: string | null}} */
  const answer = await ask("lesson", { lesson: asked.lesson.name, settings: asked.settings });
  if (asked !== attempt) return;
  byId("judged").textContent = asked.lesson.choices.length > 0 ? judgement(answer.right) : "";
  // The server has escaped all the text in this.
  byId("lesson-answer").innerHTML = answer.html;
  byId("command").textContent = answer.command ? `The same at a terminal: ${answer.command}` : "";
  const inUse = document.activeElement?.getAttribute("name");
  byId("settings").replaceChildren(...answer.controls.map(controlFor));
  if (inUse) document.getElementsByName(inUse)[0]?.focus();
  fitTables();
});

function showAttempt() {
  const { lesson, guess, settings } = attempt;
  const choice = (/** @type {string} */ text, /** @type {string} */ id) => {
    const button = element("button", { type: "button", textContent: text, ariaPressed: String(id === guess) });
    button.disabled = guess !== null;
    button.onclick = () => {
      attempt.guess = id;
      keepAttempt();
    };
    return button;
  };
  const choices = lesson.choices.map((text, index) => choice(text, String(index)));
  const last = choices.length > 0 ? "I cannot say: run it" : "I have a prediction: run it";
  byId("choices").replaceChildren(...choices, ...(guess === null ? [choice(last, NO_GUESS)] : []));
  byId("ran").hidden = guess === null;
  byId("as-written").hidden = Object.keys(settings).length === 0;
  runLesson();
}

/** @param {Lesson[]} lessons */
function startLessons(lessons) {
  for (const lesson of lessons) {
    const item = byId("lessons").appendChild(element("li", {}));
    item.append(element("a", { href: addressOf(lesson), textContent: lesson.question }));
  }
  byId("as-written").onclick = () => {
    attempt.settings = {};
    keepAttempt();
  };
  const open = (/** @type {URLSearchParams} */ state) => {
    const index = Math.max(0, lessons.findIndex(({ name }) => name === state.get("lesson")));
    const [lesson, next] = lessons.slice(index);
    const changed = [...state].filter(([name]) => name.startsWith(SETTING));
    const settings = Object.fromEntries(changed.map(([name, text]) => [name.slice(SETTING.length), text]));
    if (lesson !== attempt?.lesson) {
      for (const id of ["judged", "lesson-answer", "command", "settings"]) byId(id).replaceChildren();
      window.scrollTo(0, 0);
    }
    attempt = { lesson, guess: state.get("guess"), settings };
    byId("lesson-place").textContent = lesson.title;
    byId("question").textContent = lesson.question;
    byId("description").textContent = lesson.description;
    Object.assign(byId("next"), next ? { href: addressOf(next), textContent: `Next: ${next.question}` } : {});
    byId("next").hidden = !next;
    showAttempt();
  };
  return { open };
}
