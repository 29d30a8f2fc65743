"""Results of YuniKorn's health check, from its endpoint or from the log."""

import re
from typing import Any

from ykreplay.eventstore.model.observations import HealthFailure

_KEY = re.compile(r"allocationKey[= ]([^\s,\]]+)")
_QUOTED = re.compile(r'"([^"\[]+)"')


def read_health(result: Any) -> list[HealthFailure]:
    checks = result if isinstance(result, list) else result.get("HealthChecks") or []
    return [
        failed_check(check.get("Description", ""), check.get("DiagnosisMessage", ""))
        for check in checks
        if isinstance(check, dict) and check.get("Succeeded") is False
    ]


def failed_check(description: str, message: str) -> HealthFailure:
    """Reads a failed health check. Check names repeat, so the description tells them apart."""
    text = description.lower()
    if "orphan" in text:
        return HealthFailure(description, message[:2000], "orphan", _KEY.findall(message))
    if "negative" in text:
        about = "negative"
    elif "node capacity >=" in text or "metrics" in text:
        about = "unclassified"
    else:
        about = "consistency"
    return HealthFailure(description, message[:2000], about, _QUOTED.findall(message))
