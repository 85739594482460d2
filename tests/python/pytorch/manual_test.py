import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[3] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("code", blocks("pytorch.md", "python") + blocks("zoo.md", "python"))
def test_the_examples_print_a_report(code, capsys):
    exec(code, {})  # noqa: S102
    assert "tpu-v5e" in capsys.readouterr().out
