"""Decides requests with the exported script. It needs `pip install redis`."""

import ipaddress
import posixpath
import re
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


class Limiter:
    def __init__(self, server: redis.Redis, script_text: str) -> None:
        # This sends the text again whenever the server has forgotten it.
        self.script = server.register_script(script_text)

    def decide(self, client: str, request: Request, cost: int = 1, now_us: str = "") -> Any:
        """Returns the script's reply, which starts with 1 if the request is accepted."""
        keys: list[str] = []
        arguments: list[str | int] = [now_us, ""]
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
            keys += [f"{POLICY['name']}:{{{key}}}:{suffix}" for suffix in rule["suffixes"]]
            costs = [term if isinstance(term, int) else int(request[term]) for term in rule["cost"]]
            arguments += [rule["name"], sum(costs) if costs else cost]
        return self.script(keys, arguments)
