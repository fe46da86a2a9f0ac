"""The man pages and the shells' completion, beside the declarations that they come from."""

import os
import pty
import re
import select
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from watching import lines

SOURCE = Path(__file__).parents[2]
# The rows of kFlags and kVerbs, and the settings.
FLAGS = re.findall(
    r'^    \{"(-[^"]*)",[^,]*(?:,...")?,\s+"([^"]+)"', (SOURCE / "tools/launcher/flags.cpp").read_text(), re.M
)
VERBS = re.findall(r'^    \{"(\w+)", "[^"]*",\s+"[^"]', (SOURCE / "tools/shoal.cpp").read_text(), re.M)
SETTINGS = re.findall(r'\{\s*"(SHOAL_\w+)",\s+"([^"]+)"', (SOURCE / "src/base/settings.hpp").read_text())

SHELLS = {
    "bash": (["--norc"], "source {}/bash-completion/completions/shoal"),
    "zsh": (["-f"], "bindkey -e; fpath+=({}/zsh/site-functions); autoload compinit; compinit -uD"),
    "fish": (["--no-config"], "source {}/fish/vendor_completions.d/shoal.fish"),
}


@pytest.fixture
def man(build, command):
    if not shutil.which("mandoc"):
        pytest.skip("mandoc is not installed")

    def read(name):
        page = command("mandoc", "-W", "warning", "-O", "width=999", build / f"share/man/man1/{name}.1")
        assert (page.returncode, page.stderr) == (0, "")
        return " ".join(re.sub(".\b", "", page.stdout).split())

    return read


@pytest.fixture
def complete(shoal, command, tmp_path):
    def words(line):
        return {row.split("\t")[0] for row in lines(command(shoal, "complete", line, cwd=tmp_path))}

    return words


def test_every_command_has_a_page_and_is_completed_with_its_flags(shoal, command, man, complete):
    assert {"run", "why"} < set(VERBS) == complete("shoal help ")
    for verb in VERBS:
        assert f"shoal-{verb}(1)" in man("shoal")
        page = man(f"shoal-{verb}")
        assert f"SYNOPSIS shoal {verb}" in page
        flags = set(re.findall(r"(?:^  |\[)(--[\w-]+)", command(shoal, verb, "--help").stdout, re.M))
        assert flags <= complete(f"shoal {verb} -")
        assert [flag for flag in flags if flag not in page] == []


def test_every_flag_and_setting_is_in_the_pages_with_its_help(man, complete):
    assert len(FLAGS) > 40 and len(SETTINGS) > 5
    launcher, top = man("mpirun"), man("shoal")
    for names, says in FLAGS:
        assert re.search(rf"{re.escape(names)}( \S+){{0,2}} {re.escape(says)}", launcher), names
    assert {name for names, _ in FLAGS for name in names.split()} == complete("shoal run -")
    assert [name for name, says in SETTINGS if f"{name} {says}" not in top] == []
    assert "--showme:link print the flags for linking" in man("mpifort")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("shoal run --net ", {"ucx", "ofi"}),
        ("shoal run -n 2 -net o", {"ofi"}),
        ("shoal bench --net ", {"ucx", "ofi"}),
        ("shoal run -n 2 A=b --stri", {"--strict"}),
        ("shoal run -env A b -genv A=b --net=ucx --stri", {"--strict"}),
        ("shoal run -x SHOAL_STR", {"SHOAL_STRICT="}),
        ("shoal run -n 2 printen", {"printenv"}),
        ("shoal run ./app : --stri", {"--strict"}),
        ("shoal run ./app --stri", set()),
        ("shoal run --hostfile ", set()),
        ("shoal run 'my prog", set()),
        ("shoal nonsense -", set()),
    ],
)
def test_completion_knows_where_it_is_in_the_line(complete, line, words):
    assert complete(line) == words


@pytest.mark.parametrize("name", SHELLS)
def test_the_tab_key_completes_commands_flags_settings_and_files(build, tmp_path, name):
    shell = shutil.which(name) or pytest.skip(f"{name} is not installed")
    flags, load = SHELLS[name]
    (tmp_path / "solver").touch()
    # Ctrl-A goes to the start of the line.
    load = load.format(shlex.quote(str(build / "share")))
    keys = f"{load}\nshoal ru\t--stri\tSHOAL_NE\tofi ./sol\t\x01echo >typed \nexit\n"
    keyboard, terminal = pty.openpty()
    variables = {"PATH": f"{build}/bin:{os.environ['PATH']}", "HOME": str(tmp_path), "TERM": "dumb"}
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    with subprocess.Popen(["setsid", "-wc", shell, *flags], cwd=tmp_path, env=variables, **streams) as typist:
        os.close(terminal)
        os.read(keyboard, 1)  # the prompt
        os.write(keyboard, keys.encode())
        with pytest.raises(OSError):  # the shell has hung up
            while select.select([keyboard], [], [], 60)[0]:
                os.read(keyboard, 4096)
            typist.kill()
    os.close(keyboard)
    assert (tmp_path / "typed").read_text() == "shoal run --strict SHOAL_NET=ofi ./solver\n"


@pytest.mark.parametrize("verb", VERBS)
def test_a_mistake_in_the_command_line_gives_status_2(shoal, command, verb):
    result = command(shoal, verb, "--no-such-flag")
    assert (result.returncode, result.stdout) == (2, "")
    assert "--no-such-flag" in result.stderr
    assert "\x1b" not in result.stderr


@pytest.mark.parametrize("words", [["shoal", "help"], ["mpicc", "-show"]])
def test_an_answer_that_cannot_be_written_gives_status_1(build, command, words):
    with open("/dev/full", "w") as full:
        assert command(build / "bin" / words[0], words[1], stdout=full).returncode == 1
