"""Telling uv about the package indexes that the user has set up for pip, which it ignores."""

from __future__ import annotations

import configparser
import os
import sys
from pathlib import Path
from urllib.parse import urlparse

from platformdirs import site_config_dir, user_config_path

_UV_NAMES = {
    "index-url": "UV_DEFAULT_INDEX",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
}
_UV_OWN = ("UV_INDEX", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL", "UV_CONFIG_FILE")


def _pip_settings() -> dict[str, str]:
    """In pip's own order, in which a later place overrides an earlier one."""
    named = os.environ.get("PIP_CONFIG_FILE", "")
    folders = [*site_config_dir("pip", multipath=True).split(os.pathsep), "/etc"]
    folders += map(str, (Path.home() / ".pip", user_config_path("pip"), sys.prefix))
    files = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        if named != os.devnull:
            files.read([*(Path(folder, "pip.conf") for folder in folders), named], "utf-8-sig")
    except (configparser.Error, UnicodeError):
        return {}  # pip itself would not start
    stated = (files[section].items() for section in ("global", "install") if section in files)
    found = {key.replace("_", "-"): value for section in stated for key, value in section}
    given = ((key, os.environ.get(f"PIP_{key.upper().replace('-', '_')}")) for key in _UV_NAMES)
    return found | {key: value for key, value in given if value}


def uv_variables() -> dict[str, str]:
    """The environment for uv. Its own settings, if it has any, are left to decide."""
    files = (user_config_path("uv") / "uv.toml", Path("/etc/uv/uv.toml"))
    if any(name in os.environ for name in _UV_OWN) or any(path.exists() for path in files):
        return dict(os.environ)
    settings, found = _pip_settings(), {}
    for key, name in _UV_NAMES.items():
        # Unlike pip, uv stops at a folder that does not exist.
        words = [
            word
            for word in settings.get(key, "").split()
            if key == "trusted-host" or _is_there(word)
        ]
        if words:
            found[name] = ("," if key == "find-links" else " ").join(words)
    if "UV_EXTRA_INDEX_URL" in found:
        found["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # as pip looks in every index
    return found | dict(os.environ)


def _is_there(place: str) -> bool:
    address = urlparse(place)
    return address.scheme not in ("", "file") or os.path.exists(address.path)
