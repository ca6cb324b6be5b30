"""The KL prior of Jacome et al. on the distribution of each measurement."""

from torch import Tensor
from torch.distributions import Normal, kl_divergence


def gaussian_kl(measurements: Tensor, pixels: int, mean: float, spread: float) -> Tensor:
    """KL(N(μ, σ) ‖ N(mean, spread)), averaged over the columns of (batch, count) measurements.

    μ and σ are each measurement's mean and standard deviation over the batch, in units of
    √pixels: what a pattern of unit length would measure. One prior then suits every size.
    """
    scaled = measurements / pixels**0.5
    batch = Normal(scaled.mean(0), (scaled.var(0) + 1e-8).sqrt())
    return kl_divergence(batch, Normal(mean, spread)).mean()
