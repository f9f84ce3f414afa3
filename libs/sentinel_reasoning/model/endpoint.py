"""One request to the configured provider, through pydantic-ai."""

from collections.abc import Sequence
from functools import cached_property

from genai_prices import Usage, calc_price
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from sentinel_runtime.model_settings import ModelSettings
from sentinel_runtime.redaction import REDACTED, redact


class Endpoint:
    """It makes one attempt a request: the caller retries, so that every attempt is counted."""

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self._provider, _, self._name = settings.name.partition(":")
        self._key = ""
        self._model: Model | None = None

    def connect(self) -> Model:
        """Reads the key each time, so that a rotated one takes effect. Raises `UserError`."""
        key = self.settings.key.read() if self.settings.key else "none"
        if self._model is None or key != self._key:
            self._key, self._model = key, self._build(key)
        return self._model

    async def request(
        self,
        messages: Sequence[ModelMessage],
        reads: list[ToolDefinition],
        ending: ToolDefinition,
        reply_tokens: int,
    ) -> ModelResponse:
        # Text is allowed because some models refuse a request that forces a tool.
        parameters = ModelRequestParameters(
            function_tools=reads, output_mode="tool", output_tools=[ending]
        )
        return await model_request(
            self.connect(),
            messages,
            model_settings={"max_tokens": reply_tokens},
            model_request_parameters=parameters,
        )

    def cost(self, input_tokens: int, output_tokens: int) -> float | None:
        """At the list price, with no discount for caching."""
        if price := self.settings.price:
            return (input_tokens * price.input + output_tokens * price.output) / 1e6
        return self._listed(input_tokens, output_tokens) if self._is_listed else None

    def said(self, error: Exception) -> str:
        """A server may repeat the key in its complaint."""
        text = str(error) or type(error).__name__
        text = text.replace(self._key, REDACTED) if self.settings.key and self._key else text
        return " ".join(redact(text[:4096]).split())[:300].rstrip(".")

    @cached_property
    def _is_listed(self) -> bool:
        try:
            self._listed(1, 1)
        except LookupError:
            return False
        return True

    def _listed(self, input_tokens: int, output_tokens: int) -> float:
        usage = Usage(input_tokens=input_tokens, output_tokens=output_tokens)
        return float(calc_price(usage, self._name, provider_id=self._provider).total_price)

    def _build(self, key: str) -> Model:
        """Each provider's library is large, so only the one in use is imported."""
        url = self.settings.url
        if self._provider == "anthropic":
            from anthropic import AsyncAnthropic
            from pydantic_ai.models.anthropic import AnthropicModel
            from pydantic_ai.providers.anthropic import AnthropicProvider

            claude = AsyncAnthropic(api_key=key, base_url=url, max_retries=0)
            return AnthropicModel(self._name, provider=AnthropicProvider(anthropic_client=claude))
        if self._provider == "google":
            from pydantic_ai.models.google import GoogleModel
            from pydantic_ai.providers.google import GoogleProvider

            return GoogleModel(self._name, provider=GoogleProvider(api_key=key, base_url=url))

        from openai import AsyncOpenAI
        from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
        from pydantic_ai.providers.openai import OpenAIProvider

        provider = OpenAIProvider(
            openai_client=AsyncOpenAI(api_key=key, base_url=url, max_retries=0)
        )
        if url is None:
            # OpenAI's reasoning models take tools only there; other servers speak the chat API.
            return OpenAIResponsesModel(self._name, provider=provider)
        return OpenAIChatModel(self._name, provider=provider)
