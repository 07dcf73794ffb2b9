// express-rate-limit's store in memory, for `ratesim verify --clock ms`.
import process from "node:process";
import { createInterface } from "node:readline";
import { MemoryStore } from "express-rate-limit";

const store = new MemoryStore();
store.init(/** @type {any} */ ({ windowMs: Number(process.env.RATESIM_WINDOW_US) / 1000 }));
// The store sweeps old keys out on the real clock, which has nothing to do with the requests' times.
store.shutdown();
for await (const line of createInterface({ input: process.stdin })) {
  const [nowUs, key] = line.split(" ");
  Date.now = () => Math.floor(Number(nowUs) / 1000);
  const { totalHits } = await store.increment(key);
  process.stdout.write(totalHits <= Number(process.env.RATESIM_LIMIT) ? "1\n" : "0\n");
}
