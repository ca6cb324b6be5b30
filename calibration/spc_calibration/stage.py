"""What is in front of the camera: asked of the user, or put up in the simulator."""

from typing import Protocol

import numpy as np

from spc_hw.arrays import Floats
from spc_hw.errors import SpcError
from spc_hw.progress import console
from spc_hw.rig import Rig


class Stage(Protocol):
    def cover(self) -> None: ...

    def white_card(self) -> None: ...

    def target(self, photograph: Floats | None) -> bool:
        """Show the photograph's subject, or else a letter F. False skips this step."""


def letter_f() -> Floats:
    """A dark capital F on white, which looks different in each of the eight orientations."""
    card = np.ones((200, 200), np.float32)
    card[30:170, 50:80] = card[30:58, 50:155] = card[88:114, 50:130] = 0.05
    return card


class AskedStage:
    """The user does each step, and presses Enter."""

    def __init__(self, ask: bool = True) -> None:
        self._ask = ask

    def cover(self) -> None:
        self._prompt("Cover the photodiode.")

    def white_card(self) -> None:
        self._prompt("Fill the view with a plain white card, lit as your scenes will be.")

    def target(self, photograph: Floats | None) -> bool:
        subject = "a thick, dark capital F on white, upright and two thirds as tall as the view"
        if photograph is not None:
            subject = "the subject of the photograph"
        return self._prompt(f"Show {subject}. Or type s to skip this.").strip().lower() != "s"

    def _prompt(self, request: str) -> str:
        if not self._ask:
            console.print(request)
            return ""
        try:
            return console.screen.input(f"{request} Then press Enter. ", markup=False)
        except EOFError as error:
            raise SpcError("This needs you at the keyboard, to change the scene.") from error


class SimulatedStage:
    def __init__(self, rig: Rig) -> None:
        assert rig.bench is not None
        self._bench = rig.bench

    def cover(self) -> None:
        self._bench.hold_up(np.zeros((1, 1)))

    def white_card(self) -> None:
        self._bench.hold_up(np.ones((1, 1)))

    def target(self, photograph: Floats | None) -> bool:
        self._bench.hold_up(letter_f() if photograph is None else photograph)
        return True


def stage_for(rig: Rig, ask: bool = True) -> Stage:
    return SimulatedStage(rig) if rig.bench else AskedStage(ask)
