#!/usr/bin/env python3
"""Builds this system's release archive and wheel into target/archives. See docs/install.md."""

from __future__ import annotations

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
EXE = sysconfig.get_config_var("EXE") or ""
# They link ggml, which picks its instructions when it is built.
ARITHMETIC = ["hermes-engine-llama", "hermes-engine-whisper"]
ENGINES = [*ARITHMETIC, "hermes-engine-piper", "hermes-engine-services"]
AVX2 = ["SSE42", "AVX", "AVX2", "BMI2", "F16C", "FMA"]
NEWER = ["NATIVE", "AVX_VNNI", "AVX512", "AVX512_VBMI", "AVX512_VNNI", "AVX512_BF16"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-wheel", action="store_true", help="build only the archive")
    wants_wheel = not parser.parse_args().no_wheel
    os.chdir(ROOT)
    if os.name == "posix":
        run("scripts/setup")
    system = next(line[6:] for line in ask("rustc", "-vV").splitlines() if line.startswith("host: "))
    metadata = json.loads(
        ask("cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", system)
    )
    version = next(package["version"] for package in metadata["packages"] if package["name"] == "hermes-cli")
    target = Path(metadata["target_directory"])
    output = target / "archives"
    folder = output / f"hermes-{version}-{system}"
    shutil.rmtree(output, ignore_errors=True)
    folder.mkdir(parents=True)

    add_host(folder, target)
    add_engines(folder, target / "baseline", ENGINES, [], "")
    if system.startswith("x86_64"):
        add_engines(folder, target / "avx2", ARITHMETIC, AVX2, "-avx2")
    for name in ("README.md", "README.zh.md", "LICENSE-APACHE", "LICENSE-MIT"):
        shutil.copy(name, folder)
    for name in ("docs", "examples"):
        shutil.copytree(name, folder / name, ignore=shutil.ignore_patterns("data", "__pycache__", ".env"))
    (folder / "THIRD-PARTY.txt").write_text(notices(metadata["packages"]), encoding="utf-8")
    print(shutil.make_archive(str(folder), "zip" if EXE else "gztar", output, folder.name))
    if wants_wheel:
        build_wheel(folder, output)


def add_host(folder: Path, target: Path) -> None:
    # Any other selection gives the crates other features, and so other names than `crates/cli/hot.txt` has.
    run("cargo", "build", "--locked", "--profile=dist", "--bin=hermes")
    host = shutil.copy(target / f"dist/hermes{EXE}", folder)
    if os.name == "posix":
        run("strip", host)


def add_engines(folder: Path, target: Path, names: list[str], instructions: list[str], suffix: str) -> None:
    """Each build has its own target folder, since cargo doesn't notice a change in ggml's switches."""
    switches = {f"GGML_{name}": "ON" if name in instructions else "OFF" for name in AVX2 + NEWER}
    packages = [f"--package={name}" for name in names]
    run("cargo", "build", "--locked", "--release", f"--target-dir={target}", *packages, **switches)
    for name in names:
        shutil.copy(target / f"release/{name}{EXE}", folder / f"{name}{suffix}{EXE}")


def build_wheel(folder: Path, output: Path) -> None:
    settings = ["profile=dist", f"executables={folder}"]
    library, version = platform.libc_ver()
    if library == "glibc":
        settings.append(f"compatibility=manylinux_{version.replace('.', '_')}")
    python = ".tools/build/bin/python" if os.name == "posix" else sys.executable
    options = [f"--config-settings={setting}" for setting in settings]
    run(python, "-m", "pip", "wheel", "--verbose", "--no-deps", f"--wheel-dir={output}", *options, ".")
    print(*output.glob("*.whl"))


def notices(packages: list[dict[str, Any]]) -> str:
    """Each crate with its licence and its source, and then each distinct licence file that they hold."""
    listed, holders = [], dict[str, list[str]]()
    for package in (package for package in packages if package["source"]):
        name, root = f"{package['name']} {package['version']}", Path(package["manifest_path"]).parent
        listed.append(f"{name}: {package['license']}, {package['repository'] or 'no repository'}\n")
        # One level down are those of the C libraries that a crate carries.
        for file in sorted([*root.glob("*"), *root.glob("*/*")]):
            if file.is_file() and file.name.upper().startswith(("LICEN", "COPYING", "NOTICE", "UNLICENSE")):
                holders.setdefault(file.read_text(encoding="utf-8", errors="replace"), []).append(name)
    texts = [f"\n{'=' * 80}\n{', '.join(names)}\n\n{text}" for text, names in holders.items()]
    return "".join(["Hermes is built from these crates, unchanged.\n\n", *listed, *texts])


def run(*command: str | Path, **variables: str) -> None:
    if subprocess.run(command, env={**os.environ, **variables}).returncode != 0:
        sys.exit(f"`{' '.join(map(str, command))}` failed; the cause is above")


def ask(*command: str) -> str:
    return subprocess.check_output(command, encoding="utf-8")


if __name__ == "__main__":
    main()
