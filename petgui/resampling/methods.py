"""The table of resampling methods."""

from petgui.resampling import events, fitted, parametric, rows
from petgui.resampling.base import Draw, Originals, Resampling


def _as_they_are(originals: Originals) -> Draw:
    return lambda replicate, rng: originals.load(replicate)


RESAMPLINGS = {
    "model": Resampling("Redraw a smooth fit (MODEL)", "MODEL", 5, fitted.prepare),
    "lmnp": Resampling("Redraw events (LMNP)", "LMNP", 1, events.prepare),
    "sp": Resampling("Redraw each bin's count (SP)", "SP", 2, parametric.prepare),
    "snp": Resampling("Mix rows of several scans (SNP)", "SNP", 3, rows.prepare, 2, rows.variance_scale),
    "split": Resampling("Cut into shorter scans", "Split", 6, _as_they_are, 2, reads_scans=True),
    "repeats": Resampling("Repeated scans as they are", "Repeats", 4, _as_they_are, 2, reads_scans=True),
}
