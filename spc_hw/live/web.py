"""The view for a rig with no screen: a page in any browser."""

import time

from spc_hw.live.display import text_view
from spc_hw.live.state import Snapshot
from spc_hw.progress import console
from spc_hw.serving.address import Address
from spc_hw.serving.feed import Feed
from spc_hw.serving.site import Site, new_app


class WebView:
    """The status goes to the terminal too."""

    interval_s = 0.015

    def __init__(self, title: str, frame_s: float, address: Address | None = None) -> None:
        self._feed = Feed(title, frame_s)
        self.site = Site(new_app({"rig": self._feed}), address or Address())
        console.print(f"The live page is at {self.site.page}")
        self._terminal, self._due = text_view(picture=False), 0.0

    def show(self, snapshot: Snapshot) -> bool:
        self._feed.publish(snapshot)
        if snapshot.frame and time.monotonic() >= self._due:
            self._due = time.monotonic() + self._terminal.interval_s
            self._terminal.show(snapshot)
        return True

    def close(self) -> None:
        self._terminal.close()
        self.site.close()
