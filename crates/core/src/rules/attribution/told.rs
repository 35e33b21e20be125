//! What a call asked for, in words that are safe to show.

use std::collections::{HashMap, HashSet};

use driftscope_model::trail::{self, field};
use driftscope_model::{Direction, Map, Value, secrets};
use driftscope_terraform::Resource;
use heck::ToSnakeCase;

use super::event::{Field, each, words};
use crate::compare::Comparison;

/// Stands for a value that may be a secret.
pub const HIDDEN: &str = "(not shown)";
const WORDS_OF_RULES: [&str; 6] = ["tcp", "udp", "icmp", "icmpv6", "allow", "deny"];
const BOOKKEEPING: [&str; 5] = [
    "client_token",
    "client_request_token",
    "caller_reference",
    "dry_run",
    "tag",
];

/// What may be shown beyond the values that the panes have.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Candour {
    Nothing,
    /// Flags and small numbers.
    Settings,
    Everything,
}

/// What is known of the resources that a call is about.
#[derive(Default)]
pub struct Known {
    /// By token.
    plain: HashMap<String, Value>,
    secret: HashSet<String>,
    /// The words in the names of the secret attributes.
    secret_words: HashSet<String>,
    /// By token too.
    own_names: HashSet<String>,
}

impl Known {
    pub fn learn(&mut self, resource: &Resource, comparison: Option<&Comparison>) {
        let state = resource.state();
        let rows = comparison.into_iter().flat_map(|it| &it.rows);
        let sides = rows.flat_map(|row| {
            let name = row.path.last().map_or("", String::as_str);
            let sides = [&row.config, &row.reality, &row.pending];
            sides.into_iter().flatten().map(move |side| (name, side))
        });
        for (name, value) in sides.chain([("", state)]) {
            value.each_leaf(name, &mut |name, leaf| {
                if leaf.is_secret() {
                    self.secret.insert(leaf.to_string());
                    self.secret_words.extend(words(name));
                } else if leaf.scalar().is_some() {
                    let token = secrets::conceal(leaf).to_string();
                    self.plain.insert(token, leaf.clone());
                }
            });
        }
        let names = ["id", "arn", "identifier", "name"]
            .map(|name| secrets::conceal(&state[name]).to_string());
        self.own_names.extend(names);
    }

    /// For where the resources' own values are masked too.
    pub fn forget_values(&mut self) {
        self.plain.clear();
    }

    fn shown(&self, name: &str, leaf: &Value, candour: Candour) -> Value {
        let token = secrets::conceal(leaf).to_string();
        let is_word = leaf.boolean().is_some() || WORDS_OF_RULES.contains(&leaf.text());
        if leaf.is_blank() || is_word || secrets::is_aws_name(leaf.text()) {
            return leaf.clone();
        }
        if self.secret.contains(&token) || secrets::is_secret_name(&name.to_snake_case()) {
            return HIDDEN.into();
        }
        if let Some(plain) = self.plain.get(&token) {
            return plain.clone();
        }
        // A secret that was changed by hand is in no state, so only its place tells.
        let is_in_secrets_place = words(name).iter().any(|it| self.secret_words.contains(it));
        let is_setting = trail::is_setting(leaf) || leaf.text().parse::<ipnet::IpNet>().is_ok();
        let is_safe = match candour {
            Candour::Everything if self.secret.is_empty() => true,
            Candour::Everything | Candour::Settings => is_setting && !is_in_secrets_place,
            Candour::Nothing => false,
        };
        if is_safe && !leaf.is_secret() || leaf.text() == trail::WITHHELD {
            leaf.clone()
        } else {
            HIDDEN.into()
        }
    }

    /// Each value of the request but the names of the resources themselves.
    pub fn values(&self, record: &Value, candour: Candour) -> Map {
        let [request, reply] = ["request", "reply"].map(|part| {
            record[part].map_leaves(&|name, leaf| Some(self.shown(name, leaf, candour)))
        });
        let mut told = Map::new();
        let is_egress = record["action"].text().ends_with("Egress");
        let direction = if is_egress {
            Direction::Egress
        } else {
            Direction::Ingress
        };
        let rules = [
            each(field(&request, "ipPermissions")),
            each(&reply["revokedSecurityGroupRuleSet"]),
            std::slice::from_ref(&request),
        ];
        let mut rules = rules
            .map(|all| Vec::from_iter(all.iter().filter_map(|it| rule(it, direction))))
            .into_iter();
        if let Some(rules) = rules.find(|rules| !rules.is_empty()) {
            told.insert("rule".to_owned(), rules.join(", ").into());
            return told;
        }
        for (field, given) in Field::all(&request)
            .into_iter()
            .zip(Field::all(&record["request"]))
        {
            let value = field.value.to_string();
            let is_bookkeeping = BOOKKEEPING.contains(&field.name().to_snake_case().as_str());
            let is_subject = self
                .own_names
                .contains(&secrets::conceal(given.value).to_string())
                && (field.path.len() == 1 || secrets::is_aws_name(&value));
            if is_bookkeeping || is_subject || field.value.is_map() || field.path.is_empty() {
                continue;
            }
            let name = match field.path[..] {
                [.., name, "value" | "content" | "Value"] | [.., name] => name,
                [] => "",
            };
            let slot = told.entry(secrets::without_tokens(name)).or_default();
            *slot = match slot.some_text() {
                // Pieces of a document, with holes between them, say nothing.
                Some(earlier) if earlier == HIDDEN || value == HIDDEN => HIDDEN.into(),
                Some(earlier) => format!("{earlier}, {value}").into(),
                None if field.value.is_null() => "".into(),
                None => value.into(),
            };
        }
        told
    }
}

fn traffic(protocol: &Value, from: &Value, to: &Value) -> String {
    let protocol = protocol.to_string();
    let protocol = match protocol.as_str() {
        "-1" => return "all traffic".to_owned(),
        "6" => "tcp",
        "17" => "udp",
        other => other,
    };
    match from {
        Value::Null => protocol.to_owned(),
        _ if from.same(to) => format!("{protocol} {from}"),
        _ => format!("{protocol} {from}-{to}"),
    }
}

/// A rule of a group or of an ACL, as one.
fn rule(given: &Value, direction: Direction) -> Option<String> {
    let get = |name: &str| field(given, name);
    if !get("aclProtocol").is_null() {
        let ports = get("portRange");
        let (side, word) = if get("egress").is_true() {
            ("egress", "to")
        } else {
            ("ingress", "from")
        };
        return Some(format!(
            "{side} {}: {} {} {word} {}{}",
            get("ruleNumber"),
            get("ruleAction"),
            traffic(get("aclProtocol"), &ports["from"], &ports["to"]),
            get("cidrBlock").text(),
            get("ipv6CidrBlock").text(),
        ));
    }
    get("ipProtocol").scalar()?;
    let is_peer = |field: &&Field| match field.name().to_lowercase().as_str() {
        "cidrip" | "cidripv4" | "cidripv6" | "prefixlistid" | "referencedgroupid" => true,
        "groupid" => field.path.len() > 1,
        _ => false,
    };
    let fields = Field::all(given);
    let peers = fields.iter().filter(is_peer);
    let peers: Vec<_> = peers.filter_map(|it| it.value.some_text()).collect();
    let traffic = traffic(get("ipProtocol"), get("fromPort"), get("toPort"));
    Some(format!(
        "{traffic} {} {}",
        direction.preposition(),
        peers.join(" and ")
    ))
}
