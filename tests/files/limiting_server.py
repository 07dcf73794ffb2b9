"""A web server with a sliding log of 5 a minute for each X-Api-Key. Its argument plants a fault.

It prints its port, and then a line for each request.
"""

import math
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LIMIT, WINDOW = 5, 60
FAULT = sys.argv[1]
lock = threading.Lock()
served = {}
rivals = threading.Barrier(2)


def meet_a_rival():
    """Holds the request for the last place between its check and its charge, until another comes."""
    try:
        rivals.wait(0.03)
    except threading.BrokenBarrierError:
        rivals.reset()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        with lock:
            key = self.headers["X-Api-Key"]
            print(self.command, self.path, key, self.headers["X-Plan"], flush=True)
            now = time.time()
            log = served.setdefault(key, [])
            fits = len(log) < LIMIT
            races = FAULT == "race" and len(log) == LIMIT - 1
            if fits and not races:
                log.append(now)
            left = LIMIT - len(log) + (fits and FAULT == "remaining")
        if races:
            meet_a_rival()
            log.append(now)
        wait = math.ceil(log[0] + WINDOW - now)
        self.send_response((302 if FAULT == "redirect" else 200) if fits else 429)
        self.send_header("Location", "/elsewhere")
        if not fits:
            self.send_header("Retry-After", "1" if FAULT == "retry" else str(wait))
        if FAULT != "race":
            self.send_header("X-RateLimit-Limit", str(LIMIT))
            self.send_header("X-RateLimit-Remaining", str(left))
            self.send_header("X-RateLimit-Reset", str(math.ceil(log[-1] + WINDOW)))
            self.send_header("RateLimit", f'"all";r={left};t={wait}')
            self.send_header("RateLimit-Policy", f'"all";q={LIMIT};w={WINDOW}')
        self.end_headers()

    do_POST = do_GET

    def log_message(self, *_):
        pass


ThreadingHTTPServer.request_queue_size = 128
server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
