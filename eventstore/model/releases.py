"""The YuniKorn releases whose source was read, and where any other version falls among them."""

import re

RELEASES = ("1.3.0", "1.4.0", "1.5.0", "1.5.2", "1.6.0", "1.6.3", "1.7.0", "1.8.0", "1.9.0")
OLDEST, NEWEST = RELEASES[0], RELEASES[-1]

Version = tuple[int, int, int]

_VERSION = re.compile(r"v?(\d{1,3})\.(\d{1,3})(?:\.(\d{1,3}))?(?!\d)")


def version(release: str | None) -> Version | None:
    """The number at the start of whatever the build called itself."""
    match = _VERSION.match(release or "")
    return (int(match[1]), int(match[2]), int(match[3] or 0)) if match else None


def number(release: str) -> Version:
    return version(release) or (0, 0, 0)


def between(since: str, until: str) -> list[str]:
    return [release for release in RELEASES if number(since) <= number(release) <= number(until)]


def nearest(release: str) -> list[str]:
    """The known releases that may behave as this one does: itself, or its neighbours in the same series."""
    wanted = number(release)
    series = [known for known in RELEASES if number(known)[:2] == wanted[:2]]
    if not series:
        return [OLDEST if wanted < number(OLDEST) else NEWEST]
    return [known for known in series if number(known) == wanted] or series


def is_supported(release: str) -> bool:
    return number(OLDEST)[:2] <= number(release)[:2] <= number(NEWEST)[:2]
