"""A web server with a sliding log for each X-Api-Key. Its first argument plants a fault.

It prints its port, and then a line for each request.
"""

import argparse
import math
import threading
import time
from datetime import datetime
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

parser = argparse.ArgumentParser()
parser.add_argument("fault")
parser.add_argument("--limit", type=int, default=5)
parser.add_argument("--window", type=float, default=60)
parser.add_argument(
    "--handler", type=float, default=0, help="seconds that serving takes"
)
parser.add_argument(
    "--refusal", type=float, default=0, help="seconds that refusing takes"
)
options = parser.parse_args()
FAULT, LIMIT, WINDOW = options.fault, options.limit, options.window
lock = threading.Lock()
served = {}
rivals = threading.Barrier(2)


def meet_a_rival():
    """Holds the request for the last place between its check and its charge, until another comes."""
    try:
        rivals.wait(0.03)
    except threading.BrokenBarrierError:
        rivals.reset()


def iso(moment):
    return datetime.fromtimestamp(moment).astimezone().isoformat()


def headers(now, log, left):
    """The right headers, but for those that the fault replaces."""
    opens = log[0] + WINDOW
    wait, window = math.ceil(opens - now), math.ceil(WINDOW)
    right = {
        "Retry-After": wait,
        "X-RateLimit-Limit": LIMIT,
        "X-RateLimit-Remaining": left,
        "X-RateLimit-Reset": math.ceil(log[-1] + WINDOW),
        "RateLimit": f'"all";r={left};t={wait}',
        "RateLimit-Policy": f'"all";q={LIMIT};w={window}',
    }
    replaced = {
        "dates": {
            "Retry-After": formatdate(math.ceil(opens), usegmt=True),
            "X-RateLimit-Reset": iso(opens),
        },
        "retry": {"Retry-After": 1},
        "fraction": {"Retry-After": f"{wait - 0.001:.3f}"},
        "start": {"X-RateLimit-Reset": math.ceil(log[0])},
        "iso-start": {"X-RateLimit-Reset": iso(log[0])},
        "unix-reset": {"RateLimit-Reset": math.ceil(opens)},
        "unix-t": {"RateLimit": f'"all";r={left};t={math.ceil(opens)}'},
        "quota": {"RateLimit-Policy": f"{2 * LIMIT};w={window}"},
        "q": {"RateLimit-Policy": f'"all";q={2 * LIMIT};w={window}'},
    }
    return right | replaced.get(FAULT, {})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        with lock:
            key = self.headers["X-Api-Key"]
            print(self.command, self.path, key, self.headers["X-Plan"], flush=True)
            now = time.time()
            log = served.setdefault(key, [])
            log[:] = [moment for moment in log if moment > now - WINDOW]
            fits = len(log) < LIMIT
            races = FAULT == "race" and len(log) == LIMIT - 1
            if fits and not races:
                log.append(now)
            left = LIMIT - len(log) + (fits and FAULT == "remaining")
            to_send = {} if FAULT in ("race", "silent") else headers(now, log, left)
        if races:
            meet_a_rival()
            log.append(now)
        time.sleep(options.handler if fits else options.refusal)
        self.send_response((302 if FAULT == "redirect" else 200) if fits else 429)
        self.send_header("Location", "/elsewhere")
        for name, value in to_send.items():
            if name != "Retry-After" or not fits:
                self.send_header(name, str(value))
        self.end_headers()

    do_POST = do_GET

    def log_message(self, *_):
        pass


ThreadingHTTPServer.request_queue_size = 128
server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
