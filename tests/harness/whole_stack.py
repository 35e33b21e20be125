"""Ways to change the `whole-stack` scenario in the console, each of which the next apply would undo."""

import json
from collections.abc import Callable
from functools import partial
from random import Random

from .lab import Lab

Ways = dict[str, list[Callable[[], object]]]


def policy(chance: Random, **more: object) -> str:
    action = chance.choice(["s3:ListBucket", "sqs:PurgeQueue", "kms:Decrypt"])
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": action, "Resource": "*"} | more]})


def access(lab: Lab, chance: Random) -> Ways:
    state, iam, kms, secrets, ssm = lab.state(), *map(lab.client, ["iam", "kms", "secretsmanager", "ssm"])
    key, logs = state["aws_kms_key.data"]["id"], state["aws_iam_policy.logs"]["arn"]
    return {
        "aws_iam_role.task": [
            partial(iam.update_role, RoleName="orders-task", MaxSessionDuration=7200),
            partial(iam.tag_role, RoleName="orders-task", Tags=[{"Key": "Owner", "Value": ""}]),
        ],
        "aws_iam_policy.logs": [
            partial(iam.create_policy_version, PolicyArn=logs, PolicyDocument=policy(chance), SetAsDefault=True)
        ],
        "aws_iam_role_policy.worker": [
            partial(iam.put_role_policy, RoleName="orders-worker", PolicyName="queue-and-table", PolicyDocument=policy(chance)),
            partial(iam.delete_role_policy, RoleName="orders-worker", PolicyName="queue-and-table"),
        ],
        "aws_iam_role_policy_attachment.host_logs": [partial(iam.detach_role_policy, RoleName="orders-host", PolicyArn=logs)],
        "aws_iam_instance_profile.host": [
            partial(iam.remove_role_from_instance_profile, InstanceProfileName="orders-host", RoleName="orders-host")
        ],
        "aws_kms_key.data": [
            partial(kms.disable_key_rotation, KeyId=key),
            partial(kms.update_key_description, KeyId=key, Description="other"),
        ],
        "aws_kms_alias.data": [partial(kms.delete_alias, AliasName="alias/orders-data")],
        "aws_secretsmanager_secret.payments": [partial(secrets.update_secret, SecretId="orders/payments", Description="other")],
        "aws_ssm_parameter.page_size": [
            partial(ssm.put_parameter, Name="/orders/page-size", Value=str(chance.randrange(49)), Type="String", Overwrite=True)
        ],
    }


def compute(lab: Lab, chance: Random) -> Ways:
    state, scaling, ecr, ecs, functions = lab.state(), *map(lab.client, ["autoscaling", "ecr", "ecs", "lambda"])
    fleet, repository = {"AutoScalingGroupName": "orders-hosts"}, {"repositoryName": "orders/api"}
    configure = partial(functions.update_function_configuration, FunctionName="orders-worker")
    mapping = state["aws_lambda_event_source_mapping.jobs"]["uuid"]
    return {
        "aws_autoscaling_group.hosts": [
            partial(scaling.update_auto_scaling_group, **fleet, MaxSize=chance.randrange(5, 20)),
            partial(scaling.update_auto_scaling_group, **fleet, HealthCheckGracePeriod=10),
        ],
        "aws_autoscaling_schedule.night": [partial(scaling.delete_scheduled_action, **fleet, ScheduledActionName="night")],
        "aws_ecr_repository.api": [
            partial(ecr.put_image_tag_mutability, **repository, imageTagMutability="MUTABLE"),
            partial(ecr.put_image_scanning_configuration, **repository, imageScanningConfiguration={"scanOnPush": False}),
        ],
        "aws_ecr_lifecycle_policy.api": [partial(ecr.delete_lifecycle_policy, **repository)],
        "aws_ecs_cluster.main": [
            partial(ecs.tag_resource, resourceArn=state["aws_ecs_cluster.main"]["arn"], tags=[{"key": "Stage", "value": "test"}])
        ],
        "aws_ecs_service.api": [partial(ecs.update_service, cluster="orders", service="api", desiredCount=chance.choice([0, 5]))],
        "aws_lambda_function.worker": [partial(configure, Timeout=3), partial(configure, MemorySize=1024)],
        "aws_lambda_permission.nightly": [
            partial(functions.remove_permission, FunctionName="orders-report", StatementId="nightly")
        ],
        "aws_lambda_event_source_mapping.jobs": [partial(functions.update_event_source_mapping, UUID=mapping, BatchSize=1)],
    }


def data(lab: Lab, chance: Random) -> Ways:
    rds, tables, s3 = map(lab.client, ["rds", "dynamodb", "s3"])
    database, bucket = {"DBInstanceIdentifier": "orders", "ApplyImmediately": True}, {"Bucket": "orders-receipts"}
    recovery = {"PointInTimeRecoveryEnabled": False}
    return {
        "aws_db_instance.main": [
            partial(rds.modify_db_instance, **database, BackupRetentionPeriod=chance.randrange(1, 7)),
            partial(rds.modify_db_instance, **database, DBInstanceClass="db.m6g.xlarge"),
        ],
        "aws_dynamodb_table.carts": [
            partial(tables.update_continuous_backups, TableName="orders-carts", PointInTimeRecoverySpecification=recovery)
        ],
        "aws_s3_bucket_versioning.receipts": [
            partial(s3.put_bucket_versioning, **bucket, VersioningConfiguration={"Status": "Suspended"})
        ],
        "aws_s3_bucket_public_access_block.receipts": [partial(s3.delete_public_access_block, **bucket)],
        "aws_s3_bucket_policy.receipts": [
            partial(s3.put_bucket_policy, **bucket, Policy=policy(chance, Principal="*")),
            partial(s3.delete_bucket_policy, **bucket),
        ],
    }


def messaging(lab: Lab, chance: Random) -> Ways:
    state, sqs, sns, events, logs = lab.state(), *map(lab.client, ["sqs", "sns", "events", "logs"])
    jobs, alerts = state["aws_sqs_queue.jobs"]["id"], state["aws_sns_topic.alerts"]["arn"]
    subscription = {"SubscriptionArn": state["aws_sns_topic_subscription.jobs"]["arn"]}
    record = {"Name": "status.orders.example.com", "Type": "CNAME", "TTL": 60, "ResourceRecords": [{"Value": "example.org"}]}
    upsert = {"Changes": [{"Action": "UPSERT", "ResourceRecordSet": record}]}
    zone = state["aws_route53_zone.main"]["id"]
    return {
        "aws_sqs_queue.jobs": [
            partial(sqs.set_queue_attributes, QueueUrl=jobs, Attributes={"DelaySeconds": str(chance.randrange(1, 60))}),
            partial(sqs.untag_queue, QueueUrl=jobs, TagKeys=["Stage"]),
        ],
        "aws_sns_topic.alerts": [
            partial(sns.set_topic_attributes, TopicArn=alerts, AttributeName="DisplayName", AttributeValue="")
        ],
        "aws_sns_topic_subscription.jobs": [
            partial(sns.set_subscription_attributes, **subscription, AttributeName="RawMessageDelivery", AttributeValue="false"),
            partial(
                sns.set_subscription_attributes, **subscription, AttributeName="FilterPolicy", AttributeValue='{"kind":["a"]}'
            ),
        ],
        "aws_cloudwatch_event_rule.stopped_tasks": [
            partial(events.put_rule, Name="orders-stopped-tasks", EventPattern='{"source":["aws.ec2"]}')
        ],
        "aws_cloudwatch_event_target.nightly": [partial(events.remove_targets, Rule="orders-nightly", Ids=["report"])],
        "aws_cloudwatch_log_group.api": [partial(logs.put_retention_policy, logGroupName="/orders/api", retentionInDays=1)],
        "aws_cloudwatch_dashboard.main": [partial(lab.client("cloudwatch").delete_dashboards, DashboardNames=["orders"])],
        "aws_route53_record.status": [
            partial(lab.client("route53").change_resource_record_sets, HostedZoneId=zone, ChangeBatch=upsert)
        ],
    }


def console_changes(lab: Lab, chance: Random) -> Ways:
    """By address."""
    return access(lab, chance) | compute(lab, chance) | data(lab, chance) | messaging(lab, chance)
