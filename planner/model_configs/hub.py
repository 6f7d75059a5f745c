"""Fetches a model's `config.json` and any `hf_quant_config.json` from Hugging Face, and nothing else.

It needs no Django and writes no cache. `HF_ENDPOINT` names a mirror, `HF_TOKEN` opens gated and private models, and
`HF_HUB_OFFLINE` turns fetching off.
"""

import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import Any

import httpx2
from huggingface_hub import errors, get_session, get_token, hf_hub_url
from huggingface_hub.utils import hf_raise_for_status, validate_repo_id  # type: ignore[attr-defined]

from costmodel.core.errors import SpecError, quoted
from planner.core.slots import acquire_slot
from planner.model_configs.config_files import (
    MAX_CONFIG_BYTES,
    QUANT_CONFIG,
    has_quantization,
    read_config,
    read_quant_config,
    with_quant_config,
)

TIMEOUT_S = 15.0
_PAGE_ADDRESS = re.compile(r"(?:https?://)?(?:www\.)?(?:huggingface\.co|hf\.co)/([^/?#]+(?:/[^/?#]+)?)", re.IGNORECASE)
# Mirrors differ in how they answer for a file that a repository lacks, as most lack hf_quant_config.json.
_NO_SUCH_FILE = (HTTPStatus.NOT_FOUND, HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
_INSTEAD = "download its config.json and give that instead"


def plain_repo_id(typed: str) -> str:
    """Extracts a repository id, like `Qwen/Qwen3-8B`, from that id or from the address of the model's page."""
    page = _PAGE_ADDRESS.match(typed.strip())
    repo_id = page[1] if page else typed.strip()
    try:
        validate_repo_id(repo_id)
    except errors.HFValidationError:
        raise SpecError.at("", f"{quoted(typed)} is not a Hugging Face id. Give one like Qwen/Qwen3-8B.") from None
    return repo_id


def fetch_config(repo_id: str) -> dict[str, Any]:
    """The config on the main branch, not yet checked as a model. Raises `SpecError`, with no field."""
    repo_id = plain_repo_id(repo_id)
    acquire_slot()
    # The client's own timeout is for each read, so it bounds neither a name look-up nor a chain of slow answers.
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(_whole_config, repo_id).result(TIMEOUT_S)
    except (OSError, httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise SpecError.at("", _explained(error, repo_id)) from None
    finally:
        pool.shutdown(wait=False)


def _whole_config(repo_id: str) -> dict[str, Any]:
    try:
        config = read_config(_download(repo_id, "config.json"))
    except SpecError as error:
        raise SpecError.at("", f"Cannot read the config.json of {repo_id}. {error}") from None
    if has_quantization(config):
        return config
    try:
        return with_quant_config(config, read_quant_config(_download(repo_id, QUANT_CONFIG)))
    except errors.HfHubHTTPError as error:
        if error.response.status_code in _NO_SUCH_FILE:
            return config
        raise


def _download(repo_id: str, file_name: str) -> bytes:
    """Downloads a config from a repository, and stops as soon as the body is too large to be one."""
    url = hf_hub_url(repo_id, file_name, endpoint=os.environ.get("HF_ENDPOINT", "").rstrip("/") or None)
    token, deadline, body = get_token(), time.monotonic() + TIMEOUT_S, b""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    with get_session().stream("GET", url, headers=headers, timeout=TIMEOUT_S) as response:
        hf_raise_for_status(response)
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > MAX_CONFIG_BYTES:
                break
            if time.monotonic() > deadline:
                raise TimeoutError
    return body


def _explained(error: Exception, repo_id: str) -> str:
    match error:
        case errors.GatedRepoError():
            return f"{repo_id} is gated. Accept its terms on Hugging Face and set HF_TOKEN, or {_INSTEAD}."
        case errors.EntryNotFoundError() | errors.RevisionNotFoundError():
            return f"{repo_id} has no config.json on its main branch. For a GGUF file or adapter, name the base model."
        case errors.HfHubHTTPError():
            return _refused(error, repo_id)
        case errors.OfflineModeIsEnabled():
            return f"HF_HUB_OFFLINE is set, so {repo_id} was not fetched. Unset it, or {_INSTEAD}."
        case TimeoutError() | httpx2.TimeoutException():
            return f"Hugging Face did not send {repo_id} within {TIMEOUT_S:g} s. Try again, or {_INSTEAD}."
    return f"Cannot reach Hugging Face to fetch {repo_id}. Check the network and HF_ENDPOINT, or {_INSTEAD}."


def _refused(error: errors.HfHubHTTPError, repo_id: str) -> str:
    status = error.response.status_code
    if isinstance(error, errors.RepositoryNotFoundError) or status == HTTPStatus.NOT_FOUND:
        return f"Hugging Face has no model {repo_id}. Check the spelling. If it is private, set HF_TOKEN."
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return f"Hugging Face refused access to {repo_id} (status {status}). Check HF_TOKEN, or {_INSTEAD}."
    return f"Hugging Face could not send {repo_id} (status {status}). Try again later, or {_INSTEAD}."
