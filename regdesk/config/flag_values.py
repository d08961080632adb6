"""The KEY=VALUE texts of the flags that prepare columns. A key may be in [brackets]."""

import re

_BRACKETED_KEY_PATTERN = r"\s*\[((?:[^\]]|\]\])*+)\]\s*"


def split_key(text: str, separator: str = "=") -> tuple[str, str]:
    """Return the text before and after the first `separator`. The key is empty without one."""
    if match := re.match(_BRACKETED_KEY_PATTERN + separator, text):
        return match[1].replace("]]", "]"), text[match.end() :].strip()
    key, has_separator, value = text.partition(separator)
    return key.strip() if has_separator else "", value.strip()


def join_key(key: str, value: str, separator: str = "=") -> str:
    """Invert `split_key`."""
    if separator.strip() in key or key.startswith("[") or key != key.strip():
        key = f"[{key.replace(']', ']]')}]"
    return f"{key}{separator}{value}"
