"""The channelised Hotelling observer, for a lesion at a known place."""

import numpy as np
from numpy.typing import NDArray

LEAST_IMAGES_PER_CHANNEL = 10  # in each class; with fewer the template is noisy, and performance reads low


def hotelling_template(absent: NDArray[np.float64], present: NDArray[np.float64]) -> NDArray[np.float64]:
    """h = K^-1 dv, from responses by (image, channel). K is the mean of the two classes' covariances."""
    covariance = (np.cov(absent, rowvar=False) + np.cov(present, rowvar=False)) / 2
    return np.asarray(np.linalg.lstsq(covariance, present.mean(axis=0) - absent.mean(axis=0))[0], np.float64)


def detectability(absent: NDArray[np.float64], present: NDArray[np.float64]) -> float:
    """d' of the two classes' ratings."""
    return float((present.mean() - absent.mean()) / np.sqrt((absent.var(ddof=1) + present.var(ddof=1)) / 2))
