"""Extract sections and code from docs/plugin.md. This module imports only the standard library."""

import re
from pathlib import Path

GUIDE = (Path(__file__).resolve().parents[2] / "docs" / "plugin.md").read_text(encoding="utf-8")


def get_section(heading):
    return GUIDE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]


def get_examples(text):
    """Return the code by file path, and the list of snippets that name no file.

    A comment on a block's first line names its file.
    """
    code_by_path, snippets = {}, []
    for code in re.findall(r"```\w+\n(.*?)```", text, re.DOTALL):
        if match := re.match(r"\{?# (\S+)", code):
            code_by_path[match[1]] = code_by_path.get(match[1], "") + code
        else:
            snippets.append(code)
    return code_by_path, snippets
