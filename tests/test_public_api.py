import pytest

from tests.public_api import COMMAND, MODULES, accepts_the_same_calls, breaks, present, stored

NEEDS_OPEN_SPIEL = {"donburiko_agents.open_spiel"}
SECTIONS = [pytest.param(name, marks=[pytest.mark.slow] * (name in NEEDS_OPEN_SPIEL)) for name in (*MODULES, COMMAND)]


@pytest.mark.parametrize("section", SECTIONS)
def test_every_promised_name_takes_the_calls_that_it_took(section):
    assert breaks(stored()[section], present(section)) == []


@pytest.mark.parametrize("section", SECTIONS)
def test_every_public_name_is_promised(section):
    assert present(section) == stored()[section], "`make api` stores what is new"


@pytest.mark.parametrize(
    ("new", "kept"),
    [
        ("(a, b=1, *, c=2)", True),
        ("(a=0, b=1, c=2, d=3, *, e=4)", True),
        ("(a, b=1, *, c=2, **more)", True),
        ("(b=1, a=0, *, c=2)", False),
        ("(a, *, b=1, c=2)", False),
        ("(a, b, *, c=2)", False),
        ("(a, b=5, *, c=2)", False),
        ("(a, b=1)", False),
        ("(a, b=1, *, c=2, d)", False),
        ("", False),
    ],
)
def test_what_counts_as_a_break(new, kept):
    assert accepts_the_same_calls("(a, b=1, *, c=2)", new) == kept
