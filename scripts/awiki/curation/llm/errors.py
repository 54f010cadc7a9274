"""The errors of a model call."""

from awiki.core import redaction
from awiki.core.errors import AwikiError

MAX_REPLY_BYTES = 1 << 20
_MAX_EXCERPT_CHARS = 200
_MAX_REDACTED_CHARS = 20_000


class ReplyError(AwikiError):
    """The reply to this prompt is unusable. Other prompts may succeed."""


class ModelUnavailableError(AwikiError):
    """Every prompt would fail now. `retry_after` is the server's requested delay in seconds."""

    def __init__(self, message: str, retry_after: int = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RateLimitError(ModelUnavailableError):
    """The server answered HTTP 429, which says nothing about the prompt."""


class PromptTruncatedError(ReplyError):
    """The server read only `token_count` tokens of the prompt, yet sent a normal reply."""

    def __init__(self, token_count: int) -> None:
        super().__init__(
            f"the model's server truncated the prompt to {token_count} tokens; "
            "raise its context length (for Ollama, OLLAMA_CONTEXT_LENGTH)"
        )
        self.token_count = token_count


class ChunkLimitLoweredError(AwikiError):
    """Input is now split into smaller chunks, so the job must start again."""


class QuotaExceededError(AwikiError):
    """The number of calls today has reached `model.daily_calls`."""


def create_timeout_error(timeout: int) -> ModelUnavailableError:
    return ModelUnavailableError(f"the model gave no answer in {timeout} s; see model.timeout")


def create_size_limit_error() -> ReplyError:
    return ReplyError(f"the reply is over the limit of {MAX_REPLY_BYTES >> 20} MB")


def format_excerpt(text: str) -> str:
    """Return the start of `text` as one redacted line, for quoting in an error message."""
    return " ".join(redaction.redact_secrets(text[:_MAX_REDACTED_CHARS])[0].split())[
        :_MAX_EXCERPT_CHARS
    ]
