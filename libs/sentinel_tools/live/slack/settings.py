"""What stands under `slack` in an environment."""

from pydantic import Field

from sentinel_runtime.endpoint import Address

from ..paired import Api


class SlackSettings(Api):
    url: Address = "https://slack.com/api"
    channel: str = Field(description="The incident channel's id, such as C0123456789.")
