"""The loss for pictures."""

from torch import Tensor


def log_error(pictures: Tensor, scenes: Tensor, floor: float = 1e-6) -> Tensor:
    """The mean of each picture's log squared error, which is PSNR but for sign and scale."""
    error = pictures - scenes
    # Going past black where the scene is black, or past white, costs nothing once clipped.
    harmless = ((scenes <= 0) & (error < 0)) | ((scenes >= 1) & (error > 0))
    return (error.masked_fill(harmless, 0).square().mean((1, 2)) + floor).log().mean()
