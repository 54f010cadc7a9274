"""Interleaved edits of one page by a user and an agent."""

import random
import re

import pytest
import yaml

from awiki import Wiki

PARAGRAPH_COUNT = 30


class EditScenario:
    """Each edit inserts a unique marker. Edits target distinct paragraphs, so none conflict."""

    def __init__(self, vault, source, seed):
        self.vault, self.source, self.wiki = vault, source, Wiki()
        self.random = random.Random(seed)
        self.unedited_paragraphs = self.random.sample(range(PARAGRAPH_COUNT), PARAGRAPH_COUNT)
        self.markers = []
        self.linked_name = "other"
        paragraphs = "".join(f"Part {number}.\n\n" for number in range(PARAGRAPH_COUNT))
        source.write_text(f"# Guide\n\nSee [[other]].\n\n{paragraphs}The end.\n")
        vault.write("tools/other.md", "Other.\n")
        (result,) = self.wiki.ingest(str(source)).results
        self.path, self.raw = result.path, result.raw

    def create_marker(self):
        self.markers.append(f"mark{len(self.markers)}x")
        return self.markers[-1]

    def generate_name(self):
        return f"name-{self.random.getrandbits(32)}"

    def edit_paragraph(self, file):
        paragraph = f"Part {self.unedited_paragraphs.pop()}."
        assert paragraph in file.read_text()
        file.write_text(file.read_text().replace(paragraph, f"{paragraph} {self.create_marker()}"))

    def move_page(self, path):
        (self.vault / path).parent.mkdir(exist_ok=True)
        (self.vault / self.path).rename(self.vault / path)
        self.path = path

    def edit_as_user(self):
        self.edit_paragraph(self.vault / self.path)

    def set_property_as_user(self):
        _, frontmatter, body = self.vault.read(self.path).split("---\n", 2)
        properties = {**yaml.safe_load(frontmatter), self.create_marker(): True}
        self.vault.write(self.path, f"---\n{yaml.safe_dump(properties)}---\n{body}")

    def rename_as_user(self):
        self.move_page(re.sub(r"[^/]+$", f"{self.generate_name()}.md", self.path))

    def move_as_user(self):
        self.move_page(re.sub(r"^[^/]+", self.generate_name(), self.path))

    def append_as_agent(self):
        self.wiki.save(self.create_marker(), page="Guide", append=True)

    def reingest_as_agent(self):
        self.edit_paragraph(self.vault / self.raw)
        assert [result.action for result in self.wiki.reingest("Guide").results] == ["updated"]

    def update_source_as_agent(self):
        self.edit_paragraph(self.source)
        (result,) = self.wiki.ingest(str(self.source), update=True).results
        assert (result.action, result.path) == ("updated", self.path)

    def rename_as_agent(self):
        self.path = self.wiki.rename("Guide", self.generate_name()).path

    def rename_linked_page_as_agent(self):
        old_name, self.linked_name = self.linked_name, self.generate_name()
        self.wiki.rename(old_name, self.linked_name)


@pytest.mark.parametrize("seed", range(8))
def test_interleaved_user_and_agent_edits_are_all_preserved(vault, tmp_path, seed):
    scenario = EditScenario(vault, tmp_path / "guide.md", seed)
    actions = [name for name in vars(EditScenario) if name.endswith(("_as_user", "_as_agent"))] * 3
    scenario.random.shuffle(actions)
    for action in actions:
        getattr(scenario, action)()
        text = vault.read(scenario.path)
        assert sorted(re.findall(r"mark\d+x", text)) == sorted(scenario.markers), action
        assert f"[[{scenario.linked_name}]]" in text, action
        pages = [path for path, data in vault.snapshot().items() if b"render_hash" in data]
        assert pages == [scenario.path], action
