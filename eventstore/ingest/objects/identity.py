"""The ids by which YuniKorn names a pod."""


def pod_key(identifier: str) -> str:
    """In 1.5 an allocation id is the pod's UID with a number after it."""
    return identifier[:36] if identifier[36:37] == "-" and identifier[37:].isdecimal() else identifier
