"""Variations of the routes in which going ahead would do harm. Each is made by editing a scenario."""

from test_migrate import MIGRATE, admits, assert_settled, ready

from harness.proxy import Proxy


def refusal(lab, *options):
    said = lab.run(*MIGRATE, *options, status=1).stderr
    assert lab.writes() == []
    return said


def test_other_changes_to_a_routed_resource_need_their_own_consent(start):
    lab = ready(start, "sg-same-name")
    ssh = 'ingress {\nfrom_port = 22\nto_port = 22\nprotocol = "tcp"\ncidr_blocks = ["0.0.0.0/0"]\n}\n'
    lab.edit("main.tf", "  ingress {", f"{ssh}  ingress {{")
    said = refusal(lab)
    assert "change tcp 22 from 0.0.0.0/0 of aws_security_group.database" in said and "--allow-wider" in said

    lab = ready(start, "cache-resize")
    lab.edit("main.tf", '"now"\n', '"now"\n  maintenance_window = "tue:01:00-tue:02:00"\n')
    assert "change maintenance_window of aws_elasticache_cluster.now" in refusal(lab)


def test_an_instance_saved_from_replacement_is_not_stopped_without_consent(start):
    lab = ready(start, "sg-forces-replacement")
    lab.edit("main.tf", "t3.micro", "t3.large")
    assert "--allow-destroy aws_instance.web" in refusal(lab, "--apply-rest")


def test_a_target_that_no_route_keeps_registered_is_downtime(start):
    lab = ready(start, "rotation")
    lab.edit("main.tf", "= aws_instance.web.id\n", "= aws_instance.web.id\n  port = 8443\n")
    assert "--allow-downtime" in refusal(lab, "--apply-rest", "--allow-destroy", "aws_lb_target_group_attachment.web")


def test_a_rule_that_moves_to_the_new_group_keeps_its_traffic(start):
    lab = ready(start, "rotation")
    main = lab.directory / "main.tf"
    renamed = main.read_text().replace('"aws_security_group" "database"', '"aws_security_group" "store"')
    main.write_text(
        renamed.replace("aws_security_group.database.", "aws_security_group.store.").replace('= "database"', '= "store"')
    )
    ec2, client, seen = lab.client("ec2"), lab.id("aws_security_group.client"), []
    database = lab.state()["aws_instance.database"]["primary_network_interface_id"]

    def watch(call):
        reply = call.forward()
        if call.mutates:
            seen.append(admits(ec2, lab.groups()[database], 5432, {client}))
        return reply

    with Proxy(lab, watch):
        lab.run(*MIGRATE)
    assert seen and all(seen)
    assert_settled(lab)


def test_a_newcomer_to_the_old_group_stops_its_rules_from_going(start):
    lab = ready(start, "sg-swap")
    ec2, old, subnet = lab.client("ec2"), lab.id("module.redis.aws_security_group.default"), lab.id("aws_subnet.private[0]")

    def join(call):
        if call.action == "CreateSecurityGroup":
            ec2.create_network_interface(SubnetId=subnet, Groups=[old])
        return call.forward()

    with Proxy(lab, join):
        assert "should be unused by now" in lab.run(*MIGRATE, status=1).stderr
    assert "ec2:RevokeSecurityGroupIngress" not in {call["action"] for call in lab.writes()}


def test_an_apply_that_attaches_an_open_group_needs_its_flag(start):
    assert "opens tcp 443 from 0.0.0.0/0" in refusal(ready(start, "sg-forces-replacement"))


def test_an_apply_is_judged_on_what_aws_has_by_then(start):
    lab = ready(start, "rotation")
    ec2, group, subnet = lab.client("ec2"), lab.id("aws_security_group.new"), lab.id("aws_subnet.private[0]")
    block = 'name   = "new"\n  vpc_id = aws_vpc.main.id\n\n  ingress {\n    from_port   = 443\n    to_port     = 443'
    lab.edit("main.tf", block, block.replace("443", "8443"))
    joined = []

    def join_after_the_preview(call):
        if not joined and call.action == "GetCallerIdentity" and (lab.directory / ".terraform.tfstate.lock.info").exists():
            joined.append(ec2.create_network_interface(SubnetId=subnet, Groups=[group]))
            lab.forget_calls()
        return call.forward()

    with Proxy(lab, join_after_the_preview):
        assert "stopped before a write" in refusal(lab, "--apply-rest", "--allow-downtime")
    assert "loses ingress tcp 443" in lab.run("resume", "--yes", "--apply-rest", status=1).stderr
    assert lab.writes() == []
    lab.run("resume", "--yes", "--allow-downtime")
    assert "ec2:RevokeSecurityGroupIngress" in {call["action"] for call in lab.writes()}


def test_a_refused_delete_can_be_undone(start):
    lab = ready(start, "sg-same-name")
    before = lab.groups()
    lab.knobs(deny=["ec2:DeleteSecurityGroup"])
    assert "access denied" in lab.run(*MIGRATE, status=1).stderr
    assert lab.groups() != before
    lab.knobs(deny=[])
    assert "is unfinished" in lab.run("undo", "--yes").stdout
    assert lab.groups() == before
    lab.run("resume", "--yes")
    lab.terraform("plan", "-detailed-exitcode")
