"""Security group rules: each keeps its description, and a reply lists the rules that the call made or took away."""

from collections.abc import Callable
from typing import Any

from moto.core.exceptions import ServiceException
from moto.core.responses import ActionResult
from moto.ec2.models.security_groups import SecurityGroup, SecurityGroupBackend, SecurityGroupRule
from moto.ec2.responses import EC2Response

from . import edition

PEERS = {"CidrIpv4": "cidr_ipv4", "CidrIpv6": "cidr_ipv6", "PrefixListId": "prefix_list_id", "ReferencedGroupId": "peer_group"}


def _content(rule: SecurityGroupRule) -> tuple:
    ports = () if rule.ip_protocol == "-1" else (rule.from_port, rule.to_port)
    return rule.ip_protocol, *ports, *(getattr(rule, peer) for peer in PEERS.values())


def _describe(rule: SecurityGroupRule, text: str | None) -> None:
    rule.note = text
    for peer in filter(None, (rule.ip_range, rule.source_group)):
        peer.pop("Description", None)
        peer.update({"Description": text} if text else {})


def _group(api: EC2Response) -> SecurityGroup:
    name = api._get_param("GroupId") or api._get_param("GroupName")
    if group := api.ec2_backend.get_security_group_by_name_or_id(name):
        return group
    raise ServiceException("InvalidGroup.NotFound", f"The security group '{name}' does not exist")


def _rule(group: SecurityGroup, name: str) -> SecurityGroupRule:
    if rule := group.get_rule(name):
        return rule
    raise ServiceException("InvalidSecurityGroupRuleId.NotFound", f"The security group rule ID '{name}' does not exist")


def _reported(rule: SecurityGroupRule) -> dict[str, Any]:
    ports = [-1 if port is None else port for port in (rule.from_port, rule.to_port)]
    return {
        "SecurityGroupRuleId": rule.id,
        "GroupId": rule.group_id,
        "IsEgress": rule.is_egress,
        "IpProtocol": rule.ip_protocol,
        "FromPort": ports[0],
        "ToPort": ports[1],
        "Description": rule.description,
        **{name: getattr(rule, peer) for name, peer in PEERS.items()},
    }


def _listing_changes(original: Callable, side: str) -> Callable:
    def answer(self: EC2Response) -> ActionResult:
        self.error_on_dryrun()
        group = _group(self)
        before = {rule.id: rule for rule in getattr(group, side)}
        original(self)
        after = {rule.id: rule for rule in getattr(group, side)}
        made = [rule for name, rule in after.items() if name not in before]
        revoked = [_reported(rule) for name, rule in before.items() if name not in after]
        return ActionResult({"Return": True, "SecurityGroupRules": made, "RevokedSecurityGroupRules": revoked})

    return answer


def _updating_descriptions(side: str) -> Callable:
    def answer(self: EC2Response) -> ActionResult:
        group, backend = _group(self), self.ec2_backend
        for given in self._get_param("SecurityGroupRuleDescriptions", []):
            _describe(_rule(group, given["SecurityGroupRuleId"]), given.get("Description"))
        for given in self._process_rules_from_querystring() if self._get_param("IpPermissions") else []:
            content = (given[name] for name in ("from_port", "to_port", "ip_ranges", "source_groups", "prefix_list_ids"))
            for named in backend._iterate_security_rules(given["ip_protocol"], group.id, *content):
                if named not in (rules := getattr(group, side)):
                    raise ServiceException("InvalidPermission.NotFound", "The specified rule does not exist in this group.")
                _describe(rules[rules.index(named)], named.description)
        return ActionResult({"Return": True})

    return answer


def install() -> None:
    create, flatten = SecurityGroupRule.__init__, SecurityGroup._flattened_rules
    modify = SecurityGroupBackend.modify_security_group_rules

    def create_rule(self: SecurityGroupRule, *args: Any, **options: Any) -> None:
        create(self, *args, **options)
        prefix_list = args[7] if len(args) > 7 else options.get("prefix_list_id")
        self.note = (self.source_group or prefix_list or {}).get("Description") if edition.is_latest() else None

    def flatten_rules(self: SecurityGroup, rules: list[SecurityGroupRule]) -> list[Any]:
        views = flatten(self, rules)
        for rule in (rule for rule in rules if rule.prefix_list_id and rule.note):
            view = next(
                it
                for it in views
                if (it.ip_protocol, it.from_port, it.to_port) == (rule.ip_protocol, rule.from_port, rule.to_port)
            )
            next(it for it in view.prefix_list_ids if it["PrefixListId"] == rule.prefix_list_id)["Description"] = rule.note
        return views

    def modify_rules(self: SecurityGroupBackend, group_id: str, rules: dict[str, dict[str, Any]]) -> None:
        """The call gives a rule's whole content, and cannot change the sort of its peer."""
        if not edition.is_latest() or not (group := self.get_security_group_from_id(group_id)):
            return modify(self, group_id, rules)
        for name, given in rules.items():
            rule = _rule(group, name)
            if [peer for peer in PEERS if peer in given] != [peer for peer, own in PEERS.items() if getattr(rule, own)]:
                raise ServiceException("InvalidParameterValue", f"Invalid rule type for security group rule '{name}'.")
        for name, given in rules.items():
            rule = _rule(group, name)
            rule.ip_protocol, rule.prefix_list_id = given["IpProtocol"], given.get("PrefixListId")
            rule.from_port, rule.to_port = (
                None if rule.ip_protocol == "-1" else given.get(end) for end in ("FromPort", "ToPort")
            )
            rule.ip_range = {own: given[key] for key, own in (("CidrIpv4", "CidrIp"), ("CidrIpv6", "CidrIpv6")) if key in given}
            rule.source_group = rule.source_group and rule.source_group | {"GroupId": given["ReferencedGroupId"]}
            _describe(rule, given.get("Description"))
        return None

    SecurityGroupRule.__init__ = create_rule
    SecurityGroupRule.__eq__ = lambda self, other: _content(self) == _content(other)
    SecurityGroupRule.peer_group = property(lambda self: self.source_group.get("GroupId"))
    SecurityGroupRule.description = property(lambda self: self.ip_range.get("Description") or self.note)
    SecurityGroup._flattened_rules = flatten_rules
    SecurityGroupBackend.modify_security_group_rules = modify_rules
    for direction in ("ingress", "egress"):
        side = f"{direction}_rules"
        setattr(EC2Response, f"update_security_group_rule_descriptions_{direction}", _updating_descriptions(side))
        for name in (f"{verb}_security_group_{direction}" for verb in ("authorize", "revoke")):
            setattr(EC2Response, name, _listing_changes(getattr(EC2Response, name), side))
