"""Scans of a point source in each raw format, written from the formats' descriptions and never by the program."""

import struct

import numpy as np
import petsird
import uproot

POINT_MM = np.array([17.0, -9.0, 6.0])
# Twelve flat blocks of 8 x 5 crystals, twice along the axis, with gaps both ways.
SECTORS, ACROSS, MODULES, ALONG = 12, 8, 2, 5
RADIUS_MM, PITCH_MM, MODULE_PITCH_MM = 68.0, 4.0, 24.0
DESCRIPTION = "rings=12,crystals_per_ring=96,inner_radius_mm=68,ring_pitch_mm=3.7"


def hits_mm(count, radius_mm, half_length_mm, point_mm=POINT_MM):
    """Where the two photons of each decay meet a cylinder about Z: (event, photon, axis)."""
    direction = np.random.default_rng(0).normal(size=(count, 3))
    a, b = (direction[:, :2] ** 2).sum(1), direction[:, :2] @ point_mm[:2]
    root = np.sqrt(b**2 - a * (point_mm[:2] @ point_mm[:2] - radius_mm**2))
    hits = point_mm + np.stack([root - b, -root - b], 1)[..., None] / a[:, None, None] * direction[:, None]
    return hits[(abs(hits[..., 2]) < half_length_mm).all(1)]


def crystals_mm():
    """By (sector, module, along, across), with sector 0 on +X."""
    sector, module, along, across = np.indices((SECTORS, MODULES, ALONG, ACROSS))
    around = (RADIUS_MM + 1j * PITCH_MM * (across - (ACROSS - 1) / 2)) * np.exp(2j * np.pi * sector / SECTORS)
    z = MODULE_PITCH_MM * (module - (MODULES - 1) / 2) + PITCH_MM * (along - (ALONG - 1) / 2)
    return np.stack([around.real, around.imag, z], -1)


def crystal_pairs(count=60_000):
    """Flat indices into `crystals_mm`, of the events in which both photons meet a crystal."""
    from scipy.spatial import KDTree

    distances, found = KDTree(crystals_mm().reshape(-1, 3)).query(hits_mm(count, RADIUS_MM + 0.6, 22))
    return found[(distances < 0.7 * PITCH_MM).all(1)]


def write_gate(path, pairs, delayeds=0, tree="Coincidences"):
    """The events are out of order, as in files that were merged."""

    def columns(some):
        found = {}
        for photon, crystals in zip("12", some.T, strict=True):
            sector, module, crystal = np.unravel_index(crystals, (SECTORS, MODULES, ALONG * ACROSS))
            positions = crystals_mm().reshape(-1, 3)[crystals].astype(np.float32)
            found |= {f"globalPos{axis}{photon}": positions[:, at] for at, axis in enumerate("XYZ")}
            ids = {"rsectorID": sector, "moduleID": module, "crystalID": crystal}
            found |= {name + photon: values.astype(np.int32) for name, values in ids.items()}
            found[f"time{photon}"] = np.roll(np.linspace(0, 1.9995, len(some)), 100)
            found[f"energy{photon}"] = np.where(np.arange(len(some)) % 4, 0.511, 0.3).astype(np.float32)
        return found

    with uproot.recreate(path) as file:
        for name, some in {tree: pairs, "delay": pairs[:delayeds]}.items():
            if len(some):
                file.mktree(name, {key: values.dtype for key, values in columns(some).items()}).extend(columns(some))
    return path


LMF_HEADER = f"""ring diameter: {2 * RADIUS_MM / 10 - 1} cm
crystal radial size: 10 mm
rsector azimuthal pitch: {360 / SECTORS} degree
module axial pitch: {MODULE_PITCH_MM / 10} cm
crystal axial pitch: {PITCH_MM} mm
crystal tangential pitch: {1000 * PITCH_MM} mum
clock time step: 1 ps
azimuthal step: 0 degree
"""


def write_lmf(path, pairs, as_singles):
    """Ids have 6, 2, 1, 6 and 1 bits. A count-rate record follows every 1,000th event."""

    def packed(sector, module, crystal):
        return sector << 10 | module << 8 | crystal << 1

    counts = packed(SECTORS - 1, MODULES - 1, ACROSS * ALONG - 1), packed(SECTORS - 1, 0, ACROSS - 1)
    pattern = 0x0600 if as_singles else 0x0E00
    parts = [struct.pack(">7H", 0xFC81, *counts, packed(0, MODULES - 1, ALONG - 1), 2, pattern, 0x8100)]
    for number, ids in enumerate(packed(*np.unravel_index(pairs, (SECTORS, MODULES, ALONG * ACROSS))).tolist()):
        if as_singles:  # the later one comes first
            parts += [
                struct.pack(">QHB", 10**8 * number + late, id_, 170) for late, id_ in zip((900, 0), ids, strict=True)
            ]
        else:
            parts.append(struct.pack(">I2H2B", number // 10 << 8, *ids, 170, 170))
        parts += [b"\x80\0\0\0\xff\xff"] * (number % 1000 == 0)
    path.write_bytes(b"".join(parts))
    path.with_suffix(".cch").write_text(LMF_HEADER)
    return path


def write_petsird(path, pairs, delayeds=0):
    """With two energy bins and three time-of-flight bins."""

    def moved(offset, angle=0.0):
        turn = np.array([[np.cos(angle), -np.sin(angle), 0], [np.sin(angle), np.cos(angle), 0], [0, 0, 1]])
        return petsird.RigidTransformation(matrix=np.c_[turn, offset].astype(np.float32))

    corners = [
        petsird.Coordinate(c=np.array(each, np.float32) * [10, 3, 3] - [0, 1.5, 1.5]) for each in np.ndindex(2, 2, 2)
    ]
    corners = [petsird.Coordinate(c=each.c.astype(np.float32)) for each in corners]
    in_module = crystals_mm()[0, 0].reshape(-1, 3) - [5, 0, crystals_mm()[0, 0, ..., 2].mean()]
    elements = petsird.ReplicatedBoxSolidVolume(
        object=petsird.BoxSolidVolume(shape=petsird.BoxShape(corners=corners)), transforms=list(map(moved, in_module))
    )
    places = [
        moved([0, 0, MODULE_PITCH_MM * (m - 0.5)], 2 * np.pi * s / SECTORS) for s, m in np.ndindex(SECTORS, MODULES)
    ]
    modules = petsird.ReplicatedDetectorModule(
        object=petsird.DetectorModule(detecting_elements=elements), transforms=places
    )
    scanner = petsird.ScannerInformation(
        model_name="blocks",
        scanner_geometry=petsird.ScannerGeometry(replicated_modules=[modules]),
        tof_bin_edges=[[petsird.BinEdges(edges=np.linspace(-90, 90, 4, dtype=np.float32))]],
        event_energy_bin_edges=[petsird.BinEdges(edges=np.array([400, 500, 600], np.float32))],
    )
    events = [
        petsird.CoincidenceEvent(detection_bins=[2 * max(each) + 1, 2 * min(each)], tof_idx=n % 3)
        for n, each in enumerate(pairs.tolist())
    ]
    blocks = [
        petsird.EventTimeBlock(
            time_interval=petsird.TimeInterval(start=100 * n, stop=100 * n + 100),
            prompt_events=[[events[n::20]]],
            delayed_events=[[events[:delayeds][n::20]]],
        )
        for n in range(20)
    ]
    with petsird.BinaryPETSIRDWriter(str(path)) as writer:
        writer.write_header(petsird.Header(scanner=scanner))
        writer.write_time_blocks([petsird.TimeBlock.ExternalSignalTimeBlock(petsird.ExternalSignalTimeBlock())])
        writer.write_time_blocks(list(map(petsird.TimeBlock.EventTimeBlock, blocks)))
    return path


def micropet_header(path, main, frames=()):
    def block(lines):
        pairs = lines.items() if isinstance(lines, dict) else lines
        return "".join(f"#\n# about {key}\n#\n{key} {value}\n" for key, value in pairs) + "end_of_header\n"

    main = [("version", "001.910"), ("file_name", "C:\\gone\\other.img"), ("total_frames", len(frames)), *main]
    header = path.with_name(path.name + ".hdr")
    header.write_text("".join(map(block, [main, *frames])))
    return header


def write_inveon(path, count=100_000, delayeds=0):
    """Crystal c of ring r is at angle 2 pi c / 320 from the top, and r pitches along. A tick follows each event."""
    hits = hits_mm(count, 85.08, 63.6)
    crystals = np.rint(np.arctan2(hits[..., 0], -hits[..., 1]) * 320 / (2 * np.pi)).astype(int) % 320
    ids = np.rint(39.5 - hits[..., 2] / 1.59).astype(int) * 320 + crystals
    events = ids[:, 0] | ids[:, 1] << 19 | (np.arange(len(ids)) >= delayeds) << 42 | np.arange(len(ids)) % 8 << 44
    packets = np.column_stack([events, np.full(len(ids), 0xA0 << 36)]).astype("<u8").reshape(-1, 1)
    path.write_bytes(packets.view(np.uint8)[:, :6].tobytes())
    micropet_header(path, [("model", 5001), ("file_type", 1), ("isotope", "F-18")])
    return len(ids)


def write_micropet_sinogram(path, layout, frames, first_sign=-1, by_view=False, geometry=True):
    """`frames` are (event type, start, values in the program's order of planes)."""
    middle, first = len(layout.segments) // 2, layout.first_planes
    order = [middle, *(middle + sign * k for k in range(1, middle + 1) for sign in (first_sign, -first_sign))]
    segments = [values[first[i] : first[i + 1]].swapaxes(0, int(by_view)) for *_, values in frames for i in order]
    path.write_bytes(b"".join(each.astype(">i2").tobytes() for each in segments))
    scanner = layout.scanner
    main = {"model": 0, "file_type": 2, "data_type": 6, "data_order": int(not by_view), "span": layout.span}
    main |= {"ring_difference": layout.max_ring_difference, "x_dimension": layout.bins, "y_dimension": layout.views}
    if geometry:
        main |= {"axial_blocks": 1, "axial_crystals_per_block": scanner.rings, "radius": scanner.inner_radius_mm / 10}
        main |= {"transaxial_blocks": scanner.crystals_per_ring // 8, "transaxial_crystals_per_block": 8}
        main |= {
            "axial_crystal_pitch": scanner.ring_pitch_mm / 10,
            "depth_of_interaction": scanner.interaction_depth_mm / 10,
        }
    deltas = [
        ("delta_elements", f"{k} {(1 + (k > 0)) * layout.segments[middle + k].planes}") for k in range(middle + 1)
    ]
    blocks = [
        {
            "frame": n,
            "event_type": kind,
            "frame_start": start,
            "frame_duration": 60,
            "data_file_pointer": f"0 {2 * n * layout.size}",
        }
        for n, (kind, start, _) in enumerate(frames)
    ]
    return micropet_header(path, [*main.items(), *deltas], blocks)


def write_micropet_image(path, frames):
    """Stored values are half of nCi/ml, before a calibration factor of 2 and a branching fraction of 0.5."""
    path.write_bytes(np.asarray(frames, "<f4").tobytes())
    main = {"model": 5001, "file_type": 5, "data_type": 4, "calibration_factor": 2, "calibration_units": 1}
    main |= dict(zip(["z_dimension", "y_dimension", "x_dimension"], frames[0].shape, strict=True))
    main |= {"pixel_size": 0.08, "axial_plane_size": 0.12, "isotope_branching_fraction": 0.5, "isotope_half_life": 3600}
    main |= {
        "dose": 0.2,
        "dose_units": 1,
        "subject_weight": 25,
        "subject_weight_units": 1,
        "decay_correction_applied": 1,
    }
    main |= {
        "injection_time": "Tue Mar 3 09:00:00 2020",
        "scan_time": "Tue Mar  3 10:00:00 2020",
        "study": "Souris à jeun",
    }
    blocks = [{"frame": n, "frame_start": 60 * n, "frame_duration": 60, "scale_factor": 2} for n in range(len(frames))]
    return micropet_header(path, list(main.items()), blocks)


def write_ecat(path, stored, is_calibrated, orientation=3):
    """Voxels of 2, 3 and 4 mm; a scale factor of 0.5, and a calibration factor of 10."""
    main, directory, head = bytearray(512), bytearray(512), bytearray(512)
    main[:9], main[466:471] = b"MATRIX72v", b"Bq/cc"
    for offset, kind, value in [
        (50, "h", 7),
        (144, "f", 10),
        (148, "h", is_calibrated),
        (330, "h", orientation),
        (354, "h", 1),
    ]:
        struct.pack_into(f">{kind}", main, offset, value)
    struct.pack_into(">8i", directory, 0, 30, 2, 0, 1, 0x01010001, 3, 4, 1)
    struct.pack_into(">5h", head, 0, 6, 3, *stored.shape[::-1])
    struct.pack_into(">f", head, 26, 0.5)
    struct.pack_into(">3f2I", head, 34, 0.2, 0.3, 0.4, 60000, 0)
    path.write_bytes(main + directory + head + stored.astype(">i2").tobytes())
    return path
