"""The KL priors of Jacome et al. on the distribution of each measurement."""

from torch import Tensor
from torch.distributions import Distribution, Laplace, Normal, kl_divergence

from spc_training.settings import Prior


def prior_divergence(values: Tensor, kind: Prior, mean: float, spread: float) -> Tensor:
    """KL(batch ‖ prior), averaged over the columns of (batch, count) values.

    Each column is fitted with the prior's family: its mean, and its standard deviation for the
    Gaussian or its mean absolute deviation for the Laplacian.
    """
    if kind == "none":
        return values.new_zeros(())
    centre = values.mean(0)
    wanted = values.new_tensor(mean), values.new_tensor(spread)
    pair: tuple[Distribution, Distribution]
    if kind == "gaussian":
        pair = Normal(centre, (values.var(0) + 1e-8).sqrt(), False), Normal(*wanted, False)
    else:
        deviation = (values - centre).abs().mean(0) + 1e-4
        pair = Laplace(centre, deviation, False), Laplace(*wanted, False)
    return kl_divergence(*pair).mean()
