"""django-ratelimit on Django's default cache, for `ratesim verify`."""

import os
import sys
import time

from django.conf import settings
from django.http import HttpRequest
from django_ratelimit.core import is_ratelimited

now_us, key = 0, ""
time.time = lambda: now_us / 1e6
settings.configure()
rate = (int(os.environ["RATESIM_LIMIT"]), int(os.environ["RATESIM_WINDOW_US"]) // 10**6)
for line in sys.stdin:
    when, key, _ = line.split()
    now_us = int(when)
    print(int(not is_ratelimited(HttpRequest(), group="all", key=lambda *_: key, rate=rate, increment=True)))
