"""The project as a user gets it: installed into empty environments, under paths with spaces and accents."""

import importlib.metadata
import json
import os
import shlex
import shutil
import stat
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from donburiko_experiments import tournament

pytestmark = [pytest.mark.install, pytest.mark.skipif(os.name == "nt", reason="these checks use POSIX permissions")]

ROOT = Path(__file__).parents[1]
PACKAGES = {
    "donburiko_env": ".",
    "donburiko_agents": "agents",
    "donburiko_verifiers": "agents",
    "donburiko_experiments": "experiments",
}
MATCH = ["tournament", "champion:1", "honest"]
GAME = """
from donburiko_env import donburiko_v0
env = donburiko_v0.env(render_mode="rgb_array")
env.reset(seed=1)
env.step(env.last()[0]["action_mask"].argmax())
"""
# Root ignores permissions unless it gives up the right to.
AS_OWNER = ["setpriv", "--bounding-set=-dac_override"] if os.name != "nt" and os.geteuid() == 0 else []
UNSET = ("DISPLAY", "WAYLAND_DISPLAY", "NUMBA_CACHE_DIR", "MPLCONFIGDIR", "XDG_CACHE_HOME")


def call(*command, check=True, **settings):
    run = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", **settings)
    assert not (check and run.returncode), run.stderr[-3000:]
    return run


class Install:
    """A new environment, with a home folder and a working folder of its own."""

    def __init__(self, folder, source, borrowed=()):
        self.env, self.home, self.work = (
            folder / "mon env\u00e9",
            folder / "ma maison\u00e9",
            folder / "mes r\u00e9sultats",
        )
        self.home.mkdir(), self.work.mkdir()
        call(sys.executable, "-m", "venv", "--without-pip", self.env)
        self.borrow("pip", *borrowed)
        self.pip(source)

    def pip(self, *arguments):
        call(self.env / "bin/python", "-m", "pip", "install", "-c", ROOT / "constraints.txt", *arguments, cwd=self.work)

    def run(self, program, *arguments, check=True, **variables):
        kept = {name: value for name, value in os.environ.items() if name not in UNSET}
        environment = kept | {"HOME": str(self.home), "PYTHONPATH": str(ROOT / "tests/startup")} | variables
        return call(*AS_OWNER, self.env / "bin" / program, *arguments, check=check, cwd=self.work, env=environment)

    def packages(self):
        return [next(self.env.glob(f"lib/*/site-packages/{package}")) for package in PACKAGES]

    def borrow(self, *libraries):
        """Links to those that these tests run with, since unpacking them again would check nothing of ours."""
        site_packages = next(self.env.glob("lib/*/site-packages"))
        for library in map(importlib.metadata.distribution, libraries):
            for name in {file.parts[0] for file in library.files} - {"..", "__pycache__"}:
                (site_packages / name).symlink_to(library.locate_file(name))

    def add_training_as_the_demo_says(self):
        refused = self.run("donburiko", "demo", check=False)
        assert (refused.returncode, "Traceback" in refused.stderr, "[train]" in refused.stderr) == (1, False, True)
        python, *pip_install, requirement = shlex.split(refused.stderr.partition("Install it with:")[2])
        assert (Path(python).parents[1], pip_install) == (self.env, ["-m", "pip", "install"])
        self.borrow("torch", "sympy", "networkx", "tensorboard", "grpcio")
        self.pip(requirement)

    def check_the_demo(self, **variables):
        size = ["--steps", 40_000, "--games", 200]
        printed = self.run("donburiko", "demo", "--method", "ppo", *size, "--json", **variables).stdout
        demo = json.loads(printed)
        assert demo["head_to_head"]["trained"]["random"]["interval"][0] > 0.5
        assert list(self.work.rglob("report.html"))


def set_writable(folders, writable):
    for path in (path for folder in folders for path in (folder, *folder.rglob("*"))):
        path.chmod(path.stat().st_mode & ~0o222 | stat.S_IWUSR * writable)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the files as they are now, without what git ignores."""
    folder = tmp_path_factory.mktemp("source") / "le d\u00e9p\u00f4t"
    for name in call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout.split(
        "\0"
    ):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    settings = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], [*settings, "commit", "-m", "A copy"]):
        call("git", *arguments, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source):
    """Built by way of the source distribution, so that is checked too."""
    call(sys.executable, "-m", "build", "--outdir", source.parent / "d\u00e9j\u00e0 fait", source)
    return next(source.parent.glob("*/*.whl"))


def test_the_wheel_holds_every_file_of_the_packages_and_nothing_else(source, wheel):
    expected = {
        path.relative_to(source / parent).as_posix()
        for package, parent in PACKAGES.items()
        for path in (source / parent / package).rglob("*")
        if path.is_file()
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected
    assert {f"{package}/py.typed" for package in PACKAGES} <= expected


def test_from_the_wheel_with_nowhere_to_write_no_display_and_no_unicode(wheel, tmp_path):
    install = Install(tmp_path, wheel)
    assert "No module named 'torch'" in install.run("python", "-c", "import torch", check=False).stderr
    locked = [*install.packages(), install.home, install.work]
    kernels = {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}  # so that the demo needn't compile them again
    set_writable(locked, False)
    try:
        for folder in locked:
            assert install.run("python", "-c", f"open({str(folder / 'x')!r}, 'w')", check=False).returncode
        assert install.run("python", "-c", GAME + "print(env.render().std() > 0)").stdout == "True\n"
        tables = install.run("donburiko", *MATCH, PYTHONIOENCODING="ascii", **kernels).stdout
    finally:
        set_writable(locked, True)
    assert tables.isascii()
    assert f"{tournament(MATCH[1:]).to_dict()['agents']['champion:1']['win_share']:.1%}" in tables
    install.add_training_as_the_demo_says()
    install.check_the_demo(**kernels)


def test_from_git_with_two_processes_compiling_at_once(source, tmp_path, capsys):
    install = Install(tmp_path, f"git+{source.as_uri()}", borrowed=["numpy", "scipy", "numba", "llvmlite"])
    script = GAME + "print(env.last()[0]['observation'].tolist())"

    def play(_=None):
        return install.run("python", "-c", script).stdout

    exec(script, {})
    expected = capsys.readouterr().out
    set_writable(install.packages(), False)
    try:
        with ThreadPoolExecutor() as pool:
            racing = list(pool.map(play, range(2)))
        cached = {path: path.stat().st_mtime_ns for path in install.home.rglob("*.nbc")}
        assert [*racing, play()] == [expected] * 3
        assert {path: path.stat().st_mtime_ns for path in install.home.rglob("*.nbc")} == cached != {}
    finally:
        set_writable(install.packages(), True)
    install.add_training_as_the_demo_says()
    install.run("python", "-c", "import sb3_contrib, tensorboard, donburiko_agents.training")
