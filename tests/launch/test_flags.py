"""Command lines of the three dialects, variables, and app files."""

import pytest
from watching import lines

SHOW = ["sh", "-c", 'echo "$PMI_RANK/$PMI_SIZE $A $B"']


@pytest.mark.parametrize(
    "line",
    [
        "mpirun --allow-run-as-root --tag-output -np 2 -H localhost:2 -bind-to none -map-by slot"
        " -mca pml ob1 -mca btl ^openib -x A=1 -x B",
        "mpirun --np=2 --oversubscribe --prefix /opt/ompi --rank-by core -x A=1 --",
        "mpirun --map-by ppr:2:node:OVERSUBSCRIBE --bind-to core:overload-allowed -x A=1",
        "mpiexec -l -np 2 -ppn 2 -hosts localhost -bind-to none -map-by slot -genv A=1",
        "mpiexec -ppn 2 -genvall -launcher fork -iface lo -genvlist A,B -genv A 0 -env A 1",
        "mpirun_rsh -np 2 localhost localhost A=1",
        "mpirun_rsh -ssh -export -np 2 -hostfile hosts A=1",
    ],
)
def test_command_lines_of_other_launchers_work_as_typed(command, build, tmp_path, line):
    (tmp_path / "hosts").write_text("localhost\nlocalhost\n")
    name, *flags = line.split()
    result = command(build / "bin" / name, *flags, *SHOW, env={"B": "2"}, cwd=tmp_path)
    assert [line[-7:] for line in lines(result)] == ["0/2 1 2", "1/2 1 2"]


def test_a_rank_finds_itself_under_every_usual_name(run):
    result = run("--torch-env", "-n", 2, "true", ":", "env")
    variables = dict(line.split("=", 1) for line in lines(result) if "=" in line)
    for family in [
        "OMPI_COMM_WORLD_",
        "OMPI_COMM_WORLD_LOCAL_",
        "MV2_COMM_WORLD_",
        "MV2_COMM_WORLD_LOCAL_",
        "PMI_",
    ]:
        assert (variables[family + "RANK"], variables[family + "SIZE"]) == ("2", "3")
    for name in ["OMPI_COMM_WORLD_NODE_RANK", "MPI_LOCALRANKID", "RANK", "LOCAL_RANK"]:
        assert variables[name] == "2"
    for name in ["MPI_LOCALNRANKS", "WORLD_SIZE", "LOCAL_WORLD_SIZE"]:
        assert variables[name] == "3"
    assert run("-n", 1, "printenv", "LOCAL_RANK").stdout == ""


def test_each_program_has_its_own_variables(run):
    result = run("-genv", "B", "x=y", "-env", "A", "a", *SHOW, ":", "-n", 2, "A=b", *SHOW)
    assert lines(result) == ["0/3 a x=y", "1/3 b x=y", "2/3 b x=y"]


def test_arguments_reach_the_program_untouched(run):
    words = ["-n", "$HOME", "{} %s", "", "--help", "a b"]
    assert run("-n", 1, "printf", "<%s>", *words).stdout == "".join(f"<{word}>" for word in words)


def test_a_program_is_found_in_its_working_directory(run, tmp_path):
    (tmp_path / "where").write_text("pwd -P\n")
    (tmp_path / "where").chmod(0o755)
    result = run("-wdir", tmp_path, "where", ":", "-wdir", "/", "-path", tmp_path, "where")
    assert lines(result) == ["/", str(tmp_path.resolve())]


@pytest.mark.parametrize(
    ("flag", "contents"),
    [
        ("--app", "# two programs\n-np 2 echo 'a  b'\n\n-np 1 echo c # one\n"),
        ("-configfile", '\ufeff-genvall\r\n-n 2 \\\r\n  echo "a  b"\r\n-n 1 echo c'),
        ("-configfile", "-n 2 echo 'a  b' : -n 1 echo c\n"),
        ("-config", "-n 2 : echo 'a  b'\n-n 1 : echo c\n"),
    ],
)
def test_programs_can_come_from_a_file(run, tmp_path, flag, contents):
    (tmp_path / "apps").write_bytes(contents.encode())
    assert lines(run("-l", flag, tmp_path / "apps")) == ["[0] a  b", "[1] a  b", "[2] c"]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("-n 1 true\n-n x true\n", "apps:2: -n x: 'x' is not a whole number"),
        ("-n 1 echo 'a\n", "apps:1: the quote ' is not closed"),
        ("-n 1 true\n-n 2\n", "apps:2: no program is named"),
        ("--app apps\n", "apps:1: an app file cannot name another"),
    ],
)
def test_a_bad_line_of_an_app_file_is_named(run, tmp_path, contents, message):
    (tmp_path / "apps").write_text(contents)
    result = run("--app", "apps", cwd=tmp_path)
    assert result.returncode == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("--bind-too core true", 2, "unknown flag --bind-too. Did you mean --bind-to?"),
        ("--frobnicate true", 2, "unknown flag --frobnicate. 'shoal run --help'"),
        ("-n 0 true", 2, "-n 0: '0' is not a whole number from 1"),
        ("-n 99999999999 true", 2, "'99999999999' is not a whole number"),
        ("-n", 2, "-n must be followed by N"),
        ("-n 2", 2, "no program is named"),
        ("true : : true", 2, "no program is named before ':'"),
        ("true : -n 2", 2, "no program is named after ':'"),
        ("--tag-output=no true", 2, "--tag-output takes no value"),
        ("--bind-to gpu true", 2, "'gpu' is not one of"),
        ("--map-by ppr:2 true", 2, "write it as ppr:N:PART"),
        ("-n 2 --stdin 2 true", 2, "the last rank is 1"),
        ("-n 1 -wdir /no/such true", 1, "cannot use the working directory /no/such"),
        ("-n 2 no-such-program", 127, "there is no program 'no-such-program'"),
        ("-n 2 sleep 1000 : ./no-such-program", 127, "cannot run ./no-such-program: No such file"),
        ("-n 2 /dev/null", 126, "cannot run /dev/null: Permission denied"),
    ],
)
def test_a_mistake_is_named_once(run, line, status, message):
    result = run(*line.split())
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (status, "", 1)
    assert message in result.stderr


def test_a_misspelt_setting_is_reported_once(run, command, actor):
    message = "shoal: SHOAL_SUBSTITUE is not a setting and has no effect. Did you mean SHOAL_SUBSTITUTE?\n"
    assert run("-n", 3, actor, "hello", env={"SHOAL_SUBSTITUE": "off"}).stderr == message
    assert command(actor, "hello", env={"SHOAL_SUBSTITUE": "off"}).stderr == message


def test_the_version_satisfies_probes_and_then_names_shoal(command, build, shoal):
    version = command(build / "bin" / "mpirun", "--version").stdout
    assert version.index("Open MPI") < version.index("MPICH") < version.index("Shoal")
    assert version.endswith(command(shoal, "--version").stdout)


def test_help_lists_flags_and_settings(run, command, shoal):
    assert "--bind-to PART" in run("--help").stdout
    assert "SHOAL_SUBSTITUTE" in command(shoal, "help").stdout
