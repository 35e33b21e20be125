"""The less common case of each diagnosis, beside its near miss."""


def build(lab):
    ec2, elb = lab.console("ec2", user="failover"), lab.console("elbv2", user="deployer")
    lab.configure("config")
    lab.apply()

    def id_of(address):
        return lab.attributes(address)["id"]

    # The refresh copies the attached disk into its instance's state, where it stays when Terraform detaches it.
    lab.terraform("apply", "-refresh-only", "-auto-approve", "-target=aws_instance.detached_from")
    lab.edit("instances.tf", "count       = 1", "count       = 0")
    lab.edit("instances.tf", '"t3.micro"', '"t3.medium"')
    lab.terraform("apply", "-auto-approve", "-target=aws_volume_attachment.destroyed", "-target=aws_launch_template.workers")

    ec2.stop_instances(InstanceIds=[id_of('aws_instance.firewall["failed"]'), id_of('aws_instance.public["stopped"]')])
    for destination in ("198.51.100.0/24", "203.0.113.0/24"):
        ec2.replace_route(
            RouteTableId=id_of("aws_route_table.standalone"),
            DestinationCidrBlock=destination,
            NetworkInterfaceId=lab.attributes('aws_instance.firewall["standby"]')["primary_network_interface_id"],
        )
    ec2.create_tags(Resources=[id_of("aws_subnet.private[0]")], Tags=[{"Key": "Tier", "Value": "apps"}])
    green = id_of('aws_lb_target_group.site["green"]')
    for rule in ("replaced", "kept"):
        elb.modify_rule(RuleArn=id_of(f"aws_lb_listener_rule.{rule}"), Actions=[{"Type": "forward", "TargetGroupArn": green}])
    lab.console("elasticache").create_cache_cluster(
        CacheClusterId="by-hand", Engine="memcached", CacheNodeType="cache.t3.micro", CacheSubnetGroupName="old-name"
    )

    lab.edit("caches.tf", '"old-name"', '"new-name"')
    lab.edit("caches.tf", '"Before"', '"After"')
    lab.edit("caches.tf", "[aws_security_group.cache.id]", "[]")
    lab.edit("instances.tf", "volume_size = 30", "volume_size = 40")
    lab.edit("balancers.tf", '"first"', '"second"')
    lab.edit("balancers.tf", '-one"', '-two"')
    lab.plan()
    elb.deregister_targets(TargetGroupArn=green, Targets=[{"Id": id_of('aws_instance.firewall["spare"]'), "Port": 80}])
