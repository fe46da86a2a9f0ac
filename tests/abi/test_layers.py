"""Dependencies point down the table of layers in docs/architecture.md."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent
TABLE = (ROOT / "docs/architecture.md").read_text().split("## Layers")[1].split("\n## ")[0]
ROWS = re.findall(r"^\| (`.*?) \|", TABLE, re.M)
LAYERS = {ROOT / name: depth for depth, row in enumerate(ROWS) for name in row.split("`")[1::2]}


def layer_of(path):
    return next(layer for layer in LAYERS if path.resolve().is_relative_to(layer.resolve()))


def includes():
    """Each source file with each file of the checkout that it may include."""
    for source in (path for layer in LAYERS for path in layer.rglob("*")):
        if source.suffix in (".c", ".h", ".cpp", ".hpp", ".cu"):
            for name in re.findall(r'^#include "(.*)"', source.read_text(), re.M):
                places = [source.parent, ROOT / "src", ROOT / "bindings", ROOT / "tools"]
                yield from [(source, place / name) for place in places if (place / name).exists()][:1]


def test_every_directory_of_the_core_is_in_the_table():
    assert [path for path in (ROOT / "src").iterdir() if path.is_dir() and path not in LAYERS] == []


def test_no_layer_includes_a_higher_one_and_no_two_each_other():
    uses = {(layer_of(source), layer_of(header)): source for source, header in includes()}
    assert (ROOT / "bindings", ROOT / "src/comm") in uses
    for (user, used), source in uses.items():
        assert user == used or (LAYERS[user] <= LAYERS[used] and (used, user) not in uses), (source, used)
