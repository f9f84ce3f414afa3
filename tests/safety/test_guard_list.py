from tests.safety.remove_guards import GUARDS, ROOT


def test_every_rule_has_a_guard_that_is_in_the_source():
    assert {rule for rule, *_ in GUARDS} == set(range(1, 16))
    assert [g for _, name, g, _ in GUARDS if (ROOT / name).read_text().count(g) != 1] == []
