"""A remedy is spelled for the interface that the user is at."""

from contextvars import copy_context

import pytest

from stability.errors import ON_COMMAND_LINE, setting


@pytest.mark.parametrize(
    ("keyword", "value", "python", "command_line"),
    [
        ("options", [1, 2], "options=[1, 2]", "--options 1,2"),
        ("columns", {"idea": "my q"}, "columns={'idea': 'my q'}", "--column 'idea=my q'"),
        ("shared", False, "shared=False", "--per-idea"),
        ("parse", True, "parse=True", "--parse"),
        ("call_cost", None, "call_cost=", "--call-cost"),
    ],
)
def test_a_setting_is_a_keyword_or_a_flag(keyword, value, python, command_line):
    assert setting(keyword, value) == python
    context = copy_context()
    context.run(ON_COMMAND_LINE.set, True)
    assert context.run(setting, keyword, value) == command_line
