name: Installers
on:
  workflow_dispatch:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { system: linux, runner: ubuntu-latest }
          - { system: windows, runner: windows-latest }
          - { system: macos, runner: macos-latest }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - uses: mamba-org/setup-micromamba@v2
      - run: python -m pip install uv
      - if: matrix.system == 'windows'
        run: |
          choco install nsis --yes
          "C:\Program Files (x86)\NSIS" >> $env:GITHUB_PATH
      - run: python packaging/build.py ${{ matrix.system }}

      - if: matrix.system == 'linux'
        run: |
          sudo apt-get update
          sudo apt-get install -y debootstrap debian-archive-keyring
          sudo packaging/linux/try-in-clean-root.sh dist/*.deb build/clean-root
      - if: matrix.system == 'windows'
        run: |
          Start-Process (Get-Item dist\*.exe) /S -Wait
          & "$env:LOCALAPPDATA\Programs\petgui\petgui.cmd" self-test
      - if: matrix.system == 'macos'
        run: |
          hdiutil attach dist/*.dmg
          /Volumes/petgui/petgui.app/Contents/MacOS/petgui self-test

      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.system }}
          path: dist/
