// rate-limiter-flexible's limiter in memory, for `ratesim verify --clock ms`.
import process from "node:process";
import { createInterface } from "node:readline";
import { RateLimiterMemory } from "rate-limiter-flexible";

const { RATESIM_LIMIT, RATESIM_WINDOW_US } = process.env;
const limiter = new RateLimiterMemory({ points: Number(RATESIM_LIMIT), duration: Number(RATESIM_WINDOW_US) / 1e6 });
// The limiter also deletes keys on the real clock, which has nothing to do with the requests' times.
globalThis.setTimeout = /** @type {any} */ (() => ({}));
for await (const line of createInterface({ input: process.stdin })) {
  const [nowUs, key, cost] = line.split(" ");
  Date.now = () => Math.floor(Number(nowUs) / 1000);
  const answer = await limiter.consume(key, Number(cost)).then(() => "1\n", () => "0\n");
  process.stdout.write(answer);
}
