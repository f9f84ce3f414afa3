"""The git adapter, on real repositories."""

import os
import subprocess

import pytest

from sentinel_contracts.tools import repo
from sentinel_tools.backend import Failure
from sentinel_tools.live import git as adapter
from sentinel_tools.live.repositories import owner_in, pull_request_in
from tests.support.servers import program

from .calls import CART, complete, conforms, partial

QUERY = "SELECT * FROM orders WHERE user_id = %s\n"


class Clone:
    def __init__(self, path):
        self.path = path
        path.mkdir()
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        who = ["-c", "user.name=Zoë", "-c", "user.email=zoe@shop.example"]
        command = [program("git", "git"), "-C", self.path, *who, *arguments]
        alone = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        return subprocess.check_output(command, env=alone, text=True).strip()

    def commit(self, message, files):
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(content if type(content) is bytes else content.encode())
        self.git("add", "--all")
        self.git("commit", "--message", message)
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def clone(tmp_path):
    clone = Clone(tmp_path / "shop")
    files = {
        ".github/CODEOWNERS": "* @shop/all\n/services/cart/ @shop/cart\n",
        "runbooks/pool.md": "# Connection pool is full\nRaise the pool size.\n",
        "runbooks/disk.md": "Disk is full.\n",
        "services/cart/app.py": "pass\n",
    }
    clone.commit("Start", files)
    clone.git("tag", "v1")
    clone.commit("Tune search (#11)", {"services/search/app.py": "pass\n"})
    changed = {"services/cart/app.py": QUERY, "services/cart/é b.png": b"\x89\0\xff"}
    clone.commit("List a user's orders (#12)", changed)
    return clone


@pytest.fixture
async def tools(connect, clone):
    return await connect(repositories=[{"path": clone.path, "directory": "services/{service}"}])


@pytest.mark.parametrize("mirror", [False, True])
async def test_every_read_conforms_and_keeps_to_the_services_folder(connect, clone, mirror):
    path = clone.path
    if mirror:
        path = clone.path.with_suffix(".git")
        clone.git("clone", "--quiet", "--mirror", ".", path)
    tools = await connect(
        repositories=[{"path": path, "directory": "services/{service}", "runbooks": "runbooks"}]
    )

    commits = (await conforms(tools, repo.LIST_COMMITS, component=CART)).commits
    pull = (await conforms(tools, repo.GET_PULL_REQUEST, component=CART, number=12)).pull_request
    diff = await conforms(tools, repo.GET_DIFF, component=CART, base="v1", head=pull.head)
    owner = await conforms(tools, repo.GET_SERVICE_OWNER, component=CART)
    pages = (await conforms(tools, repo.SEARCH_RUNBOOKS, text="pool FULL")).pages

    assert [(c.author, c.pull_request) for c in commits] == [("Zoë", 12), ("Zoë", None)]
    assert (pull.base, pull.head) == (clone.git("rev-parse", "HEAD^"), commits[0].sha)
    assert [(file.path, file.patch) for file in diff.files] == [
        ("services/cart/app.py", f"@@ -1 +1 @@\n-pass\n+{QUERY}"),
        ("services/cart/é b.png", None),
    ]
    assert owner.owner == "@shop/cart"
    assert [page.title for page in pages] == ["Connection pool is full", "runbooks/disk.md"]
    assert all(check.ok for check in await tools.checks())


async def test_finding_nothing_is_a_complete_answer(tools):
    commits = await tools(repo.LIST_COMMITS, component=CART, base="main")
    diff = await tools(repo.GET_DIFF, component="service/search", base="main", head="main")
    pull = await tools(repo.GET_PULL_REQUEST, component=CART, number=1)

    assert (commits.commits, diff.files, pull.pull_request) == ([], [], None)
    assert all(map(complete, (commits, diff, pull)))


async def test_a_merge_commit_gives_its_pull_requests_title(tools, clone):
    clone.git("switch", "--quiet", "--create", "feature")
    clone.commit("wip", {"services/cart/new.py": "pass\n"})
    clone.git("switch", "--quiet", "main")
    clone.git("merge", "--no-ff", "feature", "-m", "Merge pull request #13 from a/b\n\nAdd coupons")

    pull = (await tools(repo.GET_PULL_REQUEST, component=CART, number=13)).pull_request
    diff = await tools(repo.GET_DIFF, component=CART, base=pull.base, head=pull.head)

    assert (pull.title, [f.path for f in diff.files]) == ("Add coupons", ["services/cart/new.py"])


async def test_a_huge_diff_is_cut_short_and_says_so(tools, clone, monkeypatch):
    clone.commit("Vendor", {"services/cart/big.js": b"caf\xe9 = 1\n" * 20_000})
    asked = {"component": CART, "base": "v1", "head": "main"}

    long_patch = await tools(repo.GET_DIFF, **asked)
    monkeypatch.setattr(adapter, "MAX_OUTPUT_BYTES", 1000)
    long_output = await tools(repo.GET_DIFF, **asked)

    assert partial(long_patch) and len(long_patch.files[1].patch) == adapter.MAX_PATCH_LENGTH
    assert partial(long_output) and "+caf\ufffd = 1" in long_output.files[1].patch


async def test_neither_a_ref_nor_the_clones_settings_can_run_or_write(tools, clone, tmp_path):
    mark = tmp_path / "mark"
    clone.git("config", "diff.external", f"touch {mark}")

    error = await tools.fails(repo.GET_DIFF, component=CART, base=f"--output={mark}", head="main")
    diff = await tools(repo.GET_DIFF, component=CART, base="v1", head="main")

    assert error.failure is Failure.INVALID
    assert diff.files and not mark.exists()


async def test_what_the_clone_lacks_is_unavailable(connect, tools, tmp_path):
    nowhere = await connect(repositories=[{"path": tmp_path / "absent", "services": ["cart"]}])
    for error, words in (
        (await tools.fails(repo.GET_DIFF, component=CART, base="v1", head="v9"), "fetched"),
        (await nowhere.fails(repo.LIST_COMMITS, component=CART), "absent"),
        (await nowhere.fails(repo.LIST_COMMITS, component="service/search"), "no entry"),
    ):
        assert error.failure is Failure.UNAVAILABLE and words in error.reason


@pytest.mark.parametrize(
    ("rules", "owner"),
    [
        ("\ufeff* @a\r\n# cart/ @b\r\n", "@a"),
        ("/services/cart/ @b @c\n* @a", "@a"),
        ("* @a\ncart/ @b @c # the team", "@b @c"),
        ("* @a\n/services/** @b\n*.py @c\n/cart/ @d", "@b"),
        ("* @a\n/services/cart", None),
    ],
)
def test_the_last_rule_that_covers_the_folder_names_its_owners(rules, owner):
    assert owner_in(rules, "services/cart") == owner


def test_only_a_merge_or_squash_names_a_pull_request():
    assert pull_request_in("Merge branch 'a'\n\nSee merge request shop/cart!7") == 7
    assert pull_request_in("Fix #7\n\nLike the other one (#8)") is None
