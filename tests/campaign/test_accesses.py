import subprocess
import sys
from pathlib import Path

import pytest

from memscope.campaign.accesses import find_access, shipped_accesses
from memscope.errors import BadValueError, InputError

SOUND = '{#\nsummary = "µ test"\nsetup = """\nsize = 0;\n"""\n#}\n{{ load(at) }}\n'


def test_the_letters_are_the_papers() -> None:
    assert {letter: find_access(letter.upper(), None).name for letter in "rwblsxmy"} == {
        "r": "read",
        "w": "write",
        "b": "modify",
        "l": "chase",
        "s": "read-flush",
        "x": "write-flush",
        "m": "chase-flush",
        "y": "write-stream",
    }


@pytest.mark.parametrize(
    ("key", "names"),
    [
        ("to", {"copy", "memcpy", "triad"}),
        ("reads", {"mix"}),
        ("chains", {"chase", "chase-flush", "chase-flush-next", "chase-write"}),
        ("partner", {"ping-pong"}),
    ],
)
def test_special_keys_belong_to_their_accesses(key: str, names: set[str]) -> None:
    assert {access.name for access in shipped_accesses() if key in access.takes} == names


def test_idle_and_the_routines_take_no_loop_settings() -> None:
    assert find_access("idle", None).takes == set()
    assert find_access("memset", None).takes == {
        "size",
        "pool",
        "mapping",
        "pages",
        "budget",
        "offset",
        "shared",
    }
    assert find_access("ping-pong", None).takes == {"partner", "pool"}


def test_a_misspelt_name_gets_a_suggestion_from_the_users_files_too(tmp_path: Path) -> None:
    (tmp_path / "gather.loop.j2").write_text(SOUND)
    with pytest.raises(BadValueError, match='unknown access "gahter"') as caught:
        find_access("gahter", tmp_path)
    assert caught.value.remedy.startswith('Did you mean "gather"?')


def test_a_name_is_never_a_path(tmp_path: Path) -> None:
    (tmp_path / "gather.loop.j2").write_text(SOUND)
    (tmp_path / "below").mkdir()
    with pytest.raises(BadValueError, match="unknown access"):
        find_access("../gather", tmp_path / "below")


@pytest.mark.parametrize(
    "saved",
    [
        SOUND.replace("\n", "\r\n").encode(),
        SOUND.encode("utf-8-sig"),
        SOUND.encode("utf-16"),
        SOUND.replace("summary", "Summary").encode(),
    ],
)
def test_a_file_reads_the_same_however_and_wherever_it_was_saved(tmp_path: Path, saved: bytes) -> None:
    (tmp_path / "other").mkdir()
    (tmp_path / "mine.loop.j2").write_text(SOUND)
    (tmp_path / "other" / "Mine.Loop.J2").write_bytes(saved)
    assert {find_access("MINE", tmp_path / "other")} == {find_access("mine", tmp_path)}


def test_a_header_fits_on_one_line(tmp_path: Path) -> None:
    (tmp_path / "mine.loop.j2").write_text("{# buffers = 2 #}\n{{ load(to) }}\n")
    assert find_access("mine", tmp_path).buffers == 2


def test_an_edited_file_is_read_again(tmp_path: Path) -> None:
    (tmp_path / "mine.loop.j2").write_text(SOUND)
    before = find_access("mine", tmp_path)
    (tmp_path / "mine.loop.j2").write_text(SOUND.replace("load", "zero"))
    assert find_access("mine", tmp_path) != before


@pytest.mark.parametrize(
    ("name", "text", "line", "words"),
    [
        ("mine", "", 1, "begins with a header"),
        ("mine", "{{ load(at) }}\n", 1, "begins with a header"),
        ("mine", "\n{#\nbufers = 2\n#}\n", 3, 'Did you mean "buffers"'),
        ("mine", "{#\n\nwalk = chase\n#}\n", 3, "in quotes"),
        ("mine", "{#\nbuffers = 3\n#}\n", 2, "Use 1 or 2"),
        ("mine", '{#\nletter = "q"\n#}\n', 2, "only shipped accesses"),
        ("mine", '{#\nwalk = "memcpy"\n#}\n', 2, "belongs to the shipped"),
        ("mine", '{#\nwalk = "chase"\nbuffers = 2\n#}\n', 3, "one buffer"),
        ("mine", "{#\nreads = 2\n#}\n", 2, "more than the whole"),
        ("mine", "{#\n#}\n\n{{ load(at }}\n", 4, "not a valid template"),
        ("mine", "{#\n#}\n{{ at | sideways }}\n", 3, "sideways"),
        ("read", SOUND, 1, "already means the shipped"),
        ("my loop", SOUND, 1, "cannot be the name"),
    ],
)
def test_a_faulty_file_is_named_with_its_line(
    tmp_path: Path, name: str, text: str, line: int, words: str
) -> None:
    path = tmp_path / f"{name}.loop.j2"
    path.write_text(text)
    with pytest.raises(InputError) as caught:
        find_access(name, tmp_path)
    assert str(caught.value).startswith(f"{path}:{line}: ")
    assert words in str(caught.value)


def test_shipped_accesses_do_not_load_jinja() -> None:
    program = "import sys, memscope.campaign.accesses as a; a.find_access('r', None)\n"
    program += "print('jinja2' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
