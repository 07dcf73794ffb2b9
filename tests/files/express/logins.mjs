// A login page behind express-rate-limit, which counts only the failures. It prints its port.
// A request says its own outcome: /?status=401&takes_ms=300
import console from "node:console";
import { setTimeout } from "node:timers";
import express from "express";
import { rateLimit } from "express-rate-limit";

const application = express();
application.use(rateLimit({ limit: 3, windowMs: 600_000, skipSuccessfulRequests: true }));
application.get("/", (request, response) => {
  setTimeout(() => response.sendStatus(Number(request.query.status)), Number(request.query.takes_ms));
});
const server = application.listen(0, "127.0.0.1", () => console.log(server.address().port));
