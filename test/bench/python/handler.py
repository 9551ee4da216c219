"""What a user would write in place of the Thunderbit receiver, for the benchmark."""

import base64
import hashlib
import hmac
import json
import os
import time
from typing import Any

import boto3
from aws_lambda_powertools.utilities import parameters
from aws_lambda_powertools.utilities.idempotency import (
    DynamoDBPersistenceLayer,
    IdempotencyConfig,
    idempotent_function,
)
from aws_lambda_powertools.utilities.typing import LambdaContext

WINDOW_MS = 60_000

sqs = boto3.client("sqs")
config = IdempotencyConfig(event_key_jmespath="id")
store = DynamoDBPersistenceLayer(table_name=os.environ["TABLE_NAME"])


def enqueue(job: dict[str, Any]) -> dict[str, str]:
    sqs.send_message(QueueUrl=os.environ["QUEUE_URL"], MessageBody=json.dumps(job))
    return {"status": "accepted"}


enqueue_once = idempotent_function(
    enqueue, data_keyword_argument="job", config=config, persistence_store=store
)


def authentic(headers: dict[str, str], body: bytes) -> bool:
    stamp = headers.get("x-webhook-timestamp", "")
    secret = str(parameters.get_secret(os.environ["SIGNING_SECRET_ARN"], max_age=60))
    digest = hmac.digest(secret.encode(), stamp.encode() + b"." + body, hashlib.sha256)
    claimed = headers.get("x-webhook-signature", "").encode()
    return (
        hmac.compare_digest(claimed, b"sha256=" + base64.b64encode(digest))
        and abs(time.time() * 1000 - int(stamp)) <= WINDOW_MS
    )


def handle(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    text: str = event["body"]
    body = base64.b64decode(text) if event["isBase64Encoded"] else text.encode()
    if not authentic(event["headers"], body):
        return {"statusCode": 401, "body": '{"error":"mismatch"}'}
    config.register_lambda_context(context)
    return {"statusCode": 200, "body": json.dumps(enqueue_once(job=json.loads(body)))}
