import pytest

from sentinel_contracts.signs import Trait
from sentinel_reasoning.vocabulary import traits_of


@pytest.mark.parametrize("text", ["invalid clé token", "认证失败401错误"])
def test_a_refused_credential_is_heard_among_words_of_any_script(text):
    assert Trait.CREDENTIALS in traits_of(text)
