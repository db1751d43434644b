"""What each test's own lines of Python start from. The SDK is used as it was published."""

import json
import sys
from typing import Any

from deepseek_harness import DeepSeekHarness
from deepseek_harness.errors import JsonRpcError
from pydantic import RootModel

DSH, PNG = sys.argv[1:]
IMAGE = {"type": "image", "data": PNG, "mimeType": "image/png"}


def ours(**options: Any) -> DeepSeekHarness:
    return DeepSeekHarness(dsh_bin=DSH, **options)


def call(harness: DeepSeekHarness, method: str, **params: Any) -> Any:
    return harness.client.request(method, params, response_model=RootModel[Any]).root


def failure(action: Any) -> str:
    try:
        action()
    except JsonRpcError as error:
        return str(error)
    raise AssertionError("it did not fail")


def report(**facts: Any) -> None:
    json.dump(facts, sys.stdout)
