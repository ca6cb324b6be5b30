"""The full-screen window, as a process of its own, because toolkits want the main thread.

Arguments: the display's number and, for the emulator, the window's rows and columns. It then
answers with what the window really holds.

It first prints its rows, columns and refresh rate. Then it reads one packed mask after another
from standard input, and answers each, once shown, with a line. It ends with its input, or on Esc.
"""

import signal
import sys

import numpy as np
import pygame


def main(display: int, emulated: list[int]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the rig ends the run, and then this
    pygame.display.init()
    sizes = pygame.display.get_desktop_sizes()
    if display >= len(sizes):
        sys.exit(f"there is no display {display}; set dmd.display from 0 to {len(sizes) - 1}")
    columns, rows = emulated[::-1] or sizes[display]
    flags = 0 if emulated else pygame.FULLSCREEN
    window = pygame.display.set_mode((columns, rows), flags, display=display)
    pygame.display.set_caption("spc-hw masks")
    pygame.mouse.set_visible(False)
    print(rows, columns, pygame.display.get_desktop_refresh_rates()[display], flush=True)

    size = -(-rows * columns // 8)
    while len(packed := sys.stdin.buffer.read(size)) == size:
        if any(event.key == pygame.K_ESCAPE for event in pygame.event.get(pygame.KEYDOWN)):
            sys.exit("Esc was pressed")
        pygame.event.clear()
        mask = pygame.image.frombuffer(
            np.unpackbits(np.frombuffer(packed, np.uint8), count=rows * columns).data,
            (columns, rows),
            "P",
        )
        mask.set_palette([(0, 0, 0), (255, 255, 255)])  # full white is not touched by gamma
        window.blit(mask, (0, 0))
        pygame.display.flip()
        held = (
            np.packbits(pygame.surfarray.array_green(window).T > 127).tobytes() if emulated else b""
        )
        print(held.hex(), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), [int(side) for side in sys.argv[2:]])
