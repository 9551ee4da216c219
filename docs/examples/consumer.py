"""A Lambda function that reads the rows of each completed job."""

import json
from typing import Any

import boto3

s3 = boto3.client("s3")


def handle(event: dict[str, Any], context: object) -> None:
    results = event["detail"]["results"]
    file = s3.get_object(Bucket=results["bucket"], Key=results["key"])["Body"]
    for line in file.iter_lines(chunk_size=1 << 20):
        row = json.loads(line)
        # An event can come twice, so store each row under a key of its own.
        key = (row["provider"], row["jobId"], row["index"])
        print(key, repr(row["url"]), "ok" if row["ok"] else repr(row["error"]["code"]))
