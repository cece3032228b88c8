import pytest

from parity import InputError, Vary
from parity.sampling.draws import Draw, fixed_draws, random_draws, shrink

VARY = {"N": Vary(min=1, max=100, example=50), "K": Vary(choices=[3, [1, 5], "same"])}
SIZES = {"H": Vary(min=3, max=48, example=24), "W": Vary(min=3, max=48, example=24)}


def test_the_example_comes_first_and_every_corner_runs():
    pairs = [(draw.binding["H"], draw.binding["W"]) for draw in fixed_draws(SIZES)]
    assert pairs == [(24, 24), (3, 3), (48, 48), (48, 3), (3, 48)]


def test_a_seed_gives_the_same_draws_and_another_seed_others_also_in_ci(monkeypatch):
    monkeypatch.setenv("CI", "true")
    one, again, other = (random_draws(SIZES, 10, seed=s, possible=bool) for s in (1, 1, 2))
    assert one == again
    assert [draw.binding for draw in one] != [draw.binding for draw in other]
    assert len({str(draw.binding) for draw in one}) == 10


def test_impossible_shapes_are_not_drawn():
    found = random_draws(SIZES, 8, seed=0, possible=lambda binding: binding["H"] % 3 == 0)
    assert [draw.binding["H"] % 3 for draw in found] == [0] * 8


def test_a_static_case_draws_other_values():
    assert len({draw.seed for draw in random_draws({}, 5, seed=0, possible=bool)} - {0}) == 5


@pytest.mark.parametrize("choice", VARY["K"].values)
def test_a_draw_reads_back(choice):
    draw = Draw({"N": 7, "K": choice}, 12)
    assert Draw.parse(str(draw), VARY) == draw


@pytest.mark.parametrize(
    ("text", "cause"),
    [("N=101", "not a possible"), ("n=1", "did you mean 'N'"), ("seed=-1", "whole")],
)
def test_a_wrong_draw_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        Draw.parse(text, VARY)


def test_shrinking_finds_the_smallest_failing_shape():
    def fails(draw):
        return draw.binding["H"] >= 17 and draw.binding["W"] % 2 == 0

    assert shrink(Draw({"H": 40, "W": 30}, 99), SIZES, fails) == Draw({"H": 17, "W": 4}, 0)
