"""Limiters as people write them, right and wrong. The first argument names one."""

import math
import os
import random
import sys
import zlib

L = int(os.environ["RATESIM_LIMIT"])
W = int(os.environ["RATESIM_WINDOW_US"])
B = int(os.environ["RATESIM_BURST"])
FAMILY, _, QUIRKS = sys.argv[1].partition(":")
has = set(QUIRKS.split("+")).__contains__
states = {}


def fixed(now, key, cost):
    window = (key, now / 1e6 // (W / 1e6) if has("floats") else now // W)
    if states.get(window, 0) + cost > L + has("one-over"):
        wait = W - now % W
        if has("whole-window-wait"):
            wait = W
        if has("wait-in-seconds"):
            wait = math.ceil(wait / 1e6)
        return f"0 {wait}"
    states[window] = states.get(window, 0) + cost
    return "1"


def incr_and_expire(now, key, cost):
    expires, count = states.get(key, (0, 0))
    if now >= expires:
        expires, count = now + W, 0
    states[key] = (now + W if has("expire-each-time") else expires, count + cost)
    return int(count + cost <= L)


def log(now, key, cost):
    window = W
    if has("floats"):
        now, window = now / 1e6, W / 1e6
    entries = states.get(key, [])
    if has("closed"):
        entries = [entry for entry in entries if now - entry[0] <= window]
    else:
        entries = [entry for entry in entries if now - entry[0] < window]
    fits = sum(spent for _, spent in entries) + (1 if has("overdraws") else cost) <= L
    if fits or has("counts-refusals"):
        entries.append((now, cost))
    states[key] = list(dict(entries).items()) if has("set") else entries
    return int(fits)


def counter(now, key, cost):
    number, previous, current = states.get(key, (now // W, 0, 0))
    if now // W != number:
        previous, current = (current if now // W == number + 1 or has("stale") else 0), 0
    scaled = previous * (now % W if has("reversed") else W - now % W) + current * W
    fits = scaled + cost * W <= L * W if has("unrounded") else scaled // W + cost <= L
    states[key] = (now // W, previous, current + cost * fits)
    return int(fits)


def bucket(now, key, cost):
    full = (L if has("ignores-burst") else B) * W
    parts, then = states.get(key, (0 if has("starts-empty") else full, now))
    earned = (now - then) * L
    parts += earned // W * W if has("whole-tokens") else earned
    parts = parts if has("no-cap") else min(parts, full)
    fits = parts > cost * W if has("strict") else parts >= cost * W
    states[key] = (parts - cost * W * fits, then if has("refills-twice") and not fits else now)
    return "1" if fits else f"0 {-((parts - cost * W) // L) if QUIRKS == '' else -1}"


def float_bucket(now, key, cost):
    tokens, then = states.get(key, (float(B), now / 1e6))
    tokens = min(B, tokens + (now / 1e6 - then) * L / (W / 1e6))
    fits = tokens > cost if has("strict") else tokens >= cost - 1e-9 * has("lenient")
    states[key] = (tokens - cost * fits, now / 1e6)
    return int(fits)


def float_counter(now, key, cost):
    now, window = now / 1e6, W / 1e6
    number, previous, current = states.get(key, (now // window, 0, 0))
    if now // window != number:
        previous, current = (current if now // window == number + 1 else 0), 0
    fits = previous * (1 - now % window / window) + current < L
    states[key] = (now // window, previous, current + fits)
    return int(fits)


def float_meter(now, key, cost):
    level, then = states.get(key, (0.0, now * 1e-6))
    level = max(0.0, level - (now * 1e-6 - then) * L / (W * 1e-6))
    fits = level + cost <= B
    states[key] = (level + cost * fits, now * 1e-6)
    return int(fits)


def float_queue(now, key, cost):
    now, interval = now / 1e6, W / 1e6 / L
    start = max(now, states.get(key, 0.0))
    fits = start - now <= (B - 1) * interval
    states[key] = start + interval * fits
    return int(fits)


def coin(now, key, cost):
    return random.randrange(2)


for line in sys.stdin:
    now, key, cost = line.split()
    now = int(now)
    if has("milliseconds"):
        now -= now % 1000
    if has("offsets"):
        now += zlib.crc32(key.encode()) % W
    if has("stopped-clock"):
        now = 0
    if has("forgetful") and len(states) > 1000:
        states.clear()
    print(globals()[FAMILY](now, "" if has("one-key") else key, int(cost)))
