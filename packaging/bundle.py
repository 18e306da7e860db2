"""Lays out what every installer carries: Python, the locked libraries, petgui, and their licences."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
PYTHON = (ROOT / ".python-version").read_text().strip()

# Leaving out readline also leaves out the only part of Python that is under the GPL.
_UNUSED_PACKAGES = {"readline", "ncurses", "tk", "ld_impl_linux-64", "binutils_impl_linux-64", "pip", "sqlite"}
_UNUSED_PATHS = """include share etc man libs conda-meta Library/include Library/lib Library/share
    lib/cmake lib/pkgconfig lib/libpython*.so* **/*.a **/*.pdb **/__pycache__
    lib/python*/config-* lib/python*/lib-dynload/readline*"""
_UNUSED_IN_PYTHON = ["test", "idlelib", "tkinter", "turtledemo", "ensurepip"]
_UNUSED_IN_QT = re.compile(
    r"qml|quick|designer|labs|lottie|help|sql|assistant|linguist|lupdate|lrelease|compositor|eglfs|egldevice|qpdf|"
    r"vnc|"
    r"vectorimage|virtualkeyboard|opengl32sw|^translations$|^(include|glue|typesystems|metatypes|libexec)$|\.pyi$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class System:
    conda: str
    wheels: str
    library: str = f"lib/python{PYTHON}"


def run(*command: object, **options: object) -> None:
    subprocess.run(list(map(str, command)), check=True, **options)


def remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)


def _add_python(system: System, folder: Path) -> list[str]:
    """Returns a line for each part. conda-forge's Python runs from any folder."""
    options = ["--yes", "--quiet", "--always-copy", "--override-channels", "--channel", "conda-forge"]
    run("micromamba", "create", *options, "--platform", system.conda, "--prefix", folder, f"python={PYTHON}=*_cp*")
    lines = []
    for record in (json.loads(path.read_text()) for path in sorted(folder.glob("conda-meta/*.json"))):
        if record["name"] in _UNUSED_PACKAGES:
            for name in record["files"]:
                remove(folder / name)
            continue
        lines.append(f"{record['name']} {record['version']}: {record.get('license')}")
        if (texts := Path(record["extracted_package_dir"]) / "info" / "licenses").is_dir():
            shutil.copytree(texts, folder / "licences" / record["name"])
    for path in [path for pattern in _UNUSED_PATHS.split() for path in folder.glob(pattern)]:
        remove(path)
    for name in [*_UNUSED_IN_PYTHON, "site-packages"]:
        remove(folder / system.library / name)
    return lines


def _add_libraries(system: System, site: Path) -> list[str]:
    """Their licence texts are in their own dist-info folders."""
    install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--link-mode", "copy", "--no-deps"]
    install += ["--python", sys.executable, "--target", site]
    locked = ["--only-binary", ":all:", "--require-hashes", "--requirements", HERE / "requirements.lock"]
    run(*install, "--python-platform", system.wheels, *locked)
    lines = [
        f"{each.name} {each.version}: {_licence(each.metadata)}"
        for each in sorted(distributions(path=[str(site)]), key=lambda each: each.name.lower())
    ]
    remove(ROOT / "build" / "lib")  # setuptools would add to what it built before
    run(*install, "--reinstall", ROOT)
    unused = [path for path in site.glob("PySide6/**/*") if _UNUSED_IN_QT.search(path.name)]
    unused += [path for path in site.glob("*/**/tests") if path.parent.name != "_core"]  # numpy.testing uses that one
    for path in [*unused, site / "bin", site / "pyqtgraph" / "examples", *site.glob("*.dist-info/direct_url.json")]:
        remove(path)
    return lines


def _licence(metadata) -> str:
    listed = [each.split(" :: ")[-1] for each in metadata.get_all("Classifier", []) if each.startswith("License")]
    written = metadata.get("License", "").strip().partition("\n")[0]
    return metadata.get("License-Expression") or ", ".join(listed) or written or "see its own folder"


def bundle(system: System, folder: Path) -> None:
    remove(folder)
    parts = [*_add_python(system, folder), *_add_libraries(system, folder / system.library / "site-packages")]
    (folder / "kernels").mkdir()  # the first user to compile them leaves a copy here
    shutil.copytree(HERE / "licences", folder / "licences", dirs_exist_ok=True)
    shutil.copy(ROOT / "resources" / "fonts" / "LICENSE.txt", folder / "licences" / "Inter.txt")
    with (folder / "licences" / "NOTICE.txt").open("a", encoding="utf-8") as notice:
        notice.writelines(f"{line}\n" for line in parts)
    # Installers change the files' times, and their users may not be able to write here.
    fixed = ["--invalidation-mode", "unchecked-hash", "-s", folder, "-x", r"\.tmpl\.py$"]
    run(sys.executable, "-W", "ignore", "-m", "compileall", "-q", "-j", "0", *fixed, folder / system.library)
