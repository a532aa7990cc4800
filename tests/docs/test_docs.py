"""Runs the examples of README.md and docs/*.md. docs/development.md says how blocks are marked."""

import os
import re
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
FENCE = re.compile(r"^( *)```([^\n`]*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
HEADERS = "".join(f"#include <{name}.h>\n" for name in ("math", "stdio", "stdlib", "treadle"))


@dataclass
class Block:
    line: int
    language: str
    marks: list[str]
    text: str

    def file_name(self):
        named = re.match(r"(?://|/\*|#) *([\w-]+\.(?:tdl|c|cpp|py))\b", self.text)
        return named[1] if named else f"line_{self.line}.{self.language}"


def read_blocks(text):
    for found in FENCE.finditer(text):
        language, *marks = found[2].split() or ["text"]
        line = text.count("\n", 0, found.start()) + 1
        yield Block(line, language, marks, textwrap.dedent(found[3]))


def execute(*command):
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=120
    )


def succeed(*command):
    done = execute(*command)
    assert done.returncode == 0, done.stdout
    return done.stdout


def matches(shown, printed):
    """`...` stands for anything, and spacing does not count."""
    pattern = ".*".join(map(re.escape, "".join(shown.split()).split("...")))
    return re.fullmatch(pattern, "".join(printed.split())) is not None


def run_kernel(block, build):
    Path(block.file_name()).write_text(block.text)
    done = execute(build / "treadle", "check", block.file_name())
    assert done.returncode == (1 if "error" in block.marks else 0), done.stdout
    return done.stdout


def run_program(block, build):
    text = block.text
    if "main(" not in text:
        text = f"{HEADERS}int main(void) {{\n{text}}}\n"
    Path(block.file_name()).write_text(text)
    compiler = "cc" if block.language == "c" else "c++"
    linking = (f"-L{build}", f"-Wl,-rpath,{build}", "-ltreadle", "-lm", "-o", "program")
    succeed(compiler, "-Werror", f"-I{ROOT}/include", block.file_name(), *linking)
    return succeed("./program")


def run_python(block, _build):
    Path(block.file_name()).write_text(block.text)
    return succeed(sys.executable, block.file_name())


def run_console(block, _build):
    for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block.text, re.M):
        done = execute("bash", "-c", command)
        assert matches(shown, done.stdout), f"$ {command}\n{done.stdout}"
        # A command may fail only if the page shows its message.
        assert done.returncode == 0 or re.search("error|treadle: ", shown), done.stdout
    return ""


RUNNERS = {
    "tdl": run_kernel,
    "c": run_program,
    "cpp": run_program,
    "python": run_python,
    "console": run_console,
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, build, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{build}:{Path(sys.executable).parent}:{os.environ['PATH']}")
    Path("build").symlink_to(build)
    Path("examples").symlink_to(ROOT / "examples")
    printed = ""
    failures = []
    for block in read_blocks(page.read_text()):
        try:
            if block.language == "output":
                assert matches(block.text, printed), printed
            elif block.language in RUNNERS and "sketch" not in block.marks:
                is_kernel = block.file_name().endswith(".tdl")
                printed = RUNNERS["tdl" if is_kernel else block.language](block, build)
        except AssertionError as error:
            failures.append(f"{page.name}:{block.line}: {error}")
    assert not failures, "\n\n".join(failures)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", FENCE.sub("", page.read_text()))
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_a_wrong_example_is_caught(build):
    (block,) = read_blocks("Text.\n\n```console\n$ echo one \\\n  two\nthree\n```\n")
    with pytest.raises(AssertionError, match="one two"):
        run_console(block, build)
    assert matches("took ... ms\n", "took  1.5 ms\n")
