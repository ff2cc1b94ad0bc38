"""Values that could pass for others are read as they were meant, or refused."""

import json
import tomllib
from pathlib import Path

import pytest

from memscope.activities.environment import parse_environment
from memscope.build.sdk import read_sdk
from memscope.campaign.extract import figure_in
from memscope.campaign.reading import read_campaign
from memscope.decisions.characterize.logged import profile_from_log
from memscope.errors import BadValueError, InputError
from memscope.inputs.json import read_json
from memscope.inputs.toml import parse_toml
from memscope.inputs.yaml import read_yaml
from memscope.results.ownership import checksum, looks_like_ours, write_tree
from tests.campaign.user import written
from tests.results.importers.made_up_logs import TITLE, ramlat


def settings_of(folder, keys, more=""):
    campaign = read_campaign(written(folder, f"observed = {{ {keys} }}\n{more}"))
    return campaign.experiments[0].cases[0].settings


def test_a_mask_of_ways_without_quotes_is_no_count(tmp_path):
    settings = settings_of(tmp_path, 'access = "read", cache_ways = [0xf, 0b1100, 15,\n  0x0_3]')
    assert settings.observed.cache_ways.items == ("0-3", "2-3", 15, "0-1")


@pytest.mark.parametrize("key", ["cpus", "colours", "Colors", "banks"])
def test_a_mask_is_not_taken_for_one_number_of_a_set(tmp_path, key):
    with pytest.raises(InputError, match='"0x3" is n'):
        settings_of(tmp_path, f'access = "read", {key} = 0x3')


def test_an_amount_may_be_hexadecimal(tmp_path):
    settings = settings_of(tmp_path, 'access = "read", width = 0x10', "SEED = 0xDEAD_beef")
    assert (settings.observed.width.items, settings.seed.items) == ((16,), (3735928559,))


@pytest.mark.parametrize(
    ("text", "means"),
    [
        ("cases.cpus.observed.args = 0x10", "cases.cpus.observed.args = 16"),
        ("env = { N = 0x10, CPUS = 0x10, NUM_CPUS = 0b11 }", "env = { N = 16, CPUS = 16, NUM_CPUS = 3 }"),
        ("where = { observed_delay = 0x10 }", "where = { observed_delay = 16 }"),
        ("where.stress_cache_ways = [0xf, 15]", "where.stress_cache_ways = ['0xf', 15]"),
        ("relative_to.observed_cpus = 0x3", "relative_to.observed_cpus = '0x3'"),
        ("cpus = { from = 0x1, to = 0x3 }", "cpus = { from = '0x1', to = '0x3' }"),
    ],
)
def test_a_hexadecimal_number_stays_text_only_where_it_may_be_a_mask(text, means):
    assert parse_toml(Path("c.toml"), text).data == tomllib.loads(means)


@pytest.mark.parametrize(
    ("output", "pattern"),
    [
        ("took 1,234.5 ms", "([0-9.]+) ms"),
        ("took 1,234ms", "([0-9]+)ms"),
        ("score: 12,345,678", "score: ([0-9]+)"),
        ("error 2.5e-03", "error ([0-9.]+)"),
        ("1e+06 ops", "([0-9.]+) ops"),
        ("rate: 1,234.5 MB/s", "rate:.*?([0-9.]+) MB/s"),
        ("rate: 1,234.5 MB/s", "(?<=rate: )([0-9.]+)"),
        ("t 2.5e-3 s", "t ([0-9.]+).* s"),
        ("t 2.5e3 s", r"t ([0-9.]+)\w+ s"),
        ("rate: 234.5 MB/s", "rate:.*([0-9.]+) MB/s"),
        ("rate: 234 MB/s", "rate:.*([0-9]+) MB/s"),
        ("took 12.5 ms", "([0-9]+) ms"),
    ],
)
def test_a_part_of_a_printed_number_is_no_figure(output, pattern):
    with pytest.raises(BadValueError, match="only a part of a number"):
        figure_in(output, pattern)


@pytest.mark.parametrize(
    ("output", "pattern", "figure"),
    [
        ("1,234 jobs took 5.5 ms, 6 ms", "([0-9.]+) ms", "6"),
        ("12,345,678", "^[0-9]+,([0-9]+),", "345"),
        ("12,345", "^([0-9]+)(?=,)", "12"),
        ("12,345", "(?<=,)([0-9]+)", "345"),
        ("12,345", "^([^,]+)", "12"),
        ("12,345,678", "^.*,([0-9]+),.*", "345"),
        ("took 12.5 ms", r"([0-9]+)\.[0-9]+ ms", "12"),
        ("rate: 234.5 MB/s", "rate:.*?([0-9.]+) MB/s", "234.5"),
        ("GET,12,345", "([0-9]+)$", "345"),
        ("0.25,125", "^([0-9.]+)", "0.25"),
        ("error 2.5e-03", r"error (\S+)", "2.5e-03"),
    ],
)
def test_a_whole_number_or_a_column_is_a_figure(output, pattern, figure):
    assert figure_in(output, pattern) == figure


def test_a_class_of_grep_is_refused_in_a_pattern(tmp_path):
    with pytest.raises(InputError, match=r"have no \[:digit:\]"):
        settings_of(tmp_path, "command = 'p', extract.n = '([[:digit:]]+)'")


def test_several_variables_in_one_text_are_refused():
    with pytest.raises(BadValueError, match="one variable or several"):
        parse_environment("A=1 B=2")
    assert parse_environment(["A=1 B=2"]).given == (("A", "1 B=2"),)


@pytest.mark.parametrize("read", [read_json, read_yaml])
def test_half_of_a_character_is_refused_at_its_line(tmp_path, read):
    (tmp_path / "f").write_text('{"a": "\\\\ud800",\n"b": "\\ud800"}')
    with pytest.raises(InputError, match=r"f:2: .* half of a character"):
        read(tmp_path / "f")


def test_json_may_escape_both_halves(tmp_path):
    (tmp_path / "f").write_text(json.dumps({"a": "𝄞"}))
    assert read_json(tmp_path / "f").data == {"a": "𝄞"}


def test_an_sdk_does_not_lose_its_first_line_to_a_byte_order_mark(tmp_path):
    (tmp_path / "env").write_text('export ROOT=/sdk\nexport CC="cc --sysroot=$ROOT"\n', "utf-8-sig")
    with pytest.raises(BadValueError, match="byte-order mark"):
        read_sdk(tmp_path / "env")


def test_a_log_with_an_impossible_year_has_no_date(tmp_path):
    (tmp_path / "log").write_text(TITLE.replace("2025", "9" * 11) + ramlat())
    assert profile_from_log(tmp_path / "log").measured == ""


def test_a_list_of_results_names_nothing_outside_its_folder(tmp_path):
    (mine := tmp_path / "mine").write_text("kept")
    entries = [5, [1, 2], *([checksum(mine), name] for name in ("../mine", str(mine)))]
    (tmp_path / ".memscope-src").write_text("\n".join(map(json.dumps, entries)))
    write_tree(tmp_path / "src", {"a.c": b""})
    write_tree(tmp_path / "src", {})
    assert (mine.read_text(), list((tmp_path / "src").iterdir())) == ("kept", [])


def test_a_deeply_nested_file_in_the_results_is_the_users(tmp_path):
    (tmp_path / "profile.json").write_text("[" * 100_000)
    assert not looks_like_ours(tmp_path / "profile.json")
