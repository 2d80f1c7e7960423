#!/usr/bin/env python3
"""Fetch the programs that furrow's demo and tests run, at pinned versions.

They come from conda-forge, through py-rattler, so neither conda nor root is
needed, and nothing is written outside DIR. conda-forge lacks alertmanager,
promtool and Chromium: they are those on the PATH, or else the system's apt
packages, unpacked. What checks the console's page comes from npm, as
javascript/package-lock.json pins it.

    DIR/bin/        the programs
    DIR/providers/  a filesystem mirror of providers
    DIR/tofurc      a CLI configuration that uses only that mirror
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import fcntl
import hashlib
import html
import importlib.util
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

RATTLER = "py-rattler==0.30.0"
OLDEST_PYTHON = (3, 10)
KUBERNETES = "1.34.3"
# Holds still the dependencies that no pin below names.
PUBLISHED_BEFORE = "2026-12-24T00:00:00+00:00"
# OpenTofu and Terraform each look for `hashicorp/NAME` under their own host.
PROVIDER_HOSTS = ("registry.opentofu.org", "registry.terraform.io")
NPM_FILES = ("javascript/package.json", "javascript/package-lock.json")


@dataclass(frozen=True)
class Group:
    """Packages that share one prefix, and the programs that DIR/bin shows."""

    name: str
    packages: tuple[str, ...]
    programs: tuple[str, ...]
    # The folder in DIR that gets its providers.
    mirror: str = "providers"
    # Each adds to the prefix, given a scratch folder, what conda-forge lacks.
    additions: tuple[Callable[[Path, Path], None], ...] = ()
    # Files beside this script that pin what the additions fetch.
    lock_files: tuple[str, ...] = ()


class FetchError(Exception):
    """A failure whose message tells a person what to do."""


def run(command: list[str], folder: Path) -> str:
    done = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        raise FetchError(f"{shlex.join(command)} failed:\n{done.stderr.strip()}")
    return done.stdout


def unpack_apt_packages(
    names: tuple[str, ...], scratch: Path, with_dependencies: bool = False
) -> Path:
    """With an index of its own if the system's won't do, so that it needs no root."""
    folder = scratch / names[0]
    (folder / "lists" / "partial").mkdir(parents=True)

    def download(apt: list[str]) -> None:
        wanted = set(names)
        if with_dependencies:  # Those that the system lacks.
            rehearsal = [*apt, "install", "--simulate", "--no-install-recommends"]
            steps = run([*rehearsal, *names], folder)
            wanted.update(re.findall(r"^Inst (\S+)", steps, re.MULTILINE))
        run([*apt, "download", *wanted], folder)

    try:
        download(["apt-get"])
    except FetchError:
        apt = ["apt-get", f"-oDir::State::Lists={folder}/lists"]
        apt += [f"-oDir::Cache={folder}"]
        # A source that is out of reach matters only if the download then fails.
        with contextlib.suppress(FetchError):
            run([*apt, "update"], folder)
        download(apt)
    for package in folder.glob("*.deb"):
        run(["dpkg-deb", "--extract", str(package), "files"], folder)
    return folder / "files"


def link_from_path(program: Path, *other_names: str) -> bool:
    """Whether the system has the program. It must, unless it has apt."""
    found = next(filter(None, map(shutil.which, (program.name, *other_names))), None)
    if found:
        program.symlink_to(os.path.realpath(found))
    elif not shutil.which("apt-get"):
        raise FetchError(f"this system has no apt: put {program.name} on the PATH")
    return found is not None


def add_promtool(prefix: Path, scratch: Path) -> None:
    program = prefix / "bin" / "promtool"
    if not link_from_path(program):
        files = unpack_apt_packages(("prometheus",), scratch)
        if not (files / "usr/bin/promtool").exists():  # Later releases split it off.
            files = unpack_apt_packages(("promtool",), scratch)
        shutil.move(files / "usr/bin/promtool", program)


def add_alertmanager(prefix: Path, scratch: Path) -> None:
    program = prefix / "bin" / "alertmanager"
    if link_from_path(program, "prometheus-alertmanager"):
        return
    files = unpack_apt_packages(("prometheus-alertmanager",), scratch)
    home = prefix / "alertmanager"
    shutil.move(files / "usr/share/prometheus", home)
    # Debian's build reads its templates from a fixed folder. A path of the same
    # length leads instead to the folder that the script below opens.
    fixed = b"/usr/share/prometheus/"
    code = (files / "usr/bin/prometheus-alertmanager").read_bytes()
    code = code.replace(fixed, b"/proc/self/fd/9".ljust(len(fixed), b"/"))
    (home / "server").write_bytes(code)
    folder = shlex.quote(str(home))
    program.write_text(f'#!/bin/sh\nexec {folder}/server "$@" 9<{folder}\n')
    for file in (home / "server", program):
        file.chmod(0o755)


def add_chromium(prefix: Path, scratch: Path) -> None:
    program = prefix / "bin" / "chromium"
    if link_from_path(program, "chromium-headless-shell", "google-chrome"):
        return
    names = ("chromium-headless-shell", "fonts-inter", "fonts-jetbrains-mono")
    home = prefix / "chromium"
    shutil.move(unpack_apt_packages(names, scratch, with_dependencies=True), home)
    fonts = f"<dir>{html.escape(str(home))}/usr/share/fonts</dir>"
    cache = '<cachedir prefix="xdg">fontconfig</cachedir>'
    (home / "fonts.conf").write_text(f"<fontconfig>{fonts}{cache}</fontconfig>\n")
    folders = {str(library.parent) for library in home.rglob("lib*.so*")}
    settings = [f"LD_LIBRARY_PATH={':'.join(sorted(folders))}"]
    settings += [f"FONTCONFIG_FILE={home}/fonts.conf"]
    write_launcher(program, settings, home / "usr/lib/chromium" / names[0])


def write_launcher(program: Path, settings: list[str], *command: Path) -> None:
    line = shlex.join(["env", *settings, *map(str, command)])
    program.write_text(f'#!/bin/sh\nexec {line} "$@"\n')
    program.chmod(0o755)


def add_npm_packages(prefix: Path, scratch: Path) -> None:
    for name in NPM_FILES:
        shutil.copy(Path(__file__).parent / name, prefix)
    node, modules = prefix / "bin" / "node", prefix / "node_modules"
    npm = [str(node), str(prefix / "bin" / "npm"), "ci", "--cache", f"{scratch}/npm"]
    run([*npm, "--ignore-scripts", "--no-audit", "--no-fund"], prefix)
    # With this node, and with these packages in reach of `require` in any folder.
    settings = [f"NODE_PATH={modules}"]
    write_launcher(prefix / "bin" / "furrow-node", settings, node)
    for script in (modules / ".bin").iterdir():
        write_launcher(prefix / "bin" / script.name, settings, node, script)


# In a mirror of its own, or the tests would take this larger version.
BENCH = Group(
    name="bench",
    packages=("terraform-provider-aws==6.46.0",),
    programs=(),
    mirror="bench-providers",
)
DEMO = Group(
    name="demo",
    packages=(
        "etcd==3.4.16",
        f"kubernetes-server=={KUBERNETES}",
        f"kubernetes-node=={KUBERNETES}",
        f"kubernetes-client=={KUBERNETES}",
        "opentofu==1.11.5",
        "git==2.56.0",
        "terraform-provider-local==2.9.0",
        "terraform-provider-random==3.9.0",
    ),
    programs=(
        "etcd",
        "git",
        "kube-apiserver",
        "kube-controller-manager",
        "kube-proxy",
        "kube-scheduler",
        "kubectl",
        "kubelet",
        "tofu",
    ),
)
TEST = Group(
    name="test",
    packages=(
        "kubernetes-helm==4.2.0",
        "openssh==10.5p1",
        "python=3.11",
        "moto==5.1.22",
        "mypy==2.3.0",
        "ruff==0.16.9",
        "shellcheck==0.11.0",
        "terraform-provider-archive==2.8.0",
        "terraform-provider-aws==4.67.0",
    ),
    programs=(
        "helm",
        "moto_server",
        "mypy",
        "ruff",
        "shellcheck",
        "ssh",
        "ssh-keygen",
        "sshd",
    ),
)
# Apart from the rest, as Terraform's licence is not a free one.
TERRAFORM = Group(
    name="terraform",
    packages=("terraform==1.15.5", "terraform-provider-kubernetes==3.1.0"),
    programs=("terraform",),
)
MONITORING = Group(
    name="monitoring",
    packages=(),
    programs=("alertmanager", "promtool"),
    additions=(add_alertmanager, add_promtool),
)
# The dialect of Argo CD's scripts.
LUA = Group(name="lua", packages=("lua==5.1.5",), programs=("lua",))
# For the console's page: they check it, and drive it in a browser.
JAVASCRIPT = Group(
    name="javascript",
    packages=("nodejs==24.16.0",),
    programs=("chromium", "eslint", "furrow-node", "prettier", "tsc"),
    additions=(add_npm_packages, add_chromium),
    lock_files=NPM_FILES,
)
GITEA = Group(name="gitea", packages=("gitea==1.25.5",), programs=("gitea",))
SETS = {
    "demo": (DEMO,),
    "test": (DEMO, TEST, TERRAFORM, MONITORING, LUA, JAVASCRIPT, GITEA),
}
SETS["bench"] = (*SETS["test"], BENCH)


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def python_with_pip(scratch: Path) -> str:
    """This Python if it has pip; otherwise a virtual environment's."""
    if importlib.util.find_spec("pip"):
        return sys.executable
    venv = scratch / "venv"
    command = [sys.executable, "-m", "venv", str(venv)]
    if subprocess.run(command, capture_output=True, check=False).returncode != 0:
        raise FetchError(
            f"{sys.executable} has neither pip nor ensurepip: "
            "install your system's python3-pip or python3-venv"
        )
    return str(venv / "bin" / "python")


def load_rattler(scratch: Path) -> None:
    """Make `import rattler` work, leaving the system's packages alone."""
    if sys.version_info < OLDEST_PYTHON:
        raise FetchError("Python {}.{} or newer is needed".format(*OLDEST_PYTHON))
    target = scratch / "python"
    command = [python_with_pip(scratch), "-m", "pip", "install", "--quiet"]
    command += ["--no-cache-dir", "--only-binary=:all:", "--target", str(target)]
    pip = subprocess.run(
        [*command, RATTLER], capture_output=True, text=True, check=False
    )
    if pip.returncode != 0:
        raise FetchError(f"pip could not install {RATTLER}:\n{pip.stderr.strip()}")
    sys.path.insert(0, str(target))


async def install(group: Group, prefix: Path, scratch: Path) -> None:
    import rattler

    try:
        records = await rattler.solve(
            ["conda-forge"],
            group.packages,
            gateway=rattler.Gateway(cache_dir=scratch / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
            exclude_newer=datetime.fromisoformat(PUBLISHED_BEFORE),
        )
        megabytes = sum(record.size or 0 for record in records) >> 20
        say(f"Fetching the {group.name} tools ({megabytes} MB)")
        await rattler.install(
            records, prefix, cache_dir=scratch / "packages", show_progress=False
        )
    except Exception as error:  # rattler's errors share no narrower base.
        raise FetchError(f"the {group.name} tools: {error}") from error


def link_programs(group: Group, prefix: Path, bin_dir: Path) -> None:
    bin_dir.mkdir(exist_ok=True)
    for name in group.programs:
        places = (prefix / "bin" / name, prefix / "sbin" / name)
        program = next((place for place in places if place.exists()), None)
        if program is None:
            raise FetchError(f"no package of the {group.name} tools holds {name}")
        (bin_dir / name).unlink(missing_ok=True)
        (bin_dir / name).symlink_to(os.path.relpath(program, bin_dir))


def mirror_providers(prefix: Path, mirror: Path) -> None:
    """Real files, not symlinks, so that the mirror can be mounted in a pod."""
    for provider in (prefix / "plugins" / "registry.terraform.io").glob("*/*"):
        for host in PROVIDER_HOSTS:
            copy = mirror / host / provider.parent.name / provider.name
            shutil.rmtree(copy, ignore_errors=True)
            shutil.copytree(provider, copy, copy_function=link_or_copy)


def link_or_copy(source: str, destination: str) -> None:
    try:
        os.link(os.path.realpath(source), destination)
    except OSError:
        shutil.copy2(source, destination)


def write_tofurc(root: Path) -> None:
    path = json.dumps(str(root / "providers"), ensure_ascii=False)
    path = path.replace("${", "$${")
    (root / "tofurc").write_text(
        f"provider_installation {{\n  filesystem_mirror {{\n    path = {path}\n  }}\n}}\n",
        encoding="utf-8",
    )


def stamp_path(group: Group, root: Path) -> Path:
    return root / "envs" / group.name / ".complete"


def stamp(group: Group, root: Path) -> str:
    locks = ((Path(__file__).parent / name).read_bytes() for name in group.lock_files)
    pins = [*group.packages, *(hashlib.sha256(lock).hexdigest() for lock in locks)]
    # Packages have their prefix written into them, so a moved DIR is stale too.
    return json.dumps([str(root), PUBLISHED_BEFORE, pins, group.programs])


def is_complete(group: Group, root: Path) -> bool:
    path = stamp_path(group, root)
    return (
        path.exists()
        and path.read_text() == stamp(group, root)
        and all((root / "bin" / name).exists() for name in group.programs)
    )


def fetch_group(group: Group, root: Path, scratch: Path) -> None:
    """The stamp goes first and comes last, so an interrupted fetch is redone."""
    prefix = root / "envs" / group.name
    stamp_path(group, root).unlink(missing_ok=True)
    shutil.rmtree(prefix, ignore_errors=True)
    if group.packages:
        asyncio.run(install(group, prefix, scratch))
    (prefix / "bin").mkdir(parents=True, exist_ok=True)
    for add in group.additions:
        add(prefix, scratch)
    link_programs(group, prefix, root / "bin")
    mirror_providers(prefix, root / group.mirror)
    write_tofurc(root)
    stamp_path(group, root).write_text(stamp(group, root))


def fetch(groups: tuple[Group, ...], root: Path) -> None:
    if all(is_complete(group, root) for group in groups):
        return
    root.mkdir(parents=True, exist_ok=True)
    with (root / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        missing = [group for group in groups if not is_complete(group, root)]
        if not missing:
            return
        for left_by_a_kill in root.glob(".scratch-*"):
            shutil.rmtree(left_by_a_kill, ignore_errors=True)
        # Inside DIR, so that packages are linked into place and not copied.
        with tempfile.TemporaryDirectory(prefix=".scratch-", dir=root) as scratch:
            load_rattler(Path(scratch))
            for group in missing:
                fetch_group(group, root, Path(scratch))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--dir",
        type=Path,
        default=Path(os.environ.get("FURROW_TOOLS") or ".tools"),
        help="where the tools go (default: $FURROW_TOOLS, or .tools)",
    )
    parser.add_argument("set", choices=SETS, help="test includes demo")
    arguments = parser.parse_args()
    try:
        fetch(SETS[arguments.set], arguments.dir.resolve())
    except (FetchError, OSError) as error:
        say(f"Could not fetch the tools: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    # rattler's threads can crash an interpreter that shuts down under them.
    os._exit(main())
