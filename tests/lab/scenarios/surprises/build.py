"""Replacements that nobody asked for, restarts, refusals and undone controllers, beside harmless twins."""


def build(lab):
    ec2, ssm = lab.console("ec2"), lab.console("ssm", user="image-builder")
    ssm.put_parameter(Name="/images/latest", Type="String", Value="ami-12c6146b")
    lab.configure("before")
    lab.apply()

    def id_of(address):
        return lab.attributes(address)["id"]

    ssm.put_parameter(Name="/images/latest", Type="String", Value="ami-1812c97b", Overwrite=True)
    ec2.modify_volume(VolumeId=id_of("aws_ebs_volume.grown_by_hand"), Size=50)
    ec2.modify_instance_attribute(InstanceId=id_of("aws_instance.protected"), DisableApiTermination={"Value": True})
    ec2.stop_instances(InstanceIds=[id_of("aws_instance.resized_while_stopped")])
    ec2.create_tags(Resources=[id_of("aws_subnet.kubernetes")], Tags=[{"Key": "kubernetes.io/cluster/shop", "Value": "shared"}])
    ec2.create_tags(Resources=[id_of("aws_subnet.hand_tagged")], Tags=[{"Key": "aws_account", "Value": "shop"}])
    lab.console("elasticache").modify_replication_group(ReplicationGroupId="upgraded", EngineVersion="7.1", ApplyImmediately=True)
    lab.console("elbv2", user="deployer").modify_listener(
        ListenerArn=id_of("aws_lb_listener.swapped"),
        DefaultActions=[{"Type": "forward", "TargetGroupArn": id_of("aws_lb_target_group.green")}],
    )
    lab.wait()
    lab.configure("after")
    lab.plan()
