"""Decides requests with the exported script. It needs `pip install redis`."""

import ipaddress
import posixpath
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import redis

Request = dict[str, str]

# A condition is a field, whether it is turned round, a kind of test, and the test's values.
POLICY: dict[str, Any] = {}


def value_of(field: str, request: Request) -> str:
    """Gives `path` and `ip` in their one spelling, so that no other spelling escapes a rule."""
    value = request.get(field, "")
    if field == "path" and value.startswith("/"):
        path = unquote(re.split("[?#]", value)[0])
        tidy = posixpath.normpath("/" + path.lstrip("/"))
        return tidy.rstrip("/") + "/" if path.endswith(("/", "/.", "/..")) else tidy
    return value.lower().removeprefix("::ffff:") if field == "ip" else value


def holds(condition: list[Any], request: Request) -> bool:
    field, negated, kind, values = condition
    value = value_of(field, request)
    if kind == "matches":
        return bool(re.search(values[0], value, re.ASCII)) != bool(negated)
    if kind == "within":
        try:
            address = ipaddress.ip_address(value)
        except ValueError:
            return bool(negated)
        return any(address in ipaddress.ip_network(net, False) for net in values) != bool(negated)
    return (value in values) != bool(negated)


def key_part(value: str, prefix: list[int]) -> str:
    """Groups an address by its first bits, if the rule says to."""
    try:
        address = ipaddress.ip_address(value)
        return str(ipaddress.ip_network((address, prefix[address.version == 6]), False))
    except (ValueError, IndexError):
        return value.replace("\\", "\\\\").replace("|", "\\|")


def total(terms: list[list[Any]], request: Request, own_cost: int) -> int:
    """Adds up a cost. Each term is a weight, and then a field unless it is a constant."""
    amounts = [weight * int(request[field[0]]) if field else weight for weight, *field in terms]
    return min(max(0, sum(amounts)), 10**12) if terms else own_cost


def applying(client: str, request: Request) -> Iterator[tuple[dict[str, Any], list[str]]]:
    """Yields each rule that applies to a request, with its Redis keys."""
    groups: set[str] = set()
    is_exempt = any(holds(condition, request) for condition in POLICY["exempt"])
    for rule in [] if is_exempt else POLICY["rules"]:
        parts = [value_of(field, request) for field in rule["key"]]
        lacks_key = parts and all(part in ("", "-") for part in parts)
        applies = all(holds(condition, request) for condition in rule["where"])
        if not applies or lacks_key or groups & set(rule["group"]):
            continue
        groups.update(rule["group"])
        parts = ["all"] if rule["global"] else parts or [client]
        key = "|".join(key_part(part, rule["prefix"]) for part in parts)
        yield rule, [f"{POLICY['name']}:{{{key}}}:{suffix}" for suffix in rule["suffixes"]]


class Limiter:
    def __init__(self, server: redis.Redis, script_text: str) -> None:
        # This sends the text again whenever the server has forgotten it.
        self.script = server.register_script(script_text)

    def decide(self, client: str, request: Request, cost: int = 1, now_us: str = "") -> Any:
        """Returns the script's reply, which starts with 1 if the request is accepted."""
        keys: list[str] = []
        arguments: list[str | int] = [now_us, ""]
        for rule, own_keys in applying(client, request):
            keys += own_keys
            charge = rule["reserve"] if rule["settles"] else rule["cost"]
            arguments += [rule["name"], total(charge, request, cost)]
        return self.script(keys, arguments)

    def settle(
        self, client: str, request: Request, reply: Any, response: Request, cost: int = 1, now_us: str = ""
    ) -> None:
        """Corrects the charges when a request ends. `reply` is what `decide` returned for it, and
        `response` holds the fields that are known only now, such as the status."""
        keys: list[str] = []
        arguments: list[str | int] = []
        ended = request | response
        for rule, own_keys in applying(client, request):
            if reply[0] == 1 and rule["settles"]:
                counts = all(holds(condition, ended) for condition in rule["count_if"])
                final_cost = total(rule["cost"], ended, cost) if counts else 0
                keys.append(own_keys[0])
                arguments += [rule["name"], total(rule["reserve"], request, cost), final_cost]
        if keys:
            self.script(keys, ["settle", now_us, "", reply[8], *arguments])
