#part-handler
"""Installs Kindling's agent and checks in, before cloud-init comes to any part of the config."""

import subprocess
import sys
from email.message import Message
from typing import Any, List

handler_version = 2
frequency = "always"

SPENT_INSTALLER = "text/x-kindling-spent"


def list_types() -> List[str]:
    return [SPENT_INSTALLER]


def handle_part(cloud: Any, content_type: str, filename: str, payload: str, frequency: str) -> None:
    if content_type != "__begin__":
        return
    # A handler in the vendor data gets this module's name too, and Python would not load it.
    sys.modules.pop(__name__, None)

    # The parts that cloud-init is about to handle share their headers with these, if changed in place.
    parts: List[Message] = cloud.datasource.get_userdata().get_payload()
    handler = positions_of(parts, "handler")[0]
    installer = positions_of(parts, "installer")[-1]
    restore_names(parts, range(handler + 1, installer))
    run_installer(parts[installer])


def positions_of(parts: List[Message], role: str) -> List[int]:
    """Finds Kindling's parts. A download that was cut short has no installer, and fails in the caller."""
    return [position for position, part in enumerate(parts) if part["X-Kindling-Part"] == role]


def restore_names(parts: List[Message], positions: range) -> None:
    """Undoes this part's effect on the names that cloud-init gives to unnamed parts, by their position."""
    taken = {parts[position].get_filename() for position in positions}
    for position in positions:
        shifted = "part-%03d" % (position + 1)
        original = "part-%03d" % position
        # Of two scripts with one name, only the last would run.
        if parts[position].get_filename() == shifted and original not in taken:
            parts[position].replace_header("Content-Disposition", 'attachment; filename="%s"' % original)
            taken.discard(shifted)


def run_installer(part: Message) -> None:
    """If this fails, the part stays a script, and cloud-init runs it with the others."""
    script: Any = part.get_payload(decode=True)
    subprocess.run(["/bin/sh", "-s", "early"], input=script, check=True)
    part.replace_header("Content-Type", SPENT_INSTALLER)
