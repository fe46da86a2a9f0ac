#!/usr/bin/env python3
"""Turns the commands' own help into man pages and completions, so that neither can fall behind it.

    shoal-manual pages DIRECTORY DATE    writes the pages
    shoal-manual complete LINE           prints what may finish the line: a word, a tab and its meaning

A help is its usage, then paragraphs, headings that end in a colon, and entries. An entry is indented by two
spaces, and two more or a deeper line part its term from its meaning.
"""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

BIN = Path(__file__).resolve().parents[2] / "bin"
PART = re.compile(
    r"^  (?P<term>\S+(?: \S+)*)(?P<meaning>.*(?:\n {3,}.*)*)"
    r"|^(?P<heading>\S.*):$(?=\n  )"
    r"|^(?P<paragraph>\S.*(?:\n\S.*)*)",
    re.MULTILINE,
)


def output(program: str, *words: str) -> str:
    return subprocess.check_output([BIN / program, *words], text=True)


@dataclass
class Flag:
    values: list[str]
    meaning: str


class Help:
    def __init__(self, text: str) -> None:
        usage, _, body = text.partition("\n\n")
        label, _, usage = usage.partition(" ")
        if label.lower() != "usage:":
            raise ValueError(f"a help must begin with its usage, but one begins with '{label}'")
        # A deeper line continues the one before.
        self.usages = [" ".join(form.split()) for form in re.split(r"\n {7}(?=\S)", usage)]
        self.parts = list(PART.finditer(body))
        self.entries = {
            part["term"]: " ".join(part["meaning"].split()) for part in self.parts if part["term"]
        }

    def commands(self) -> dict[str, str]:
        return {term.split()[1]: says for term, says in self.entries.items() if term.startswith("shoal ")}

    def flags(self) -> dict[str, Flag]:
        """By each of their names. One that only the usage shows has no meaning."""
        terms = dict.fromkeys(re.findall(r"\[(-[^][]*?)(?:\]| \| )", " ".join(self.usages)), "")
        flags = {"--help": Flag([], "show the help")}
        for term, meaning in [*terms.items(), *self.entries.items()]:
            words = term.replace(", ", " ").split()
            names = [word for word in words if word.startswith("-")]
            if term.startswith("-"):
                flags |= dict.fromkeys(names, Flag(words[words.index(names[-1]) + 1 :], meaning))
        return flags


def roff(text: str) -> str:
    text = " ".join(text.split()).replace("\\", r"\e").replace("'", r"\(aq")
    return r"\&" + text.replace("-", r"\-").replace("^", r"\(ha").replace("~", r"\(ti")


def styled(term: str) -> str:
    """What is typed as it stands is bold, and what stands for something else is in italics."""
    return r"\fB" + re.sub(r"(?<![\w-])[A-Z]+\b", r"\\fI\g<0>\\fB", roff(term)) + r"\fR"


def page(name: str, summary: str, described: Help, others: list[str], footer: str) -> str:
    lines = [f".TH {name.upper()} 1 {footer}", ".nh", ".ad l", ".SH NAME", rf"{name} \- {roff(summary)[2:]}"]
    lines += [".SH SYNOPSIS", "\n.br\n".join(map(styled, described.usages)), ".SH DESCRIPTION"]
    for part in described.parts:
        if part["term"]:
            lines += [".TP", styled(part["term"]), roff(part["meaning"])]
        elif part["heading"]:
            lines += [".SS " + roff(part["heading"][0].upper() + part["heading"][1:])]
        else:
            lines += [*([] if lines[-1].startswith(".S") else [".PP"]), roff(part["paragraph"])]
    return "\n".join([*lines, ".SH SEE ALSO", ",\n".join(f".BR {other} (1)" for other in others), ""])


def write_pages(directory: Path, date: str) -> None:
    top = Help(output("shoal", "help"))
    pages = {"shoal": ("run, explain and compile MPI programs", top)}
    for verb, summary in top.commands().items():
        pages[f"shoal-{verb}"] = (summary, Help(output("shoal", "help", verb)))
    pages["shoal-mpicc"] = ("compile against Shoal", Help(output("mpicc", "--showme:help")))
    footer = f'{date} "{output("shoal", "--version").strip()}"'
    for name, (summary, described) in pages.items():
        others = [other for other in pages if other != name]
        file, text = directory / f"{name}.1", page(name, summary, described, others, footer)
        if not file.exists() or file.read_text() != text:  # CPack builds again while tests read the pages
            file.write_text(text)


def programs(start: str) -> dict[str, str]:
    """Those in PATH, unless a file is as likely to be meant."""
    if not start or "/" in start or any(name.startswith(start) for name in os.listdir()):
        return {}
    places = [place for place in os.get_exec_path() if os.access(place, os.R_OK) and os.path.isdir(place)]
    return {name: "" for place in places for name in sorted(os.listdir(place))}


def candidates(before: list[str], word: str) -> dict[str, str]:
    """What may stand after `shoal` and those words. Where there is nothing, the shell offers files."""
    top = Help(output("shoal", "help"))
    if before in ([], ["help"]):
        return top.commands() | ({} if before else {"help": "show the help", "--version": "show the version"})
    if before[0] not in top.commands():
        return {}
    described = Help(output("shoal", "help", before[0]))
    flags = described.flags()
    by_bare_name = {name.lstrip("-"): flag for name, flag in flags.items()}
    runs_programs = "PROGRAM" in described.usages[0]

    wanted: list[str] = []
    in_program = False
    for earlier in before[1:]:
        if in_program:
            in_program = earlier != ":"
        elif wanted:
            wanted = [] if wanted == ["NAME", "VALUE"] and "=" in earlier else wanted[1:]
        elif not earlier.startswith("-"):
            in_program = runs_programs and "=" not in earlier
        elif flag := by_bare_name.get(earlier.lstrip("-")):
            wanted = flag.values

    if in_program:
        return {}
    if runs_programs and word.startswith("SHOAL_"):
        settings = top.entries.items()
        return {f"{name}=": says for name, says in settings if not says.startswith("set by")}
    if wanted:
        choices = re.split("[|,]", wanted[0].strip("{}"))
        return {choice: "" for choice in choices if re.fullmatch("[a-z][a-z0-9-]*", choice)}
    if word.startswith("-"):
        return {name: flag.meaning for name, flag in flags.items()}
    return programs(word) if runs_programs else {}


def complete(line: str) -> None:
    try:
        _, *before, word = shlex.split(line + ".")  # the dot keeps a last word that is still empty
    except ValueError:  # inside quotes
        return
    for name, meaning in candidates(before, word[:-1]).items():
        if name.startswith(word[:-1]) and name.isprintable():
            print(f"{name}\t{meaning}")


match sys.argv[1:]:
    case ["pages", directory, date]:
        write_pages(Path(directory), date)
    case ["complete", line]:
        complete(line)
    case _:
        print(__doc__, file=sys.stderr)
        sys.exit(2)
