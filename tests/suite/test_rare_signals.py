"""Diagnoses whose signal no recording holds. Each test sets it up beside its near miss; the plans are real."""

import gzip

from harness.lab import codes, finding
from harness.proxy import Proxy

UNCOUNTED = "aws_elasticache_replication_group.uncounted"


def rewriting(lab, action, old, new):
    """For what AWS can say and the lab cannot."""

    def hook(call):
        status, headers, body = call.forward()
        if call.action != action:
            return status, headers, body
        # A packed reply stays packed, so that it still fits a provider's first read.
        unpack, pack = (gzip.decompress, gzip.compress) if "content-encoding" in headers else (bytes, bytes)
        return status, headers, pack(unpack(body).replace(old.encode(), new.encode()))

    return Proxy(lab, hook)


def planned(lab, *options):
    return {one["address"] for one in lab.plan(*options)["resource_changes"] if one["change"]["actions"] != ["no-op"]}


def diagnosed(lab, wanted):
    return {address for code, address in codes(lab.audit("--plan", "plan.json")) if code == wanted}


def test_a_global_datastore_owns_its_members_size(start):
    lab = start("rare-traps").init()
    before = 'Leaves its members to others"\n  node_type            = "cache.t3.micro"'
    lab.edit("caches.tf", before, before.replace("micro", "medium"))
    assert ("undoes-controller", UNCOUNTED) not in codes(lab.audit())
    member = "<Description>Leaves its members to others</Description>"
    datastore = "<GlobalReplicationGroupId>ldgnf-world</GlobalReplicationGroupId>"
    with rewriting(
        lab, "DescribeReplicationGroups", member, f"{member}<GlobalReplicationGroupInfo>{datastore}</GlobalReplicationGroupInfo>"
    ):
        lab.plan(f"-target={UNCOUNTED}")
        for options in ([], ["--plan", "plan.json"]):
            assert "ldgnf-world owns node_type" in finding(lab.audit(*options), "undoes-controller", UNCOUNTED)["summary"]


def test_a_volume_takes_one_modification_at_a_time(start):
    lab, volume = start("rare-traps").init(), "aws_ebs_volume.detached"
    lab.client("ec2").modify_volume(VolumeId=lab.id(volume), Size=12)
    lab.edit("instances.tf", '"once"', '"twice"')
    lab.edit("instances.tf", '10\n  tags              = { Built = "', '12\n  tags              = { Built = "')
    with rewriting(lab, "DescribeVolumesModifications", ">completed<", ">optimizing<"):
        assert ("will-be-refused", volume) not in codes(lab.audit())
        lab.edit("instances.tf", "size              = 12", "size              = 20")
        lab.plan(f"-target={volume}")
        for options in ([], ["--plan", "plan.json"]):
            assert "still optimizing" in finding(lab.audit(*options), "will-be-refused", volume)["summary"]
    assert ("will-be-refused", volume) not in codes(lab.audit("--plan", "plan.json"))


def test_a_provider_that_adds_a_rotation_strategy_sends_the_token_again(start):
    lab, cache = start("stale-cache-nodes").init(), "aws_elasticache_replication_group.locked"
    (lab.directory / "locked.tf").write_text("""resource "aws_elasticache_replication_group" "locked" {
      replication_group_id       = "locked"
      description                = "Asks for a token"
      node_type                  = "cache.t3.micro"
      transit_encryption_enabled = true
      auth_token                 = "canary-secret-first"
    }""")
    lab.terraform("apply", "-auto-approve", f"-target={cache}")
    # As in a state from before the argument existed.
    lab.edit("terraform.tfstate", '"auth_token_update_strategy": "ROTATE"', '"auth_token_update_strategy": null')
    assert planned(lab, f"-target={cache}") == diagnosed(lab, "interrupts-service") == {cache}
    lab.edit("locked.tf", "-first", "-second")
    assert (planned(lab, f"-target={cache}"), diagnosed(lab, "interrupts-service")) == ({cache}, set())


def test_only_a_respelling_that_outlives_its_apply_is_perpetual(start):
    lab = start("rare-traps").init()
    group = """resource "aws_security_group" "%s" {
      vpc_id = aws_vpc.main.id
      dynamic "ingress" {
        for_each = %s
        content {
          from_port = 22
          to_port   = 22
          protocol  = "6"
          %s = ingress.value
        }
      }
    }
    """
    prefixed = group % ("prefixed", '[["123456789012/${aws_security_group.cache.id}"]]', "security_groups")
    (lab.directory / "groups.tf").write_text(prefixed + group % ("split", '[["10.1.0.0/16", "10.2.0.0/16"]]', "cidr_blocks"))
    edited = {"aws_security_group.prefixed", "aws_security_group.split", "aws_lb_listener.site"}
    targets = [f"-target={address}" for address in edited]
    lab.terraform("apply", "-auto-approve", *targets)
    lab.edit("groups.tf", '", "10.2', '"], ["10.2')
    lab.edit(
        "balancers.tf",
        '        arn = aws_lb_target_group.site["green"].arn',
        'weight = 100\narn = aws_lb_target_group.site["green"].arn',
    )
    assert planned(lab, *targets) == edited
    perpetual = diagnosed(lab, "perpetual-diff") & edited
    lab.terraform("apply", "plan.tfplan")
    assert planned(lab, *targets) == perpetual == {"aws_security_group.prefixed"}


def test_provider_4_never_settles_on_a_lone_forward_block_or_a_repeated_tag(start):
    lab, listener = start("target-group-cascade").init(), "module.balancer.aws_lb_listener.http"
    arn = lab.id("module.balancer.aws_lb_target_group.main[0]")
    lab.edit("main.tf", "ami-1812c97b", lab.state()["aws_instance.web"]["ami"])
    lab.edit("main.tf", 'name   = "web"', 'name = "web"\ntags = { Team = "shop", Name = "web" }')
    action = '"forward"\n    target_group_arn = aws_lb_target_group.main[0].arn'
    lab.edit(
        "modules/balancer/main.tf", action, '"forward"\nforward {\ntarget_group { arn = aws_lb_target_group.main[0].arn }\n}'
    )
    lab.terraform("apply", "-auto-approve")
    # AWS reports a lone target group in both forms.
    with rewriting(lab, "DescribeListeners", "<ForwardConfig>", f"<TargetGroupArn>{arn}</TargetGroupArn><ForwardConfig>"):
        assert planned(lab) == diagnosed(lab, "perpetual-diff") == {listener, "aws_security_group.web"}


def test_every_new_group_that_a_function_hides_is_named(start):
    lab, cache = start("sg-swap").init(), "module.redis.aws_elasticache_replication_group.default"
    groups = 'resource "aws_security_group" "%s" {\n  vpc_id = aws_vpc.main.id\n}\n'
    (lab.directory / "groups.tf").write_text(groups % "backup" + groups % "unrelated")
    lab.edit("main.tf", "  client_group =", "  extra_groups = [aws_security_group.backup.id]\n  client_group =")
    lab.plan()
    summary = finding(lab.audit("--plan", "plan.json"), "hidden-change", cache)["summary"]
    assert [name in summary for name in ("module.firewall", "group.backup", "group.unrelated")] == [True, True, False]
