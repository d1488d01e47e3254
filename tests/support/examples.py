"""Running the examples of a Markdown page."""

import re
import shlex
from textwrap import dedent

import typer

from watchkeep.cli.tree import whole_app

PYTHON = re.compile(r"^ *```python\n(.*?)^ *```\n(?:\s*^ *```text\n(.*?)^ *```\n)?", re.MULTILINE | re.DOTALL)
SHELL = re.compile(r"^ *```sh\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
# A brief says on which day an undated note was written.
_DATED = re.compile(r" \(\d{4}-\d\d-\d\d\)$", re.MULTILINE)
_COMMAND = re.compile(r"(?:^|[(|&] ?)\s*(?:\w+=\S+ )*watchkeep ([^|>&#)\n]*)", re.MULTILINE)


def run_python(page, capsys):
    """Run each `python` block, and compare a `text` block that follows it with what it prints."""
    namespace = {"__name__": "example"}
    for code, printed in PYTHON.findall(page.read_text()):
        exec(compile(dedent(code), page.name, "exec"), namespace)
        output = capsys.readouterr().out
        if printed:
            assert _DATED.sub("", output) == _DATED.sub("", dedent(printed))


def command_lines(page):
    script = "\n".join(SHELL.findall(page.read_text())).replace("\\\n", " ")
    return _COMMAND.findall(re.sub(r"\"[^\"\n]*\"|'[^'\n]*'", "TEXT", script))


def unknown_words(lines):
    """The commands and flags in these lines that do not exist."""
    root, unknown = typer.main.get_command(whole_app()), []
    for line in lines:
        command, words = root, iter(shlex.split(line))
        for word in words:
            flags = {flag: one for one in command.params for flag in (*one.opts, *one.secondary_opts)}
            if word.startswith("--") and word != "--help":
                if not (flag := flags.get(word.partition("=")[0])):
                    unknown.append(f"{word} in {line}")
                elif not flag.is_flag and "=" not in word:
                    next(words, None)
            elif hasattr(command, "commands") and word != "--help":
                command = command.commands.get(word)
                if command is None:
                    unknown.append(f"{word} in {line}")
                    break
    return unknown
