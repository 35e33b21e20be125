"""Creates that meet a name, range, priority or rule already in use, each beside one that does not."""


def build(lab):
    lab.configure("before")
    lab.apply()
    ec2, group = lab.console("ec2"), lab.attributes("aws_security_group.app")

    def permission(port, cidr):
        return [{"IpProtocol": "tcp", "FromPort": port, "ToPort": port, "IpRanges": [{"CidrIp": cidr}]}]

    ec2.create_security_group(GroupName="made-by-hand", Description="Managed by Terraform", VpcId=group["vpc_id"])
    ec2.authorize_security_group_ingress(GroupId=group["id"], IpPermissions=permission(22, "10.1.0.0/16"))
    ec2.revoke_security_group_ingress(GroupId=group["id"], IpPermissions=permission(446, "10.2.0.0/16"))
    lab.configure("after")
    lab.plan()
