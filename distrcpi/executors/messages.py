"""Brings the warnings of the `distrcpi` logger from the workers to the driver, which logs each of them once."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

_log = logging.getLogger("distrcpi")
_logged: set[str] = set()
"""In the driver: every text logged since the last executor closed. A call may warn before it opens its own."""
_relayed: set[str] = set()
"""Those of them that a worker logged first."""


class Message(NamedTuple):
    level: int
    text: str


class Collector(logging.Handler):
    """In a worker: keeps the logger's warnings, in place of printing them."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._messages: dict[str, Message] = {}
        _log.addHandler(self)
        _log.propagate = False

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        self._messages[text] = Message(record.levelno, text)

    def take(self) -> tuple[Message, ...]:
        """The distinct messages since the last call."""
        taken = self._messages
        self._messages = {}
        return tuple(taken.values())


def relay(messages: Iterable[Message]) -> None:
    """Log those of a worker's messages that are new."""
    for message in messages:
        if message.text not in _logged:
            _log.log(message.level, message.text)
            _relayed.add(message.text)


def forget() -> None:
    """Let the next call relay the same messages again."""
    _logged.clear()
    _relayed.clear()


def _note(record: logging.LogRecord) -> bool:
    """Remember what the driver logs, and drop what it has already logged for a worker."""
    text = record.getMessage()
    _logged.add(text)
    return text not in _relayed


_log.addFilter(_note)
