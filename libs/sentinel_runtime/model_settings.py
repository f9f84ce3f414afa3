"""The configuration of the optional model. Only the investigator reads its key."""

from pydantic import Field, field_validator

from sentinel_contracts.base import Strict
from sentinel_contracts.model_work import ModelBudget, ModelMode

from .endpoint import Address
from .secret import Secret

_KEY_VARIABLES = {
    "anthropic": "ANTHROPIC_API_KEY",
    "google": "GOOGLE_API_KEY",
    "openai": "OPENAI_API_KEY",
}


class Price(Strict):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


class ModelSettings(Strict):
    name: str = Field(
        max_length=200, description="`anthropic:`, `google:` or `openai:`, then a name."
    )
    url: Address | None = Field(None, description="Another server that speaks the provider's API.")
    api_key: Secret | None = Field(
        None, description="With no `url`, it defaults to the provider's usual variable."
    )
    mode: ModelMode = ModelMode.WHEN_UNSURE
    context_tokens: int = Field(32_768, ge=4096, description="Prompt and reply together.")
    budget: ModelBudget = Field(default_factory=ModelBudget, description="For each Investigation.")
    price: Price | None = Field(None, description="Left out, a hosted model's is looked up.")

    @field_validator("name")
    @classmethod
    def _names_a_provider(cls, name: str) -> str:
        provider, _, model = name.partition(":")
        if provider not in _KEY_VARIABLES or not model:
            raise ValueError(
                "write anthropic:NAME, google:NAME or openai:NAME; "
                "for a local server, write openai:NAME and give its url"
            )
        return name

    @field_validator("mode", mode="before")
    @classmethod
    def _takes_a_bare_off(cls, mode: object) -> object:
        """YAML reads `off` as false."""
        return ModelMode.OFF if mode is False else mode

    @property
    def on(self) -> bool:
        return self.mode is not ModelMode.OFF

    @property
    def key(self) -> Secret | None:
        """A provider's key goes to another address only if the configuration says so."""
        if self.api_key or self.url:
            return self.api_key
        return Secret(env=_KEY_VARIABLES[self.name.partition(":")[0]])
