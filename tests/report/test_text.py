"""Text reaches its reader whole: broken into lines that fit, and with nothing replaced."""

import random
from itertools import pairwise

from memscope.report.labels import first_few
from memscope.report.style import text_width, wrap
from memscope.workflow.progress import ProgressDisplay


def test_each_line_has_as_many_words_as_fit():
    chance = random.Random(1)
    for inches in (1, 2, 3):
        words = [chance.choice("iW") * chance.randint(1, 7) for _ in range(30)]
        lines = wrap(" ".join(words), inches).split("\n")
        assert " ".join(lines).split() == words
        assert max(map(text_width, lines)) <= inches
        longer = (f"{line} {below.split()[0]}" for line, below in pairwise(lines))
        assert min(map(text_width, longer)) > inches


def test_a_word_that_is_longer_than_a_line_is_cut_and_blank_lines_stay():
    first, blank, *lines = wrap(f"a\n\nb {'W' * 30}", 1).split("\n")
    assert (first, blank, lines[0], "".join(lines[1:])) == ("a", "", "b", "W" * 30)
    assert max(map(text_width, lines)) <= 1


def test_a_list_that_is_cut_says_how_much_is_missing():
    assert [first_few("abc", most) for most in (2, 3)] == ["a, b and 1 more", "a, b, c"]


def test_colons_in_a_message_make_no_emoji(capsys):
    ProgressDisplay().say("fd00::ab:1 [bold] a:b:c")
    assert capsys.readouterr().err == "fd00::ab:1 [bold] a:b:c\n"
