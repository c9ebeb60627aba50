import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser

from sodlab.runs.override_values import as_number, comparable


@pytest.mark.parametrize(
    "text", ["0", "-3", "+3", "0.5", ".5", "5.", "1e-3", "2.5E+04", "007", "01.5", "1e", "-", "a1"]
)
def test_a_value_is_a_number_where_hydra_reads_one(text):
    value = OverridesParser.create().parse_override(f"key={text}").value()
    assert as_number(text) == (None if isinstance(value, str) else value)


def test_names_that_differ_in_leading_zeros_are_two_values():
    assert comparable("01") != comparable("1") == comparable("1.0")
