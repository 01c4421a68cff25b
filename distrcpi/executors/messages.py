"""Brings the warnings of the `distrcpi` logger from the workers to the driver, which says each of them once."""

import logging
from collections.abc import Iterable

Message = tuple[int, str]
"""A logging level and a text."""

_log = logging.getLogger("distrcpi")
_said: set[str] = set()
"""In the driver: every text logged since the last executor closed. A call may warn before it opens its own."""
_relayed: set[str] = set()
"""Those of them that a worker said first."""


class Collector(logging.Handler):
    """In a worker: keeps the logger's warnings, in place of printing them."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._levels: dict[str, int] = {}
        _log.addHandler(self)
        _log.propagate = False

    def emit(self, record: logging.LogRecord) -> None:
        self._levels[record.getMessage()] = record.levelno

    def take(self) -> tuple[Message, ...]:
        """The distinct messages since the last call."""
        levels, self._levels = self._levels, {}
        return tuple((level, text) for text, level in levels.items())


def relay(messages: Iterable[Message]) -> None:
    """Log those of a worker's messages that are new."""
    for level, text in messages:
        if text not in _said:
            _log.log(level, text)
            _relayed.add(text)


def forget() -> None:
    """Let the next call hear from its workers afresh."""
    _said.clear()
    _relayed.clear()


def _note(record: logging.LogRecord) -> bool:
    """Remember what the driver logs, and drop what it has already said for a worker."""
    text = record.getMessage()
    _said.add(text)
    return text not in _relayed


_log.addFilter(_note)
