"""What the streams to other software share: addresses, and a fixed place for each source."""

import re
from collections.abc import Sequence

from rtdoa.errors import InputError
from rtdoa.results import Source


def parse_host_port(text: str, option: str, usual_port: int) -> tuple[str, int]:
    match = re.fullmatch(r"(?:\[([0-9a-fA-F:.]+)\]|((?:[\w-]{1,63}\.)*[\w-]{1,63}\.?)):(\d{1,5})", text.strip())
    if not match or not 0 < int(match[3]) < 65536:
        raise InputError(f"Cannot read {option} {text!r}. Give HOST:PORT, such as 127.0.0.1:{usual_port}.")
    return match[1] or match[2], int(match[3])


class Slots:
    """Gives each source the lowest free slot, counted from 1, and leaves it there for as long as it is listed."""

    def __init__(self) -> None:
        self._slot_of: dict[int, int] = {}

    def assign(self, sources: Sequence[Source]) -> dict[int, Source]:
        self._slot_of = {source.id: self._slot_of[source.id] for source in sources if source.id in self._slot_of}
        free = (slot for slot in range(1, len(sources) + 1) if slot not in self._slot_of.values())
        for source in sources:
            if source.id not in self._slot_of:
                self._slot_of[source.id] = next(free)
        return {self._slot_of[source.id]: source for source in sources}
