"""pyrate-limiter's bucket in memory, for `ratesim verify --clock ms`."""

import os
import sys
from collections import defaultdict

from pyrate_limiter import InMemoryBucket, Rate, RateItem

rate = Rate(int(os.environ["RATESIM_LIMIT"]), int(os.environ["RATESIM_WINDOW_US"]) // 1000)
# A bucket counts all its items together, whatever their names, so each key needs its own.
buckets: defaultdict[str, InMemoryBucket] = defaultdict(lambda: InMemoryBucket([rate]))
for line in sys.stdin:
    now_us, key, cost = line.split()
    print(int(buckets[key].put(RateItem(key, int(now_us) // 1000, int(cost)))))
