from tests.safety.remove_guards import GUARDS, ROOT, files_with


def test_every_rule_has_a_guard_that_is_in_the_source():
    tests = {test for test, *_ in GUARDS}
    assert {test[10:12] for test in tests} >= {f"{rule:02}" for rule in range(1, 16)}
    assert [test for test in tests if not files_with(test)] == []
    assert [g for _, name, g, _ in GUARDS if (ROOT / name).read_text().count(g) != 1] == []
