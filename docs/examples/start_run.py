"""Start a run, or join the one that has this name and request.

Usage: start_run.py STACK NAME URL...
"""

import json
import sys
from typing import Any

import boto3


def start(stack: str, name: str, urls: list[str]) -> dict[str, Any]:
    described = boto3.client("cloudformation").describe_stacks(StackName=stack)["Stacks"][0]
    outputs = {o["OutputKey"]: o["OutputValue"] for o in described["Outputs"]}
    request = {"name": name, "jobType": "batch_distill", "rows": [{"url": url} for url in urls]}

    # This call is safe to repeat: the name starts one run.
    reply = boto3.client("lambda").invoke(
        FunctionName=outputs["RunFunctionArn"], Payload=json.dumps({"start": request})
    )
    answer: dict[str, Any] = json.load(reply["Payload"])
    if "FunctionError" in reply:
        raise RuntimeError(answer["errorMessage"])
    return answer


if __name__ == "__main__":
    print(json.dumps(start(sys.argv[1], sys.argv[2], sys.argv[3:])))
