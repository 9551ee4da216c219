"""Submit up to 100 URLs to Thunderbit, and have scrapehook track the job.

Usage: submit.py STACK URL...
"""

import json
import os
import sys
import urllib.request

import boto3


def submit(stack: str, urls: list[str]) -> str:
    described = boto3.client("cloudformation").describe_stacks(StackName=stack)["Stacks"][0]
    outputs = {o["OutputKey"]: o["OutputValue"] for o in described["Outputs"]}
    secrets = boto3.client("secretsmanager")
    secret = secrets.get_secret_value(SecretId=outputs["ThunderbitWebhookSecretArn"])
    webhook = {"url": outputs["ThunderbitWebhookUrl"], "secret": secret["SecretString"].strip()}

    # Never retry this call blindly: each one that arrives costs credits.
    request = urllib.request.Request(
        outputs["ThunderbitApiUrl"] + "/batch/distill",
        data=json.dumps({"urls": urls, "webhook": webhook}).encode(),
        headers={
            "Authorization": "Bearer " + os.environ["THUNDERBIT_API_KEY"],
            "Content-Type": "application/json",
        },
    )
    with urllib.request.urlopen(request, timeout=60) as reply:
        job_id: str = json.load(reply)["data"]["id"]

    track = {"provider": "thunderbit", "jobType": "batch_distill", "id": job_id}
    message = json.dumps({"track": track})
    boto3.client("sqs").send_message(QueueUrl=outputs["QueueUrl"], MessageBody=message)
    return job_id


if __name__ == "__main__":
    print(submit(sys.argv[1], sys.argv[2:]))
