"""Holds one job to its allowance. Each request is checked before it is sent."""

from dataclasses import dataclass

from sentinel_contracts.model_work import ModelBudget

from .endpoint import Endpoint


@dataclass
class Meter:
    allowance: ModelBudget
    endpoint: Endpoint
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None

    def short_of(self, requests: int, input_tokens: int, output_tokens: int) -> str | None:
        """What would run out, if that many requests of that size were made."""
        if self.calls + requests > self.allowance.calls:
            return "calls"
        spent = self.input_tokens + self.output_tokens
        if spent + requests * (input_tokens + output_tokens) > self.allowance.tokens:
            return "tokens"
        price = self.endpoint.cost(input_tokens, output_tokens) or 0
        return "cost" if (self.cost or 0) + requests * price > self.allowance.cost_usd else None

    def spend(self, input_tokens: int, output_tokens: int) -> None:
        self.input_tokens += input_tokens
        self.output_tokens += output_tokens
        if (price := self.endpoint.cost(input_tokens, output_tokens)) is not None:
            self.cost = (self.cost or 0) + price
