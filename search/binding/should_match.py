"""Elasticsearch's `minimum_should_match`."""

import re

from ...common import InvalidRequest

_AMOUNT = re.compile(r"([+-]?\d{1,9})(%?)")
_CONDITION = re.compile(r"(\d{1,9})<(\S+)")


def parse_minimum_should_match(spec: str, clause_count: int) -> int:
    """Resolve "2", "-1", "30%", "-25%" or conditions such as "2<-1 6<40%". The result may exceed `clause_count`."""
    if "<" not in spec:
        return _parse_amount(spec.strip(), clause_count, spec)
    minimum = clause_count
    for part in re.sub(r" ?< ?", "<", " ".join(spec.split())).split():
        if (condition := _CONDITION.fullmatch(part)) is None:
            raise _make_syntax_error(spec)
        if clause_count <= int(condition[1]):
            break
        minimum = _parse_amount(condition[2], clause_count, spec)
    return minimum


def _parse_amount(text: str, clause_count: int, spec: str) -> int:
    if (match := _AMOUNT.fullmatch(text)) is None:
        raise _make_syntax_error(spec)
    amount = int(match[1])
    count = clause_count * abs(amount) // 100 if match[2] else abs(amount)
    return max(0, clause_count - count) if amount < 0 else count


def _make_syntax_error(spec: str) -> InvalidRequest:
    return InvalidRequest(f"[minimum_should_match] cannot be [{spec}]; write 2, -1, 30%, -25% or 2<-1 6<40%")
