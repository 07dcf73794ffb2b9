"""An exercise: write a rate limiter. Fill in `Limiter.allow`, and test it with

    ratesim verify --limit 10/1s --command 'python3 limiter.py'

Add --algorithm to name the one that you are aiming at, and --weighted to get costs above 1.
"""

import os
import sys

# A key may spend LIMIT in each WINDOW_US microseconds. A bucket holds BURST.
LIMIT = int(os.environ["RATESIM_LIMIT"])
WINDOW_US = int(os.environ["RATESIM_WINDOW_US"])
BURST = int(os.environ["RATESIM_BURST"])


class Limiter:
    def __init__(self) -> None:
        """Set up what you remember of each key here."""

    def allow(self, now_us: int, key: str, cost: int) -> bool:
        """Decide one request. Use `now_us` and no real clock. It never goes back."""
        return True


def main() -> None:
    """Print one answer for each request. Print notes of your own with file=sys.stderr."""
    limiter = Limiter()
    for line in sys.stdin:
        now_us, key, cost = line.split()
        print(1 if limiter.allow(int(now_us), key, int(cost)) else 0)


if __name__ == "__main__":
    main()
