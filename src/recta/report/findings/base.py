"""What the wordings of findings share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from recta.messages import Message

#: A finding's sentences, and the command that acts on them.
Worded = tuple[Message, str | None]
#: For each code, a function of the fit and of the finding's evidence.
Wordings = dict[str, Callable[..., Worded]]
#: A changed model may lack the terms that these options name, so its command leaves them out.
UNASKED: dict[str, Any] = dict.fromkeys(("hypothesis", "slopes", "pairs"))


def only(message: Message) -> Callable[..., Worded]:
    """The wording of a finding that is one template, filled from its evidence."""
    return lambda fitted, **evidence: (Message(message.template, **evidence), None)
