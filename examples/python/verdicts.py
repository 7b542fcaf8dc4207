"""Asks a pgwitness host for an action's verdict."""

import json
import os
from urllib.parse import quote
from urllib.request import Request, urlopen


class NotClean(Exception):
    """The action has committed, or may have, and the witness does not call it clean."""


def require_clean(action_id: str) -> None:
    """Call it after the commit. PGWITNESS_URL is like http://127.0.0.1:9464/v1/connectors/shop."""
    request = Request(
        f"{os.environ['PGWITNESS_URL']}/actions/{quote(action_id, safe='')}?wait=5s",
        headers={"Authorization": f"Bearer {os.environ['PGWITNESS_VERDICT_TOKEN']}"},
    )
    with urlopen(request, timeout=10) as response:
        answer = json.load(response)
    if answer["state"] != "clean":
        codes = [finding["code"] for finding in answer["findings"]]
        raise NotClean(f"action {action_id} is {answer['state']}: {codes}")
