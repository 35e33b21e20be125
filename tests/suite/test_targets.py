"""An instance is a target by its id or by any of its addresses."""

import pytest

from harness.lab import codes, finding
from harness.proxy import Proxy, after_each_write
from harness.terminal import explore

POOL = """
resource "aws_subnet" "pool" {
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.0.9.0/24"
}

resource "aws_instance" "pool" {
  for_each               = { a = "t3.small", b = "t3.small" }
  ami                    = "ami-12c6146b"
  instance_type          = each.value
  subnet_id              = aws_subnet.pool.id
  vpc_security_group_ids = [aws_security_group.old.id]
}

resource "aws_lb_target_group" "pool" {
  name        = "pool"
  protocol    = "HTTP"
  port        = 443
  vpc_id      = aws_vpc.main.id
  target_type = "%s"
}

resource "aws_lb_target_group_attachment" "pool" {
  for_each         = aws_instance.pool
  target_group_arn = aws_lb_target_group.pool.arn
  target_id        = each.value.%s
}

resource "aws_lb_listener" "pool" {
  load_balancer_arn = aws_lb.front.arn
  port              = 81
  protocol          = "HTTP"

  default_action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.pool.arn
  }
}
"""
A, B = 'aws_instance.pool["a"]', 'aws_instance.pool["b"]'
MIGRATE = ["migrate", "--yes", "--soak", "0", "--allow-destroy", A, "--allow-destroy", B]


def with_pool(start, config):
    lab = start("rotation").init()
    lab.knobs(settle_s=0.2)
    (lab.directory / "pool.tf").write_text(config)
    lab.terraform("apply", "-auto-approve")
    lab.forget_calls()
    return lab


@pytest.mark.parametrize(("kind", "named_by"), [("instance", "id"), ("ip", "private_ip")])
def test_a_restart_is_an_outage_when_no_healthy_target_stays_up(start, kind, named_by):
    lab = with_pool(start, POOL % (kind, named_by))

    def restart():
        found = finding(lab.audit("--plan", "plan.json"), "interrupts-service", A)
        assert finding(lab.audit(), "interrupts-service", A)["summary"] == found["summary"]
        return found["severity"], found["summary"].partition("the instance")[2]

    lab.edit("pool.tf", 'a = "t3.small"', 'a = "t3.large"')
    lab.plan()
    assert restart() == ("warning", "")
    lab.knobs(unhealthy=[lab.state()[B][named_by]])
    assert restart() == ("error", ", the only healthy target of aws_lb_target_group.pool")
    lab.knobs(unhealthy=[])
    lab.edit("pool.tf", 'b = "t3.small"', 'b = "t3.large"')
    lab.plan()
    assert restart() == ("error", ", and this apply also stops every other healthy target of aws_lb_target_group.pool")


def test_the_graph_leads_from_an_address_to_its_instance(start):
    lab = with_pool(start, POOL % ("ip", "private_ip"))
    with explore(lab, "--no-who") as terminal:
        terminal.expect("REALITY").select(lab.id("aws_lb_target_group.pool")).expect("target_type")
        terminal.send("g").expect("What holds", f"{lab.state()[A]['private_ip']} port 443: healthy", A, B)


def test_a_new_image_keeps_an_address_registered(start):
    lab = with_pool(start, POOL % ("ip", "private_ip"))
    elb, group, served = lab.client("elbv2"), lab.id("aws_lb_target_group.pool"), []
    lab.edit("pool.tf", "ami-12c6146b", "ami-1812c97b")
    with after_each_write(lab, lambda: served.append(elb.describe_target_health(TargetGroupArn=group))):
        lab.run(*MIGRATE)
    assert served and all(len(reply["TargetHealthDescriptions"]) >= 2 for reply in served)
    lab.terraform("plan", "-detailed-exitcode")


def test_a_fixed_secondary_address_cannot_exist_twice(start):
    fixed = 'secondary_private_ips = [each.key == "a" ? "10.0.9.200" : "10.0.9.201"]\n  subnet_id '
    lab = with_pool(start, (POOL % ("instance", "id")).replace("subnet_id ", fixed))
    # The lab drops them at launch.
    for instance in (lab.state()[A], lab.state()[B]):
        lab.client("ec2").assign_private_ip_addresses(
            NetworkInterfaceId=instance["primary_network_interface_id"], PrivateIpAddresses=instance["secondary_private_ips"]
        )
    lab.forget_calls()
    lab.edit("pool.tf", "ami-12c6146b", "ami-1812c97b")
    assert "its fixed address cannot exist twice" in lab.run(*MIGRATE, status=1).stderr
    assert lab.writes() == []
    lab.edit("pool.tf", "  subnet_id ", "  lifecycle {\n    create_before_destroy = true\n  }\n  subnet_id ")
    lab.edit("pool.tf", "10.0.9.201", "10.0.9.202")
    lab.plan()
    for options in ([], ["--plan", "plan.json"]):
        assert {address for code, address in codes(lab.audit(*options)) if code == "create-collides"} == {A}


def test_a_rotation_watches_a_target_at_an_ipv6_address(start):
    lab, address = start("rotation"), "2001:db8::10"
    lab.knobs(settle_s=0.2)
    ec2, elb, lone = lab.client("ec2"), lab.client("elbv2"), lab.id("aws_network_interface.lone")
    ec2.assign_ipv6_addresses(NetworkInterfaceId=lone, Ipv6Addresses=[address])
    group = elb.create_target_group(
        Name="six", Protocol="HTTP", Port=443, VpcId=lab.id("aws_vpc.main"), TargetType="ip", IpAddressType="ipv6"
    )["TargetGroups"][0]["TargetGroupArn"]
    elb.register_targets(TargetGroupArn=group, Targets=[{"Id": address, "Port": 443}])
    elb.deregister_targets(TargetGroupArn=lab.id("aws_lb_target_group.web"), Targets=[{"Id": lab.id("aws_instance.web")}])
    old = lab.id("aws_security_group.old")

    def hook(call):
        if call.mutates and old not in call.parameters.values():
            lab.knobs(unhealthy=[address])
        return call.forward()

    with Proxy(lab, hook):
        done = lab.run("rotate", "--from", old, "--to", "aws_security_group.new", "--yes", "--soak", "0", status=1)
    assert "rolled back" in done.stderr
    assert lab.groups()[lone] == {old}
