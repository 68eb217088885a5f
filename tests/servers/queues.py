"""moto for SQS, SNS and an S3 that announces its objects; Azurite for Azure's queues."""

import sys

from servers.stores import ACCOUNT, BUCKET, Azurite, Minio, program


class Moto(Minio):
    def command(self):
        self.user = self.password = "testing"
        return [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(self.port)], {}

    def create_bucket(self):
        super().create_bucket()
        self.sqs, self.sns = self.sdk("sqs"), self.sdk("sns")

    def arn_of(self, queue):
        found = self.sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=["QueueArn"])
        return found["Attributes"]["QueueArn"]

    def announce_objects(self, **targets):
        self.client.put_bucket_notification_configuration(
            Bucket=BUCKET, NotificationConfiguration=targets
        )

    def messages_left(self, queue):
        counts = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
        # moto takes the two counts in turn, and misses a message that reappears between them.
        answers = [
            self.sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=counts) for _ in range(3)
        ]
        return sorted(sum(map(int, found["Attributes"].values())) for found in answers)[1]


class AzuriteQueue(Azurite):
    """One queue, in the account of a blob server."""

    def __init__(self, blobs):
        super().__init__()
        self.key = blobs.key

    def command(self):
        command = [program("azurite-queue"), "--queueHost", "127.0.0.1"]
        command += ["--queuePort", str(self.port), "--inMemoryPersistence", "--disableTelemetry"]
        command += ["--silent", "--skipApiVersionCheck"]
        return command, {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{self.key}"}

    def create_bucket(self):
        from azure.storage.queue import QueueClient

        self.endpoint = f"{self.url}/{ACCOUNT}"
        account = {"account_name": ACCOUNT, "account_key": self.key}
        self.client = QueueClient(self.endpoint, "events", account)
        self.client.create_queue()
