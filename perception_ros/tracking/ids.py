"""Track ids that never repeat on one machine, so that a restarted tracker cannot hand a follower a stranger."""

from collections.abc import Iterator

import platformdirs
from filelock import FileLock

BLOCK = 100


def lasting_ids() -> Iterator[int]:
    ledger = platformdirs.user_state_path("perception_ros", ensure_exists=True) / "next_track_id"
    while True:
        with FileLock(f"{ledger}.lock"):
            first = int(ledger.read_text() or 1) if ledger.exists() else 1
            draft = ledger.with_suffix(".new")
            draft.write_text(str(first + BLOCK))
            draft.replace(ledger)
        yield from range(first, first + BLOCK)
