"""A job's model calls, with redaction, quota accounting, reply validation and caching."""

import json
from typing import Any

from awiki.core import files, redaction
from awiki.curation.llm import backends, chunker, json_schema, quota
from awiki.curation.worker_state import WorkerQueue
from awiki.pages.page_schema import load_prompt
from awiki.search import prompt_text
from awiki.vault.job_queue import Job
from awiki.vault.vault import Vault

SECTIONS_SCHEMA = json_schema.build_array_schema(
    json_schema.build_object_schema(
        heading=json_schema.STRING_SCHEMA, text=json_schema.STRING_SCHEMA
    ),
    max_items=8,
    min_items=1,
)
_PREVIOUS_REPLY_LABEL = (
    "Your reply to the earlier parts; answer with one that covers those and this part"
)


class ModelClient:
    """Calls the backend for one job, and caches the replies so that a retry repeats no call."""

    def __init__(self, vault: Vault, connection: WorkerQueue, job: Job) -> None:
        self._vault = vault
        self._connection = connection
        self._job = job
        self._backend = backends.create_backend(job.kind)

    def request_reply(
        self, prompt_name: str, reply_schema: json_schema.JsonSchema, inputs: dict[str, str]
    ) -> dict[str, Any]:
        """Send the prompt `prompt_name`, and return the reply validated against `reply_schema`.

        `inputs` maps labels to stored text, which is wrapped as data. Empty values are omitted.
        """
        blocks = [load_prompt(self._vault, prompt_name)]
        blocks += [
            prompt_text.wrap_text("worker/data", text, label=label)
            for label, text in inputs.items()
            if text
        ]
        request = redaction.redact_secrets("\n\n".join(blocks))[0]
        cache_key = files.compute_sha256(f"{reply_schema}{request}".encode(errors="replace"))
        if cached_reply := self._connection.get_cached_reply(self._job, cache_key):
            return json_schema.parse_reply(cached_reply, reply_schema)
        quota.consume_call()
        reply = self._backend(request, reply_schema).encode(errors="replace").decode()
        fields = json_schema.parse_reply(reply, reply_schema)
        self._connection.cache_reply(self._job, cache_key, reply)
        return fields

    def request_cumulative_reply(
        self,
        prompt_name: str,
        reply_schema: json_schema.JsonSchema,
        label: str,
        text: str,
        *,
        previous_reply: str = "",
        inputs: dict[str, str] | None = None,
    ) -> dict[str, Any]:
        """Return one reply that covers all of `text`, which is sent in chunks under `label`.

        Each chunk is sent with `inputs` and the reply to the chunk before it. The first chunk is
        sent with `previous_reply`.
        """
        reply: dict[str, Any] = {}
        for chunk in chunker.split_into_chunks(text):
            chunk_inputs = {**(inputs or {}), _PREVIOUS_REPLY_LABEL: previous_reply, label: chunk}
            reply = self.request_reply(prompt_name, reply_schema, chunk_inputs)
            previous_reply = json.dumps(reply, ensure_ascii=False)
        return reply
