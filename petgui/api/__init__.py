"""The Python interface. The command line and the window run the same functions.

Wherever data are taken, a path will do as well as an opened value. Bad input raises `InputError`.
`threads` defaults to every core, and a `Progress` reports on a job and can cancel it.
"""

from petgui.analysis.findings import ExamSettings, Findings
from petgui.analysis.measurable import Measurable
from petgui.analysis.nema import PhantomCheck, PhantomSettings
from petgui.analysis.response import FollowUp, FollowUpSettings
from petgui.analysis.shortening import ShorterScan
from petgui.analysis.suv import SuvFactor, as_suv, suv_factor
from petgui.api.detecting import (
    ReaderResults,
    analyze_readers,
    design_readers,
    detect,
    export_ratings,
    hand_out,
    merge_answers,
    read_ratings,
    reproduce_detectability,
)
from petgui.api.drawing import figure, figure_names, save_tables, self_test
from petgui.api.files import contents, convert, info, load, load_scans, open_study, save, simulate
from petgui.api.images import calibrate, corrections, recon, recon_iterations
from petgui.api.measuring import (
    follow_up,
    measure,
    open_exam,
    phantom_check,
    read_targets,
    report,
    report_names,
    save_answer,
    shorter_scan,
)
from petgui.api.noise import (
    bootstrap,
    check_methods,
    compare,
    export,
    import_replicates,
    reproduce_bootstrap,
    resample,
    split,
    tables,
)
from petgui.figures.settings import FigureSettings
from petgui.figures.tables import ResultTable
from petgui.formats.opening import OpenSettings
from petgui.model.errors import Cancelled, InputError
from petgui.model.lesion import Lesion
from petgui.model.normalisation import Normalisation
from petgui.model.progress import Progress
from petgui.model.ratings import Ratings
from petgui.model.scan import Scan
from petgui.model.target import Target
from petgui.model.volume import Grid, Series, Volume
from petgui.observers.analysis import AnalysisSettings
from petgui.observers.protocol import DesignSettings
from petgui.observers.reading import ObserverSettings
from petgui.recon.settings import ReconSettings
from petgui.simulation.acquisition import SimulationSettings
from petgui.study.bootstrap_settings import BootstrapSettings
from petgui.study.calibration import Calibrated, CalibrateSettings
from petgui.study.comparison import Comparison
from petgui.study.comparison_settings import CompareSettings, RegionSettings
from petgui.study.conversion import ConvertSettings
from petgui.study.correction_inputs import CorrectionInputs
from petgui.study.detectability_paper import DetectabilityPaperSettings
from petgui.study.folder import Study
from petgui.study.imported import ImportSettings
from petgui.study.method_check import CheckSettings
from petgui.study.replicate_files import ResampleSettings
from petgui.study.reproduction import ReproduceSettings
from petgui.study.review import Review
from petgui.study.run import Run
from petgui.study.scoring import SweepResult
from petgui.study.shorter_scan import CutSettings
from petgui.study.splitting import SplitSettings
from petgui.study.sweep_settings import ScatterSettings, SweepSettings
from petgui.study.voxel import VoxelNoise, voxel_noise

__all__ = [
    "AnalysisSettings",
    "BootstrapSettings",
    "CalibrateSettings",
    "Calibrated",
    "Cancelled",
    "CheckSettings",
    "CompareSettings",
    "Comparison",
    "ConvertSettings",
    "CorrectionInputs",
    "CutSettings",
    "DesignSettings",
    "DetectabilityPaperSettings",
    "ExamSettings",
    "FigureSettings",
    "Findings",
    "FollowUp",
    "FollowUpSettings",
    "Grid",
    "ImportSettings",
    "InputError",
    "Lesion",
    "Measurable",
    "Normalisation",
    "ObserverSettings",
    "OpenSettings",
    "PhantomCheck",
    "PhantomSettings",
    "Progress",
    "Ratings",
    "ReaderResults",
    "ReconSettings",
    "RegionSettings",
    "ReproduceSettings",
    "ResampleSettings",
    "ResultTable",
    "Review",
    "Run",
    "Scan",
    "ScatterSettings",
    "Series",
    "ShorterScan",
    "SimulationSettings",
    "SplitSettings",
    "Study",
    "SuvFactor",
    "SweepResult",
    "SweepSettings",
    "Target",
    "Volume",
    "VoxelNoise",
    "analyze_readers",
    "as_suv",
    "bootstrap",
    "calibrate",
    "check_methods",
    "compare",
    "contents",
    "convert",
    "corrections",
    "design_readers",
    "detect",
    "export",
    "export_ratings",
    "figure",
    "figure_names",
    "follow_up",
    "hand_out",
    "import_replicates",
    "info",
    "load",
    "load_scans",
    "measure",
    "merge_answers",
    "open_exam",
    "open_study",
    "phantom_check",
    "read_ratings",
    "read_targets",
    "recon",
    "recon_iterations",
    "report",
    "report_names",
    "reproduce_bootstrap",
    "reproduce_detectability",
    "resample",
    "save",
    "save_answer",
    "save_tables",
    "self_test",
    "shorter_scan",
    "simulate",
    "split",
    "suv_factor",
    "tables",
    "voxel_noise",
]
