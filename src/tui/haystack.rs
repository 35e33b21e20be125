//! What a resource can be found by: a text in lower case, with a line for each word.

use driftscope_core::analysis::Entry;
use driftscope_core::topology::belongings;
use driftscope_core::{Analysis, Estate};
use driftscope_model::{Kind, Reader, Value};

/// What starts a line, by how closely the word names the resource.
const OWN: &str = "";
const BELONGING: &str = "\t";
const MENTIONED: &str = " ";
const PORT: &str = ":";

/// One word of a filter.
pub struct Needle(String);

impl Needle {
    /// A number that is some resource's port means that port, and not every id that has its digits.
    pub fn new<'a>(word: &str, mut haystacks: impl Iterator<Item = &'a str>) -> Self {
        let port = format!("\n{PORT}{word}\n");
        if word.parse::<u16>().is_ok() && haystacks.any(|it| it.contains(&port)) {
            Self(port)
        } else {
            Self(word.to_lowercase())
        }
    }

    pub fn is_in(&self, haystack: &str) -> bool {
        haystack.contains(&self.0)
    }
}

/// The lines that name a resource exactly, the closest first.
pub fn exact_forms(filter: &str) -> impl Iterator<Item = String> {
    let word = filter.trim().to_lowercase();
    [OWN, BELONGING]
        .into_iter()
        .map(move |start| format!("\n{start}{word}\n"))
}

struct Lines(String);

impl Lines {
    fn add(&mut self, start: &str, word: &str) {
        let line = format!("\n{start}{word}\n");
        if !word.is_empty() && !self.0.contains(&line) {
            self.0 += &line[1..];
        }
    }

    fn add_ports(&mut self, attributes: &Value) {
        attributes.each_leaf("", &mut |key, leaf| {
            if let Some(port) = leaf.int().filter(|port| *port > 0 && key.ends_with("port")) {
                self.add(PORT, &port.to_string());
            }
        });
    }

    fn add_identifiers(&mut self, attributes: &Value) {
        const NAMES: [&str; 10] = [
            "id",
            "arn",
            "name",
            "Name",
            "identifier",
            "address",
            "private_ips",
            "ipv6_addresses",
            "primary_network_interface_id",
            "member_clusters",
        ];
        const ENDINGS: [&str; 5] = ["_ip", "_dns", "dns_name", "_address", "_endpoint"];
        attributes.each_leaf("", &mut |key, leaf| {
            let is_own = NAMES.contains(&key) || ENDINGS.iter().any(|it| key.ends_with(it));
            if matches!(leaf, Value::String(_)) && is_own {
                self.add(OWN, leaf.text());
            }
        });
        self.add_ports(attributes);
    }
}

pub fn of(estate: &Estate, analysis: &Analysis, entry: &Entry) -> String {
    let mut lines = Lines(format!("\n{}\n", entry.address));
    lines.add_identifiers(&entry.comparison.live.attributes);
    if let Some(resource) = entry.resource_in(estate) {
        lines.add_identifiers(resource.state());
        let reader = Reader {
            inventory: &estate.inventory,
            scope: &resource.scope,
            misses: &Default::default(),
        };
        for name in belongings::of(&reader, resource) {
            lines.add(BELONGING, name);
        }
        if let Some(rules) = reader.peek(Kind::Rules, resource.id()) {
            lines.add_ports(rules);
        }
        let targets = reader.peek(Kind::Targets, resource.id());
        for target in targets.into_iter().flat_map(Value::items) {
            lines.add(MENTIONED, target["id"].text());
        }
    }
    for finding in entry.findings.iter().map(|it| &analysis.findings[*it]) {
        lines.add(OWN, finding.rule.code);
        lines.add(
            MENTIONED,
            finding.changed_by.as_ref().map_or("", |by| &by.user),
        );
        for flow in &finding.flows {
            lines.add(PORT, &flow.question.port().to_string());
        }
    }
    lines.add(MENTIONED, entry.ailment().map_or("", |it| it.status.name()));
    lines.0.to_lowercase()
}
