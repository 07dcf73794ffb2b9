"""Django REST framework's throttle on Django's default cache, for `ratesim verify`."""

import os
import sys
import time

from django.conf import settings

now_us, key = 0, ""
time.time = lambda *_: now_us / 1e6
settings.configure()
# The throttle takes the settings and the clock as it is imported.
from rest_framework.throttling import SimpleRateThrottle

throttle = type("Throttle", (SimpleRateThrottle,), {"rate": "1/s", "get_cache_key": lambda *_: key})()
throttle.num_requests, throttle.duration = int(os.environ["RATESIM_LIMIT"]), int(os.environ["RATESIM_WINDOW_US"]) / 1e6
for line in sys.stdin:
    when, key, _ = line.split()
    now_us = int(when)
    print(int(throttle.allow_request(None, None)))
