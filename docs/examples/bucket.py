"""A token bucket with a well-known fault, for `ratesim verify` to find."""

import os
import sys

LIMIT = int(os.environ["RATESIM_LIMIT"])
WINDOW_US = int(os.environ["RATESIM_WINDOW_US"])
BURST = int(os.environ["RATESIM_BURST"])

buckets: dict[str, tuple[int, int]] = {}
for line in sys.stdin:
    time_us, key, cost = line.split()
    now = int(time_us)
    tokens, counted_at = buckets.get(key, (BURST, now))
    tokens = min(BURST, tokens + (now - counted_at) * LIMIT // WINDOW_US)
    is_accepted = tokens >= int(cost)
    buckets[key] = (tokens - int(cost) if is_accepted else tokens, now)
    print(int(is_accepted))
