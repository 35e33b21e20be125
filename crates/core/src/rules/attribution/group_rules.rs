//! Security group rules. A call may name one only by its id, so the events are replayed to learn what each id stood for.

use std::collections::{BTreeSet, HashMap};

use driftscope_model::trail::field;
use driftscope_model::{Direction, GroupRule, Kind, Peer, Reader, Value};
use driftscope_terraform::Resource;
use jiff::Timestamp;

use super::event::{Event, each, is_same};
use super::verdict::Bearing;
use crate::compare::Row;
use crate::resources::security_group::{EGRESS_ACTIONS, INGRESS_ACTIONS, direction_of};

/// A rule's content on one side of a call.
#[derive(Clone, PartialEq)]
enum Content {
    Absent,
    Unknown,
    Is(GroupRule),
}

/// What one call did to one rule.
struct Step<'a> {
    id: Option<&'a str>,
    before: Content,
    after: Content,
    description: &'a Value,
}

impl Step<'_> {
    fn is_edit(&self) -> bool {
        self.before != Content::Absent && self.after != Content::Absent
    }
}

/// What has become of the rule in question.
enum Fate<'a> {
    /// It has gone. Known by its id, or else by its text.
    Gone(Option<&'a str>, BTreeSet<String>),
    /// AWS has it, with this id, and state does not.
    New(&'a str, &'a str),
    /// Its description has become this.
    Described(Option<&'a str>, BTreeSet<String>, &'a Value),
    /// The rule with this id has a new port, protocol or peer.
    Altered(&'a str, &'a Row),
}

pub struct Question<'a> {
    group: &'a str,
    direction: Direction,
    fate: Fate<'a>,
}

impl<'a> Question<'a> {
    /// About a member of a group's `ingress` or `egress`.
    pub fn of_member(group: &'a Resource, row: &'a Row, live: &'a Value) -> Self {
        let text = row.path.last().map_or("", String::as_str);
        let texts = BTreeSet::from([text.to_owned()]);
        let before = super::former(row);
        let fate = if live.is_null() {
            Fate::Gone(None, texts)
        } else if before.is_null() || before == row.actual() {
            Fate::New(live["id"].text(), text)
        } else {
            Fate::Described(live["id"].some_text(), texts, &live["description"])
        };
        Self {
            group: group.id(),
            direction: Direction::named(row.attribute()),
            fate,
        }
    }

    /// About a resource that is one rule, or a few.
    pub fn of_resource(resource: &'a Resource, row: Option<&'a Row>) -> Self {
        let state = resource.state();
        let (group, direction) = (state["security_group_id"].text(), direction_of(resource));
        let id = Some(resource.id()).filter(|id| id.starts_with("sgr-"));
        let texts = |attributes: &Value| -> BTreeSet<_> {
            let rules = rules_in(attributes, group, direction).into_iter();
            rules.map(|(rule, _)| rule.to_string()).collect()
        };
        let fate = match (row, id) {
            (None, _) => Fate::Gone(id, texts(state)),
            (Some(row), _) if row.attribute() == "description" => {
                Fate::Described(id, texts(state), row.actual())
            }
            (Some(row), Some(id)) => Fate::Altered(id, row),
            // It has lost some of its peers.
            (Some(row), None) => {
                let mut live = state.clone();
                live.set(row.attribute(), row.actual());
                Fate::Gone(None, &texts(state) - &texts(&live))
            }
        };
        Self {
            group,
            direction,
            fate,
        }
    }

    pub fn calls(&self) -> &'static [&'static str] {
        match self.direction {
            Direction::Ingress => INGRESS_ACTIONS,
            Direction::Egress => EGRESS_ACTIONS,
        }
    }

    /// The events must be in order of time.
    pub fn judge(&self, reader: &Reader, events: &[Event]) -> Vec<Bearing> {
        let live = reader.peek(Kind::Rules, self.group);
        let directions = directions(live.map_or(&[], Value::items), events);
        let direction = |step: &Step| directions.get(step.id?).copied();
        let mut steps: Vec<_> = events.iter().map(|event| self.steps(event)).collect();
        for own in &mut steps {
            own.retain(|step| direction(step).is_none_or(|side| side == self.direction));
        }
        fill_in(events, &mut steps);
        // Once a rule has been edited, its old content may be another's.
        let is_edited = |id| {
            steps
                .iter()
                .flatten()
                .any(|it| it.id == Some(id) && it.is_edit())
        };
        let needs_id = matches!(self.fate, Fate::Gone(Some(id), _) if is_edited(id));
        let of_step = |step: &Step| match self.bearing(step) {
            Bearing::Sets if needs_id => Bearing::Touches,
            Bearing::Made if step.is_edit() && direction(step).is_none() => Bearing::Touches,
            other => other,
        };
        let of_event = |steps: &Vec<Step>| {
            let bearings = steps.iter().map(of_step);
            let telling = bearings.filter(|bearing| *bearing != Bearing::Unrelated);
            telling.max().unwrap_or(Bearing::Unrelated)
        };
        steps.iter().map(of_event).collect()
    }

    fn steps<'e>(&self, event: &Event<'e>) -> Vec<Step<'e>> {
        let (action, reply) = (event.action(), &event.record["reply"]);
        let reported = each(if event.removes() {
            &reply["revokedSecurityGroupRuleSet"]
        } else {
            &reply["securityGroupRuleSet"]
        });
        let named = event.given("groupId").some_text();
        let group = named.or(reported
            .first()
            .and_then(|rule| rule["groupId"].some_text()));
        let is_modify = action == "ModifySecurityGroupRules";
        if !is_modify && !action.to_lowercase().ends_with(self.direction.name())
            || group.map_or(!event.is_filed, |group| group != self.group)
        {
            return Vec::new();
        }
        let step = |id, content: Content, description| {
            let (before, after) = match action {
                _ if event.removes() => (content, Content::Absent),
                _ if action.starts_with("Authorize") => (Content::Absent, content),
                _ if is_modify => (Content::Unknown, content),
                _ => (content.clone(), content),
            };
            Step {
                id,
                before,
                after,
                description,
            }
        };
        let by_id = [
            "securityGroupRuleIds",
            "securityGroupRuleId",
            "securityGroupRule",
            "securityGroupRuleDescription",
            "securityGroupRuleDescriptions",
        ];
        let mut parts: Vec<_> = reported.iter().collect();
        if parts.is_empty() {
            parts.extend(each(event.given("ipPermissions")));
            parts.extend(by_id.iter().flat_map(|name| each(event.given(name))));
        }
        if parts.is_empty() {
            parts.push(event.request());
        }
        // In a default VPC, revoking a rule that is not there succeeds.
        let unknown = each(&reply["unknownIpPermissionSet"]).iter();
        let unknown: Vec<_> = unknown
            .flat_map(|part| rules_in(part, self.group, self.direction))
            .collect();
        let mut steps = Vec::new();
        for part in parts {
            let id = (field(part, "securityGroupRuleId").some_text()).or(part.some_text());
            let inner = Some(field(part, "securityGroupRule")).filter(|inner| inner.is_map());
            let mut rules = rules_in(inner.unwrap_or(part), self.group, self.direction);
            if rules.is_empty() || group.is_none() {
                steps.push(step(id, Content::Unknown, field(part, "description")));
                continue;
            }
            rules.retain(|(rule, _)| unknown.iter().all(|(other, _)| other != rule));
            let known = |(rule, description)| step(id, Content::Is(rule), description);
            steps.extend(rules.into_iter().map(known));
        }
        steps
    }

    fn bearing(&self, step: &Step) -> Bearing {
        use Content::{Absent, Is, Unknown};

        // An id settles it. Without one on both sides, the content does.
        let is_it = |id: Option<&str>, texts: &BTreeSet<String>, side: &Content| match (
            id.zip(step.id),
            side,
        ) {
            (_, Absent) => Some(false),
            (Some((ours, theirs)), _) => Some(ours == theirs),
            (None, Is(rule)) => Some(texts.contains(&rule.to_string())),
            (None, Unknown) => None,
        };
        let was_known = step.before != Unknown;
        match &self.fate {
            Fate::Gone(id, texts) => {
                match [&step.before, &step.after].map(|side| is_it(*id, texts, side)) {
                    // A rule with the same content and a new id does not bring the old one back.
                    [Some(false), Some(true)] if id.is_some() && step.id.is_none() => {
                        Bearing::Unrelated
                    }
                    [_, Some(true)] => Bearing::Contradicts,
                    [Some(true), Some(false)] if id.is_some() && step.id.is_none() => Bearing::Sets,
                    [Some(true), Some(false)] => Bearing::Made,
                    [None, Some(false)] => Bearing::Touches,
                    _ => Bearing::Unrelated,
                }
            }
            Fate::New(id, text) => {
                let has_text =
                    |side: &Content| matches!(side, Is(rule) if rule.to_string() == *text);
                match (has_text(&step.before), has_text(&step.after)) {
                    _ if step.id.is_some_and(|theirs| theirs != *id) => Bearing::Unrelated,
                    (true, true) => Bearing::Unrelated,
                    (false, true) if was_known => Bearing::Made,
                    (false, true) => Bearing::Sets,
                    (false, false) if step.after == Unknown && was_known => Bearing::Touches,
                    (false, false) if step.after == Unknown || step.id.is_none() => {
                        Bearing::Unrelated
                    }
                    (_, false) => Bearing::Contradicts,
                }
            }
            Fate::Described(id, texts, now) => match is_it(*id, texts, &step.after) {
                Some(true) => Bearing::Sets.or_contradicts(|| {
                    is_same(step.description, now) || step.description.is_blank() && now.is_blank()
                }),
                Some(false) => Bearing::Unrelated,
                None => Bearing::Might,
            },
            Fate::Altered(id, row) => {
                let is_as_now = |side: &Content| matches!(side, Is(rule) if rule.to_live("", "")[row.attribute()].same(row.actual()));
                match (is_as_now(&step.before), is_as_now(&step.after)) {
                    _ if step.id != Some(id) || step.after == Unknown => Bearing::Unrelated,
                    (true, true) => Bearing::Unrelated,
                    (false, true) if was_known => Bearing::Made,
                    (false, true) => Bearing::Sets,
                    (_, false) => Bearing::Contradicts,
                }
            }
        }
    }
}

/// `ModifySecurityGroupRules` does not say which way a rule goes, so that is learned from what else names its id.
fn directions<'a>(live: &'a [Value], events: &[Event<'a>]) -> HashMap<&'a str, Direction> {
    let own = |rule: &'a Value| {
        (
            rule["id"].text(),
            Direction::named(rule["direction"].text()),
        )
    };
    let mut found: HashMap<_, _> = live.iter().map(own).collect();
    for event in events {
        let action = event.action().to_lowercase();
        for side in Direction::BOTH
            .into_iter()
            .filter(|side| action.ends_with(side.name()))
        {
            event.record.each_leaf("", &mut |_, leaf| {
                found.extend(
                    leaf.text()
                        .starts_with("sgr-")
                        .then_some((leaf.text(), side)),
                );
            });
        }
    }
    found
}

/// Gives each step that names only an id the content that the id had then, and the other way round.
fn fill_in(events: &[Event], steps: &mut [Vec<Step>]) {
    let mut order: Vec<(Timestamp, &mut Step)> = Vec::new();
    for (event, own) in events.iter().zip(steps) {
        order.extend(own.iter_mut().map(|step| (event.time, step)));
    }
    order.sort_by_key(|(time, step)| (*time, step.before != Content::Absent, !step.is_edit()));
    let mut edits: HashMap<_, usize> = HashMap::new();
    for (time, step) in order.iter().filter(|(_, step)| step.is_edit()) {
        *edits.entry((step.id, *time)).or_default() += 1;
    }
    let mut known: HashMap<&str, (Timestamp, Content)> = HashMap::new();
    for (time, step) in order {
        if step.id.is_none() && matches!(step.before, Content::Is(_)) {
            let mut rules = known.iter();
            let same = rules.find(|(_, (since, content))| *since < time && *content == step.before);
            step.id = same.map(|(id, _)| *id);
        }
        let Some(id) = step.id else { continue };
        // Of two edits in one second, nothing says which came first.
        if step.is_edit() && edits[&(step.id, time)] > 1 {
            known.remove(id);
            continue;
        }
        let former = known
            .get(id)
            .map_or(Content::Unknown, |(_, content)| content.clone());
        if step.is_edit() && step.after == Content::Unknown {
            step.after = former.clone();
        }
        if step.before == Content::Unknown {
            step.before = former;
        }
        known.insert(id, (time, step.after.clone()));
    }
}

/// The rules in a permission, a reply or a resource's state, each with its description.
fn rules_in<'a>(part: &'a Value, group: &str, direction: Direction) -> Vec<(GroupRule, &'a Value)> {
    let either = |one, other| {
        Some(field(part, one))
            .filter(|it| !it.is_null())
            .unwrap_or(field(part, other))
    };
    let ports = [either("fromPort", "from_port"), either("toPort", "to_port")];
    let protocol = either("ipProtocol", "ip_protocol").scalar();
    let Some(protocol) = protocol.or(part["protocol"].scalar()) else {
        return Vec::new();
    };
    if ports.iter().any(|port| port.is_secret()) {
        return Vec::new();
    }
    let mut peers = Vec::new();
    for (name, value) in part.entries() {
        for item in each(value) {
            let own = Some(field(item, "description")).filter(|_| item.is_map());
            let description = own.unwrap_or(field(part, "description"));
            peers.extend(peer(name, item, group).map(|peer| (peer, description)));
        }
    }
    let ports = (ports[0].int(), ports[1].int());
    let rule = |peer| GroupRule::new(group, direction, &protocol, ports, peer);
    let described = |(peer, description)| (rule(peer), description);
    peers.into_iter().map(described).collect()
}

fn peer(name: &str, item: &Value, group: &str) -> Option<Peer> {
    let text = |inner| item.scalar().or(field(item, inner).scalar());
    match name.to_lowercase().replace('_', "").as_str() {
        "cidrip" | "cidripv4" | "ipranges" | "cidrblocks" => Some(Peer::range(&text("cidrIp")?)),
        "cidripv6" | "ipv6ranges" | "ipv6cidrblocks" => Some(Peer::range(&text("cidrIpv6")?)),
        "prefixlistid" | "prefixlistids" => text("prefixListId").map(Peer::PrefixList),
        "groups"
        | "useridgrouppairs"
        | "referencedgroupid"
        | "referencedgroupinfo"
        | "referencedsecuritygroupid"
        | "sourcesecuritygroupid" => Some(Peer::group(&text("groupId")?)),
        "self" => Some(Peer::group(group)),
        _ => None,
    }
}
