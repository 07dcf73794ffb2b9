// An exercise: write a rate limiter. Fill in `allow`, and test it with
//
//     ratesim verify --limit 10/1s --command 'node limiter.mjs'
//
// Add --algorithm to name the one that you are aiming at, and --weighted to get costs above 1.

import process from "node:process";
import { createInterface } from "node:readline";

// A key may spend LIMIT in each WINDOW_US microseconds. A bucket holds BURST.
export const LIMIT = Number(process.env.RATESIM_LIMIT);
export const WINDOW_US = Number(process.env.RATESIM_WINDOW_US);
export const BURST = Number(process.env.RATESIM_BURST);

// Keep what you remember of each key here.

/**
 * Decides one request. Use `nowUs` and no real clock. It never goes back.
 * A number holds any time exactly, but not a time multiplied by the limit.
 * @param {number} nowUs
 * @param {string} key
 * @param {number} cost
 * @returns {boolean}
 */
function allow(nowUs, key, cost) {
  return true;
}

// This prints one answer for each request. Print notes of your own with console.error.
for await (const line of createInterface({ input: process.stdin })) {
  const [nowUs, key, cost] = line.split(" ");
  process.stdout.write(allow(Number(nowUs), key, Number(cost)) ? "1\n" : "0\n");
}
