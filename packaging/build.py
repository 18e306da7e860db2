"""`python packaging/build.py linux|windows|macos` leaves that system's installers in dist/."""

import os
import re
import shutil
import sys
from pathlib import Path

from bundle import HERE, PYTHON, ROOT, System, bundle, remove, run

VERSION = re.search(r'__version__ = "(.+)"', (ROOT / "petgui" / "__init__.py").read_text())[1]
DIST = ROOT / "dist"


def _fill(template: Path, target: Path, **values: object) -> None:
    text = template.read_text()
    for name, value in (values | {"VERSION": VERSION, "PYTHON": PYTHON}).items():
        text = text.replace(f"@{name}@", str(value))
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(text)
    target.chmod(0o755 if text.startswith("#!") else 0o644)


def linux(stage: Path) -> None:
    own, program, share = HERE / "linux", stage / "opt" / "petgui", stage / "usr" / "share"
    bundle(System("linux-64", "x86_64-manylinux_2_34"), program)
    # Qt brings in the system's copies of these libraries, which may be older than Python's modules need.
    (program / f"lib/python{PYTHON}/site-packages/own-libraries.pth").write_text("import pyexpat, zlib, _lzma, _zstd\n")
    for name in ("petgui", "add-to-menu", "petgui.desktop"):
        _fill(own / name, program / name)
    shutil.copy(ROOT / "resources" / "icons" / "petgui.svg", program)
    run("chmod", "-R", "u=rwX,go=rX", program)
    tarball = DIST / f"petgui-{VERSION}-linux-x86_64.tar.xz"
    run(
        "tar",
        "--use-compress-program=xz -3 -T0",
        "--owner=0",
        "--group=0",
        "-cf",
        tarball,
        "-C",
        program.parent,
        "petgui",
    )

    _fill(own / "petgui.desktop", share / "applications" / "petgui.desktop")
    _fill(program / "petgui.svg", share / "icons" / "hicolor" / "scalable" / "apps" / "petgui.svg")
    _fill(program / "licences" / "NOTICE.txt", share / "doc" / "petgui" / "copyright")
    (stage / "usr" / "bin").mkdir()
    (stage / "usr" / "bin" / "petgui").symlink_to("/opt/petgui/petgui")
    for_qt = re.search(r'qt="(.+?)"', (ROOT / "scripts" / "system-packages.sh").read_text(), re.DOTALL)[1].split()
    size_kb = sum(path.lstat().st_size for path in stage.rglob("*")) // 1024
    for name in ("control", "postinst", "prerm"):
        _fill(own / name, stage / "DEBIAN" / name, FOR_QT=", ".join(for_qt), SIZE_KB=size_kb)
    run("dpkg-deb", "--root-owner-group", "-Zxz", "-z3", "--build", stage, DIST / f"petgui_{VERSION}_amd64.deb")


def windows(stage: Path) -> None:
    bundle(System("win-64", "x86_64-pc-windows-msvc", "Lib"), stage / "petgui")
    for name in ("petgui.ico", "petgui.cmd"):
        shutil.copy(HERE / "windows" / name, stage / "petgui")
    _fill(HERE / "windows" / "installer.nsi", stage / "installer.nsi", OUTPUT=DIST / f"petgui-{VERSION}-setup.exe")
    run("makensis", "-V2", stage / "installer.nsi")


def macos(stage: Path) -> None:
    own, contents = HERE / "macos", stage / "petgui.app" / "Contents"
    os.environ["MACOSX_DEPLOYMENT_TARGET"] = "15.0"
    bundle(System("osx-arm64", "aarch64-apple-darwin"), contents / "Resources")
    _fill(own / "petgui", contents / "MacOS" / "petgui")
    _fill(own / "Info.plist", contents / "Info.plist")
    shutil.copy(own / "petgui.icns", contents / "Resources")
    (stage / "Applications").symlink_to("/Applications")
    run("codesign", "--force", "--deep", "--sign", "-", contents.parent)
    run("hdiutil", "create", "-ov", "-volname", "petgui", "-srcfolder", stage, DIST / f"petgui-{VERSION}-arm64.dmg")


if __name__ == "__main__":
    build = {each.__name__: each for each in (linux, windows, macos)}[sys.argv[1]]
    os.umask(0o022)
    DIST.mkdir(exist_ok=True)
    remove(ROOT / "build" / sys.argv[1])
    build(ROOT / "build" / sys.argv[1])
