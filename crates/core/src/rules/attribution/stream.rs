//! Several people change the same groups, routes and tags at random. Who changed what is kept apart from the events.

use std::collections::{BTreeMap, BTreeSet};

use driftscope_model::{Direction, GroupRule, Kind, Peer};
use fastrand::Rng;
use serde_json::{Value as Json, json};

use super::explain;
use super::tests::{Trail, items};
use crate::kit::Scenario;

const PEOPLE: [&str; 4] = ["oncall", "dba", "network", "release"];
const INLINE: &str = "sg-0000000a";
const APART: &str = "sg-0000000b";
const TABLE: &str = "rtb-0000000a";
const OWNERS: [(&str, &str); 3] = [
    (INLINE, "aws_security_group.inline"),
    (APART, "aws_security_group.apart"),
    (TABLE, "aws_route_table.main"),
];
const OWN_RULE: (&str, &str) = ("sgr-00000002", "aws_vpc_security_group_ingress_rule.own");
const PEERS: [&str; 4] = ["10.0.0.0/8", "10.1.0.0/16", INLINE, APART];
const HCL: &str = r#"
resource "aws_security_group" "inline" {
  ingress = [{ protocol = "tcp", from_port = 22, to_port = 22, cidr_blocks = ["10.0.0.0/8"] }]
  egress  = [{ protocol = "tcp", from_port = 22, to_port = 22, cidr_blocks = ["10.0.0.0/8"] }]
  tags    = { Team = "a" }
}
resource "aws_security_group" "apart" { tags = { Team = "a" } }
resource "aws_vpc_security_group_ingress_rule" "own" {
  security_group_id = "sg-0000000b"
  ip_protocol       = "tcp"
  from_port         = 22
  to_port           = 22
  cidr_ipv4         = "10.0.0.0/8"
}
resource "aws_route_table" "main" {
  route = [{ cidr_block = "0.0.0.0/0", nat_gateway_id = "nat-00000000" }]
  tags  = { Team = "a" }
}"#;

/// A resource's address, and the path of a row.
type Place = (&'static str, String);

#[derive(Default)]
struct Account {
    rules: BTreeMap<String, GroupRule>,
    routes: BTreeMap<&'static str, String>,
    tags: BTreeMap<(&'static str, &'static str), &'static str>,
    rules_made: usize,
    /// EC2 once did not say which rules it had revoked.
    is_terse: bool,
}

/// An action, its request and its response.
type Call = (String, Json, Json);

fn address(id: &str) -> &'static str {
    OWNERS.iter().find(|(own, _)| *own == id).unwrap().1
}

fn action(verb: &str, rule: &GroupRule) -> String {
    let side = match rule.direction {
        Direction::Ingress => "Ingress",
        Direction::Egress => "Egress",
    };
    format!("{verb}SecurityGroup{side}")
}

fn permission(rule: &GroupRule) -> Json {
    let (ranges, groups) = match &rule.peer {
        Peer::Group(id) => (json!({}), items(json!({ "groupId": id }))),
        range => (items(json!({ "cidrIp": range.text() })), json!({})),
    };
    let permission = json!({ "ipProtocol": "tcp", "fromPort": rule.from, "toPort": rule.to, "groups": groups, "ipRanges": ranges });
    json!({ "groupId": rule.group, "ipPermissions": items(permission) })
}

fn reported(id: &str, rule: &GroupRule) -> Json {
    let peer = if rule.peer.network().is_some() {
        "cidrIpv4"
    } else {
        "referencedGroupId"
    };
    items(json!({
        "securityGroupRuleId": id, "groupId": rule.group, "ipProtocol": "tcp",
        "fromPort": rule.from, "toPort": rule.to, peer: rule.peer.text(),
    }))
}

fn rule(group: &str, direction: Direction, port: i64, peer: &str) -> GroupRule {
    let peer = if peer.starts_with("sg-") {
        Peer::group(peer)
    } else {
        Peer::range(peer)
    };
    GroupRule::new(group, direction, "tcp", (Some(port), Some(port)), peer)
}

impl Account {
    fn authorize(&mut self, rule: GroupRule) -> Option<Call> {
        if self.rules.values().any(|other| *other == rule) {
            return None;
        }
        let id = format!("sgr-{:08}", self.rules_made);
        let reply = json!({ "securityGroupRuleSet": reported(&id, &rule) });
        let call = (action("Authorize", &rule), permission(&rule), reply);
        self.rules_made += 1;
        self.rules.insert(id, rule);
        Some(call)
    }

    fn revoke(&mut self, rng: &mut Rng) -> Option<Call> {
        let id = rng.choice(self.rules.keys())?.clone();
        let rule = self.rules.remove(&id)?;
        let by_id = json!({ "groupId": rule.group, "securityGroupRuleIds": items(json!({ "securityGroupRuleId": id })) });
        let request = if rng.bool() { by_id } else { permission(&rule) };
        let reply = (!self.is_terse)
            .then(|| json!({ "revokedSecurityGroupRuleSet": reported(&id, &rule) }));
        Some((action("Revoke", &rule), request, json!(reply)))
    }

    fn modify(&mut self, rng: &mut Rng, port: i64) -> Option<Call> {
        let (id, old) = rng.choice(&self.rules)?;
        let (id, mut new) = (
            id.clone(),
            GroupRule {
                from: port,
                to: port,
                ..old.clone()
            },
        );
        let is_range = new.peer.network().is_some();
        if is_range {
            new.peer = Peer::range(PEERS[rng.usize(..2)]);
        }
        if self.rules.values().any(|other| *other == new) {
            return None;
        }
        let peer = if is_range {
            "CidrIpv4"
        } else {
            "ReferencedGroupId"
        };
        let content =
            json!({ "IpProtocol": "tcp", "FromPort": port, "ToPort": port, peer: new.peer.text() });
        let edit = json!({ "tag": 1, "SecurityGroupRuleId": id, "SecurityGroupRule": content });
        let request = json!({ "ModifySecurityGroupRulesRequest": { "GroupId": new.group, "SecurityGroupRule": edit } });
        self.rules.insert(id, new);
        Some(("ModifySecurityGroupRules".to_owned(), request, Json::Null))
    }

    fn route(&mut self, to: &'static str, via: Option<String>) -> Option<Call> {
        let request =
            json!({ "routeTableId": TABLE, "destinationCidrBlock": to, "natGatewayId": via });
        let action = match via {
            Some(via) => self
                .routes
                .insert(to, via)
                .map_or("CreateRoute", |_| "ReplaceRoute"),
            None => self.routes.remove(to).map(|_| "DeleteRoute")?,
        };
        Some((action.to_owned(), request, Json::Null))
    }

    fn tag(&mut self, id: &'static str, key: &'static str, value: Option<&'static str>) -> Call {
        match value {
            Some(value) => self.tags.insert((id, key), value),
            None => self.tags.remove(&(id, key)),
        };
        let tags = items(json!({ "key": key, "value": value }));
        let request = json!({ "resourcesSet": items(json!({ "resourceId": id })), "tagSet": tags });
        (
            value.map_or("DeleteTags", |_| "CreateTags").to_owned(),
            request,
            Json::Null,
        )
    }

    /// Some of these change nothing, as when two people set the same tag.
    fn change(&mut self, rng: &mut Rng) -> Option<Call> {
        let port = rng.choice([22, 443, 5432])?;
        match rng.u8(..7) {
            0 | 1 => {
                let (group, direction) =
                    (rng.choice([INLINE, APART])?, rng.choice(Direction::BOTH)?);
                self.authorize(rule(group, direction, port, rng.choice(PEERS)?))
            }
            2 => self.revoke(rng),
            3 => self.modify(rng, port),
            4 => {
                let via = (rng.u8(..3) > 0).then(|| format!("nat-0000000{}", rng.u8(..6)));
                self.route(
                    rng.choice(["0.0.0.0/0", "10.8.0.0/16", "10.9.0.0/16"])?,
                    via,
                )
            }
            _ => {
                let value = rng
                    .choice(["a", "b", "c", "d", "e", "f"])
                    .filter(|_| rng.u8(..5) > 0);
                Some(self.tag(
                    rng.choice(OWNERS)?.0,
                    rng.choice(["Team", "Cost", "a"])?,
                    value,
                ))
            }
        }
    }

    fn apply(&mut self) -> Vec<Call> {
        let sides = [
            (INLINE, Direction::Ingress),
            (INLINE, Direction::Egress),
            (APART, Direction::Ingress),
        ];
        let rules =
            sides.map(|(group, direction)| self.authorize(rule(group, direction, 22, PEERS[0])));
        let route = self.route("0.0.0.0/0", Some("nat-00000000".to_owned()));
        let tags = OWNERS.map(|(id, _)| self.tag(id, "Team", Some("a")));
        rules
            .into_iter()
            .flatten()
            .chain(route)
            .chain(tags)
            .collect()
    }

    fn view(&self) -> BTreeMap<Place, String> {
        let mut view = BTreeMap::new();
        for (id, rule) in &self.rules {
            if id == OWN_RULE.0 {
                let (port, peer) = (rule.from.to_string(), rule.peer.text());
                let rows = [
                    ("", ""),
                    ("from_port", &port),
                    ("to_port", &port),
                    ("cidr_ipv4", peer),
                ];
                view.extend(
                    rows.map(|(path, value)| ((OWN_RULE.1, path.to_owned()), value.to_owned())),
                );
            } else {
                let path = format!("{}.{rule}", rule.direction.name());
                view.insert((address(&rule.group), path), String::new());
            }
        }
        for (to, via) in &self.routes {
            view.insert((address(TABLE), format!("route.{to}")), via.clone());
        }
        for ((id, key), value) in &self.tags {
            view.insert((address(id), format!("tags.{key}")), (*value).to_owned());
        }
        view
    }

    fn scenario(&self) -> Scenario {
        let mut scenario = Scenario::new(HCL).stored(OWN_RULE.1, json!({ "id": OWN_RULE.0 }));
        for (id, address) in OWNERS {
            let tags = self.tags.iter().filter(|((own, _), _)| *own == id);
            let tags: BTreeMap<_, _> = tags.map(|((_, key), value)| (key, value)).collect();
            scenario = scenario.stored(address, json!({ "id": id }));
            scenario = if id == TABLE {
                let route =
                    |(to, via)| json!({ "destination_cidr_block": to, "nat_gateway_id": via });
                let routes: Vec<_> = self.routes.iter().map(route).collect();
                scenario.aws(
                    Kind::RouteTable,
                    json!({ "id": id, "tags": tags, "routes": routes }),
                )
            } else {
                let own = self.rules.iter().filter(|(_, rule)| rule.group == id);
                let rules: Vec<_> = own.map(|(id, rule)| rule.to_live(id, "")).collect();
                scenario
                    .aws(Kind::Group, json!({ "id": id, "tags": tags }))
                    .aws_at(Kind::Rules, id, json!(rules))
            };
        }
        scenario
    }
}

/// The account after a night of changes, and who last changed each place, unless that event is yet to arrive.
fn night(seed: u64) -> (Scenario, BTreeMap<Place, (&'static str, bool)>) {
    let mut rng = Rng::with_seed(seed);
    let mut account = Account {
        is_terse: rng.u8(..5) == 0,
        ..Account::default()
    };
    let mut trail = Trail::default();
    // Half of the stacks were applied longer ago than CloudTrail remembers.
    let is_recent = rng.bool();
    for (action, request, reply) in account.apply().into_iter().filter(|_| is_recent) {
        trail = trail.answered("terraform", &action, request, reply);
    }
    let mut authors = BTreeMap::new();
    let last = rng.usize(10..60);
    for step in 0..=last {
        let (before, person) = (account.view(), PEOPLE[rng.usize(..PEOPLE.len())]);
        let Some((action, request, reply)) = account.change(&mut rng) else {
            continue;
        };
        let after = account.view();
        let places: BTreeSet<_> = before.keys().chain(after.keys()).collect();
        let changed = places
            .into_iter()
            .filter(|place| before.get(place) != after.get(place));
        authors.extend(changed.map(|place| (place.clone(), (person, step < last))));
        if rng.u8(..8) == 0 {
            trail = trail.in_the_same_second();
        }
        if step < last {
            trail = trail.answered(person, &action, request, reply);
        }
    }
    (
        trail.shuffled(&mut rng).file_in(account.scenario()),
        authors,
    )
}

#[test]
fn nobody_is_named_wrongly_without_a_guess_and_nearly_all_are_named() {
    let (mut changes, mut named, mut certain) = (0, 0, 0);
    let mut wrong = Vec::new();
    for seed in 0..100 {
        let (scenario, authors) = night(seed);
        let blamed = scenario.with_findings(|context, findings| {
            let mut blamed = Vec::new();
            for finding in findings.iter().filter(|finding| finding.rule.asks_who) {
                let resource = context.stack.resource(&finding.address).unwrap();
                let rows = finding.attributes.iter().map(Some);
                for row in rows.chain(finding.attributes.is_empty().then_some(None)) {
                    let who = explain(&context.reader(resource), resource, row)
                        .ok()
                        .flatten();
                    blamed.push((
                        finding.address.clone(),
                        row.map(|row| row.path.join(".")).unwrap_or_default(),
                        who,
                    ));
                }
            }
            blamed
        });
        for (address, path, who) in blamed {
            let author = authors
                .iter()
                .find(|(place, _)| place.0 == address && place.1 == path);
            let (_, &(author, has_arrived)) =
                author.unwrap_or_else(|| panic!("{seed}: {address} {path}"));
            let is_right = who.as_ref().is_some_and(|who| who.user == author);
            let is_certain = who.as_ref().is_some_and(|who| !who.guess);
            if is_certain && !is_right {
                wrong.push(format!(
                    "seed {seed}: {address} {path} is {author}'s, not {who:?}"
                ));
            }
            changes += usize::from(has_arrived);
            named += usize::from(has_arrived && is_right);
            certain += usize::from(has_arrived && is_certain);
        }
    }
    println!(
        "of {changes} changes, {named} are named rightly and {certain} of those with no guess"
    );
    assert_eq!(wrong, [""; 0]);
    assert!(changes > 1000 && named * 100 >= changes * 95 && certain * 100 >= changes * 90);
}
