"""The `limits` package, for `ratesim verify`. The argument names a strategy, such as moving-window."""

import os
import sys
import time

from limits import RateLimitItemPerSecond, storage, strategies

now_us = 0
time.time = lambda: now_us / 1e6
rate = RateLimitItemPerSecond(int(os.environ["RATESIM_LIMIT"]), int(os.environ["RATESIM_WINDOW_US"]) // 10**6)
limiter = strategies.STRATEGIES[sys.argv[1]](storage.MemoryStorage())
for line in sys.stdin:
    when, key, cost = line.split()
    now_us = int(when)
    print(int(limiter.hit(rate, key, cost=int(cost))))
