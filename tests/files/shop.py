#!/usr/bin/env python3
"""Write the access log of a made-up shop, and a table that says what each address is.

    shop.py FOLDER SEED DAYS [--calm]      writes FOLDER/access.log and FOLDER/kinds.csv

Another seed moves the abusers to other addresses. With --calm there are none.
"""

import math
import random
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

HOUR, DAY = 3600, 86_400
START = 1_800_000_000 // DAY * DAY
AGENTS = [f"Mozilla/5.0 Firefox/{version}" for version in range(120, 128)]

# A request is its time, its kind, its address, its user, its method and target, its status and its agent.
Request = tuple[float, str, str, str, str, int, str]


def word(chance: random.Random) -> str:
    return "".join(chance.choices("abcdefghijklmnop", k=9))


def moments(chance: random.Random, days: int, rate: float, level: Callable[[float], float]) -> Iterator[float]:
    """Random times, at `rate` a second times the level of each hour of the day."""
    now = 0.0
    while (now := now + chance.expovariate(rate)) < days * DAY:
        if chance.random() < level(now % DAY / HOUR):
            yield now


def evenings(hour: float) -> float:
    return 0.15 + 0.85 * math.exp(-(((hour - 19) / 5) ** 2))


def between(start: float, end: float) -> Callable[[float], float]:
    return lambda hour: float(start <= hour < end)


def shopping(chance: random.Random, now: float, kind: str, address: str, goods: list[str]) -> Iterator[Request]:
    agent = chance.choice(AGENTS)
    steps = [("GET /", 200)]
    for _ in range(chance.randint(1, 9)):
        item = chance.choice(goods)
        steps += chance.choice(
            [
                [(f"GET /find?text={word(chance)}", 200)],
                [(f"GET /goods/{item}", 200), (f"GET /pictures/{chance.randrange(9999)}.jpg", 200)],
                [(f"GET /goods/{item}/stock", 404 if chance.random() < 0.05 else 200)],
            ]
        )
    if chance.random() < 0.3:
        steps += [("POST /pay", 402)] * (chance.random() < 0.1) + [("POST /pay", 303)]
        steps.append((f"GET /receipts/{chance.randrange(10**8)}", 200))
    for line, status in steps:
        now += chance.expovariate(1 / 8)
        yield now, kind, address, "-", line, status, agent


def customers(chance: random.Random, days: int, goods: list[str]) -> Iterator[Request]:
    for now in moments(chance, days, 0.03, evenings):
        v4 = f"100.{chance.randint(64, 90)}.{chance.randrange(256)}.{chance.randrange(256)}"
        v6 = f"2001:db8:{chance.randrange(1, 4096):x}:1::{chance.randrange(1, 4096):x}"
        yield from shopping(chance, now, "shopper", chance.choice([v4, v4, v6]), goods)
    for now in moments(chance, days, 0.02, evenings):
        yield from shopping(chance, now, "carrier", f"100.100.7.{chance.randint(1, 12)}", goods)
    for now in moments(chance, days, 0.015, between(10, 15)):
        yield from shopping(chance, now, "campus", "198.51.100.20", goods)
    for second in range(0, days * DAY, 10):
        yield second, "partner", "192.0.2.40", "price-feed", f"GET /goods/{chance.choice(goods)}/stock", 200, "feed/1"
    for second in range(3, days * DAY, 30):
        yield second, "monitor", "192.0.2.99", "-", "GET /", 200, "uptime/2"
    for now in moments(chance, days, 0.01, between(7, 20)):
        seller = chance.randrange(30)
        for page in range(chance.randint(1, 6)):
            yield now + page, "seller", f"100.110.{seller}.5", f"seller-{seller}", "GET /trade/orders", 200, "trade/3"


def abusers(chance: random.Random, days: int) -> Iterator[Request]:
    network = chance.randrange(1, 4096)
    for now in moments(chance, days, 0.4, between(3, 5)):
        address = f"2001:db8:f{network:03x}:9::{chance.randrange(1, 65536):x}"
        yield now, "card-tester", address, "-", "POST /pay", 402 if chance.random() < 0.9 else 303, AGENTS[0]
    address = f"198.18.{chance.randrange(256)}.9"
    for now in moments(chance, days, 1.5, between(12, 13.5)):
        yield now, "searcher", address, "-", f"GET /find?text={word(chance)}", 200, chance.choice(AGENTS)
    addresses = [f"203.0.{chance.randrange(256)}.{chance.randrange(256)}" for _ in range(5)]
    for now in moments(chance, days, 0.6, between(20, 22)):
        line = f"GET /receipts/{chance.randrange(10**8)}"
        yield now, "guesser", chance.choice(addresses), "-", line, 404, AGENTS[3]
    key = f"seller-{chance.randrange(100, 200)}"
    addresses = [f"10.{chance.randrange(256)}.{chance.randrange(256)}.1" for _ in range(400)]
    for now in moments(chance, days, 0.7, between(5, 7)):
        yield now, "leaked-key", chance.choice(addresses), key, "GET /trade/orders", 200, "trade/3"


def main(folder: Path, seed: int, days: int, is_calm: bool) -> None:
    naming = random.Random(0)
    goods = [word(naming) for _ in range(900)]
    chance = random.Random(seed)
    requests = sorted([*customers(chance, days, goods), *([] if is_calm else abusers(chance, days))])
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "access.log").open("w") as log:
        for now, _, address, user, line, status, agent in requests:
            date = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(START + now))
            log.write(f'{address} - {user} [{date}] "{line} HTTP/1.1" {status} 900 "-" "{agent}"\n')
    kinds = {request[2]: request[1] for request in requests}
    (folder / "kinds.csv").write_text("ip,kind\n" + "".join(f"{ip},{kind}\n" for ip, kind in kinds.items()))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), "--calm" in sys.argv)
