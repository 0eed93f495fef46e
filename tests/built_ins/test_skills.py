"""Folders in the Agent Skills format."""

from __future__ import annotations

import json
import os
import shutil
from contextlib import closing

import pytest
from server.served_hermes import Hermes

TEA = "---\nname: tea\ndescription: Brews tea. Use for 茶.\n---\n\n# Tea\n\nSteep it.\n---\nPour it.\n"
BODY = "# Tea\n\nSteep it.\n---\nPour it."


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with closing(Hermes(tmp_path_factory.mktemp("skills"), tools=[], skills=["skills", "~/more"])) as server:
        yield server.start()


@pytest.fixture
def hermes(served):
    """The same server, with no skills."""
    for folder in [served.folder / "skills", served.scratch / "more"]:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
    return served


def catalogue(hermes):
    hermes.run("hello")
    role, system = hermes.heard("hello").conversation[0]
    assert (role, system[:9]) == ("system", "Be brief.")
    return system.splitlines()[3:]


def test_only_name_and_description_are_sent_until_a_skill_is_used(hermes):
    hermes.write("skills/tea/SKILL.md", TEA)
    hermes.write("skills/tea/references/green.md", "At 80 degrees.")
    assert catalogue(hermes) == ["- tea: Brews tea. Use for 茶."]
    sent = hermes.heard("hello").body
    assert "Steep" not in json.dumps(sent)
    (declared,) = [tool for tool in sent["tools"] if tool["function"]["name"] == "use_skill"]
    assert len(json.dumps(declared, separators=(",", ":"))) / 4 <= 70

    loaded = hermes.call("use_skill", name="Tea")
    assert loaded.startswith(f"{BODY}\n\nThis skill's files, in {hermes.folder}/skills/tea,")
    assert loaded.endswith(":\nreferences/green.md")
    assert hermes.call("use_skill", name="tea", file="references/green.md") == "At 80 degrees."
    assert "did you mean `tea`?" in hermes.call("use_skill", name="teas")
    assert "The skill has:\nreferences/green.md" in hermes.call("use_skill", name="tea", file="green.md")


def test_a_file_must_be_text_in_the_skills_own_folder(hermes):
    hermes.write("skills/tea/SKILL.md", TEA)
    hermes.write("skills/tea/cup.png", "\0")
    (hermes.folder / "skills/tea/link").symlink_to(hermes.folder / ".env")
    os.mkfifo(hermes.folder / "skills/tea/pipe")
    for file in ["../../.env", str(hermes.folder / ".env"), "link"]:
        assert "outside the allowed folders" in hermes.call("use_skill", name="tea", file=file)
    assert "binary file" in hermes.call("use_skill", name="tea", file="cup.png")
    assert "pipe" in hermes.call("use_skill", name="tea", file="pipe")
    assert "no skill is named" in hermes.call("use_skill", name="../tea")


def test_a_running_server_sees_skills_come_change_and_go(hermes):
    assert catalogue(hermes) == []
    hermes.write("skills/tea/SKILL.md", TEA)
    assert len(catalogue(hermes)) == 1
    hermes.write("skills/tea/SKILL.md", TEA.replace("Brews", "Makes").replace("Steep", "Stir"))
    assert catalogue(hermes) == ["- tea: Makes tea. Use for 茶."]
    assert "Stir it" in hermes.call("use_skill", name="tea")
    shutil.rmtree(hermes.folder / "skills/tea")
    assert catalogue(hermes) == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("SKILL.md", "\ufeff" + TEA.replace("\n", "\r\n")),
        (
            "skill.md",
            "\n\n" + TEA.replace("tea\ndescription", "tea  \n\nDescription").replace("-\n", "- \n", 2),
        ),
        ("SKILL.md", TEA.replace("name: tea\n", "")),
        ("SKILL.md", TEA.replace("Brews tea. ", ">\n  Brews tea.\n\n  ")),
        (
            "SKILL.md",
            TEA.replace("name: tea", "name: 'tea'\nmetadata:\n  version: 1\nallowed-tools: Bash(git:*)"),
        ),
        ("SKILL.md", TEA.replace("name: tea", "name: tea\nargument-hint: [kind] [cups]\nnote: it's: ${X}")),
    ],
)
def test_a_skill_loads_as_people_write_it(hermes, name, text):
    hermes.write(f"skills/tea/{name}", text)
    assert catalogue(hermes) == ["- tea: Brews tea. Use for 茶."]
    assert hermes.call("use_skill", name="tea") == BODY


def test_a_broken_skill_is_reported_once_and_stops_no_other(hermes):
    broken = {
        "bare": ("# Bare", ": has no front matter"),
        "endless": ("---\nname: endless\n", ": its front matter never ends"),
        "mute": ("---\nname: mute\ndescription:\n---\n", ":3: the skill has no description"),
        "wide": ("---\ndescription：测试\n---\n", ":2: the skill has no description"),
        "tabbed": ("---\nmetadata:\n\ta: b\n---\n", ":3: a tab is used"),
        "huge": (TEA + "x" * (1 << 20), ": is over the limit"),
        "twin": (TEA, f": {hermes.folder}/skills/tea/SKILL.md is named `tea` too"),
    }
    hermes.write("skills/tea/SKILL.md", TEA)
    for name, (text, _) in broken.items():
        hermes.write(f"skills/{name}/SKILL.md", text)
    assert catalogue(hermes) == catalogue(hermes) == ["- tea: Brews tea. Use for 茶."]
    for name, (_, why) in broken.items():
        _, after = hermes.log.split(f"skills/{name}/SKILL.md{why}")
        remedy = "type an ASCII colon" if name == "wide" else ""
        assert f"help: {remedy}" in "".join(after.splitlines()[:2])


def test_skills_are_found_in_groups_and_through_links(hermes):
    hermes.write("skills/kitchen/drinks/tea/SKILL.md", TEA)
    hermes.write("skills/kitchen/drinks/tea/example/SKILL.md", "---\ndescription: Part of tea\n---")
    hermes.write("skills/quiet/SKILL.md", "---\ndescription: x\ndisable-model-invocation: true\n---")
    hermes.write("checkout/SKILL.md", "---\ndescription: Use when: it's asked\n---\nLinked.")
    (hermes.scratch / "more/linked").symlink_to(hermes.folder / "checkout")
    (hermes.folder / "skills/loop").symlink_to(".")
    assert catalogue(hermes) == ["- tea: Brews tea. Use for 茶.", "- linked: Use when: it's asked"]
    assert hermes.call("use_skill", name="linked") == "Linked."


def test_long_texts_are_bounded_and_can_be_read_to_the_end(hermes):
    hermes.write("skills/long/SKILL.md", f"---\ndescription: {'d' * 5000}\n---\n" + "step\n" * 20_000 + "end")
    assert catalogue(hermes) == [f"- long: {'d' * 1024}…"]
    offset = hermes.call("use_skill", name="long").rpartition("go on with offset ")[2].rstrip("]")
    assert hermes.call("use_skill", name="long", offset=offset).endswith("step\nend")
