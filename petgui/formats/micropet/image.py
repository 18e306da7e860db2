"""Images, of one frame or several."""

from dataclasses import replace
from datetime import timedelta

from petgui.formats.interfile.header import check_length, read_values
from petgui.formats.micropet.header import Block, Header
from petgui.model.errors import InputError
from petgui.model.exam import Exam, known, mean_decay_delay
from petgui.model.progress import Progress
from petgui.model.volume import (
    Calibration,
    Series,
    Subject,
    Units,
    Volume,
    check_image_size,
    grid_in_scanner,
    image_of_frames,
)

MU_MAP = 8
_BQ_PER_ML = {1: 37.0, 2: 1.0}


def _calibration(main: Block, frame: Block, units: Units, exam: Exam) -> Calibration:
    found = replace(Calibration.of(units), is_attenuation_corrected=main.integer("attenuation_applied", 1) > 0)
    if not exam.scan_time or not main.text("decay_correction_applied"):
        return found
    if main.integer("decay_correction_applied"):
        return replace(found, decay="START", references=(exam.scan_time,), basis="the scan time")
    if not (frame_s := frame.frame_s()):
        return found
    mean_time = (
        exam.scan_time + timedelta(seconds=frame_s[0]) + mean_decay_delay(frame_s[1] - frame_s[0], exam.half_life_s)
    )
    return replace(
        found, decay="NONE", references=(mean_time,), basis="the frame's mean time, without decay correction"
    )


def read(header: Header, progress: Progress) -> Volume | Series:
    main, exam, data, dtype = header.main, header.exam(), header.data_file(), header.dtype()
    shape = tuple(main.integer(f"{axis}_dimension") for axis in "zyx")
    check_image_size((len(header.frames), *shape))
    if len({frame.text("bed") for frame in header.frames}) > 1:
        raise InputError("it holds several bed positions. Assemble them on the scanner first")
    older = {"x": "pixel_size", "y": "pixel_size", "z": "axial_plane_size"}  # in cm
    spacing_mm = [main.number(f"pixel_size_{axis}", 0) or 10 * main.number(key) for axis, key in older.items()]
    grid = grid_in_scanner(shape, spacing_mm, None, False)
    to_activity = main.number("calibration_factor", 0) * _BQ_PER_ML.get(main.integer("calibration_units", 0), 0)
    to_units = known(to_activity / exam.branching_fraction) if exam.branching_fraction else None
    units: Units = "1/cm" if main.integer("file_type") == MU_MAP else "Bq/ml" if to_units else "arbitrary"
    volumes, subject = [], Subject(identifier=main.text("subject_identifier"))
    progress.start("Reading the images", len(header.frames))
    for number, frame in enumerate(header.frames):
        offset = frame.offset(number * grid.size * dtype.itemsize)
        check_length(data, offset + grid.size * dtype.itemsize)
        scale = frame.number("scale_factor", 1) * (to_units if to_units and units == "Bq/ml" else 1)
        with data.open() as stream:
            stream.seek(offset)
            values = read_values(stream, dtype, shape, scale).copy()
        volumes.append(
            Volume(values, grid, units, exam, (data.path,), _calibration(main, frame, units, exam), subject=subject)
        )
        progress.advance()
    return image_of_frames(volumes, [frame.frame_s() for frame in header.frames])
