//! The audit for programs. Fields are only ever added.

use driftscope_model::{Value, secrets, text};
use driftscope_terraform::{Action, Resource};
use serde::Serialize;
use serde_json::Value as Json;

use super::Report;
use crate::analysis::{Entry, Incomplete, NextApply};
use crate::compare::unevaluated::Unevaluated;
use crate::compare::{Source, Status};
use crate::health::Health;
use crate::network::effects::Flow;
use crate::rules::attribution::Attribution;
use crate::rules::{Finding, Offer, Severity};
use crate::topology::unmanaged::Unmanaged;

#[derive(Serialize)]
struct Document<'a> {
    format_version: u32,
    resources: Vec<EntryJson<'a>>,
    findings: Vec<FindingJson<'a>>,
    incomplete: Vec<&'a Incomplete>,
    outputs: Vec<EntryJson<'a>>,
    ignored: Vec<FindingJson<'a>>,
    unmanaged: Vec<&'a Unmanaged>,
    notices: &'a [String],
    identities: Vec<Identity<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unevaluated: Vec<UnevaluatedJson<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unfinished: Vec<UnfinishedJson<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    unchecked_states: &'a [Incomplete],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    stacks: Vec<StackJson<'a>>,
}

#[derive(Serialize)]
struct StackJson<'a> {
    name: &'a str,
    workspace: &'a str,
    state: &'a str,
    flags: String,
}

#[derive(Serialize)]
struct UnevaluatedJson<'a> {
    #[serde(flatten)]
    value: &'a Unevaluated,
    stack: Option<&'a str>,
}

#[derive(Serialize)]
struct UnfinishedJson<'a> {
    code: &'a str,
    address: &'a str,
    why: String,
    stack: Option<&'a str>,
}

#[derive(Serialize)]
struct Identity<'a> {
    region: &'a str,
    arn: &'a str,
}

#[derive(Serialize)]
struct EntryJson<'a> {
    address: &'a str,
    #[serde(rename = "type")]
    type_name: &'a str,
    id: Option<String>,
    region: Option<&'a str>,
    status: Status,
    source: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_apply: Option<NextApplyJson<'a>>,
    unread: Vec<&'a str>,
    health: Option<&'a Health>,
    reason: Option<String>,
    stack: Option<&'a str>,
}

#[derive(Serialize)]
struct NextApplyJson<'a> {
    /// In the words of a plan's JSON.
    actions: &'static [&'static str],
    replace_paths: &'a [Vec<String>],
}

impl<'a> NextApplyJson<'a> {
    fn of(next: &'a NextApply) -> Self {
        let actions: &[&str] = match next.action {
            Action::NoOp => &["no-op"],
            Action::Read => &["read"],
            Action::Create => &["create"],
            Action::Update => &["update"],
            Action::Delete => &["delete"],
            Action::Forget => &["forget"],
            Action::DeleteThenCreate => &["delete", "create"],
            Action::CreateThenDelete => &["create", "delete"],
        };
        Self {
            actions,
            replace_paths: &next.replace_paths,
        }
    }
}

fn unread_of<'a>(entry: &'a Entry, resource: Option<&'a Resource>) -> Vec<&'a str> {
    let opinion = resource.and_then(|resource| resource.opinion.as_ref());
    let by_provider = opinion.into_iter().flat_map(|opinion| &opinion.unread);
    let by_reader = entry.comparison.live.unread.iter().copied();
    by_reader.chain(by_provider.map(String::as_str)).collect()
}

#[derive(Serialize)]
struct AttributeJson {
    path: String,
    config: Json,
    state: Json,
    reality: Json,
    #[serde(skip_serializing_if = "Option::is_none")]
    pending: Option<Json>,
}

#[derive(Serialize)]
struct FindingJson<'a> {
    id: &'a str,
    code: &'a str,
    severity: Severity,
    address: &'a str,
    summary: &'a str,
    attributes: Vec<AttributeJson>,
    changed_by: &'a Option<Attribution>,
    fixes: &'a [Offer],
    why: &'a [String],
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    predicted: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    flows: Vec<FlowJson<'a>>,
    evidence: &'a [String],
    advice: &'a str,
    chain: &'a [String],
    cause: &'a Option<String>,
    file: Option<&'a str>,
    line: Option<usize>,
    stack: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
}

#[derive(Serialize)]
struct FlowJson<'a> {
    from: &'a str,
    to: &'a str,
    traffic: &'a str,
    partial: bool,
}

impl<'a> FlowJson<'a> {
    fn of(flow: &'a Flow) -> Self {
        Self {
            from: &flow.from,
            to: &flow.to,
            traffic: &flow.traffic,
            partial: flow.is_partial,
        }
    }
}

/// JSON escapes only the lowest control characters, and terminals act on others too.
pub(super) fn printed(document: &impl Serialize) -> String {
    let json = secrets::without_tokens(&serde_json::to_string_pretty(document).unwrap_or_default());
    let mut safe = String::with_capacity(json.len() + 1);
    for character in json.chars() {
        let is_plain = character.is_ascii() && character != '\x7f'
            || text::printable(&character.to_string()).starts_with(character);
        if is_plain {
            safe.push(character);
        } else {
            safe += &format!("\\u{:04x}", u32::from(character));
        }
    }
    safe + "\n"
}

pub fn render<'a>(report: &'a Report) -> String {
    let analysis = report.analysis;
    let item = |entry: &'a Entry| {
        let resource = entry.resource_in(report.estate);
        EntryJson {
            address: &entry.address,
            type_name: resource.map_or("output", |resource| &resource.address.type_name),
            id: resource
                .and_then(|resource| resource.state()["id"].some_text())
                .map(str::to_owned),
            region: resource
                .filter(|resource| resource.type_name().starts_with("aws_"))
                .map(|resource| &*resource.scope.region)
                .filter(|region| !region.is_empty()),
            status: entry.comparison.status,
            source: entry.comparison.source,
            next_apply: entry.next_apply.as_ref().map(NextApplyJson::of),
            unread: unread_of(entry, resource),
            health: entry.health.as_ref(),
            reason: entry.comparison.gap.as_ref().map(ToString::to_string),
            stack: stack_of(report, entry.stack),
        }
    };
    let found = |finding: &'a Finding| {
        let attribute = |row: &crate::compare::Row| AttributeJson {
            path: row.label(),
            config: row
                .config
                .as_ref()
                .map(Value::to_report)
                .unwrap_or_default(),
            state: row.state.to_report(),
            reality: row.actual().to_report(),
            pending: row.pending.as_ref().map(Value::to_report),
        };
        FindingJson {
            id: &finding.id,
            code: finding.rule.code,
            severity: finding.severity,
            address: &finding.address,
            summary: &finding.summary,
            attributes: finding.attributes.iter().map(attribute).collect(),
            changed_by: &finding.changed_by,
            fixes: &finding.fixes,
            why: &finding.why,
            predicted: finding.is_predicted,
            flows: finding.flows.iter().map(FlowJson::of).collect(),
            evidence: &finding.evidence,
            advice: &finding.advice,
            chain: &finding.chain,
            cause: &finding.cause,
            file: finding.place.as_ref().map(|place| &*place.file),
            line: finding.place.as_ref().map(|place| place.line),
            stack: stack_of(report, finding.stack),
            reason: finding.ignored.as_deref(),
        }
    };
    printed(&Document {
        format_version: 1,
        resources: analysis
            .entries
            .iter()
            .filter(|entry| entry.resource.is_some())
            .map(item)
            .collect(),
        findings: analysis.open_findings().map(found).collect(),
        incomplete: analysis.incomplete.iter().collect(),
        outputs: analysis
            .entries
            .iter()
            .filter(|entry| entry.resource.is_none())
            .map(item)
            .collect(),
        ignored: analysis
            .findings
            .iter()
            .filter(|finding| finding.ignored.is_some())
            .map(found)
            .collect(),
        unmanaged: analysis.unmanaged.iter().collect(),
        notices: &analysis.notices,
        identities: analysis
            .identities
            .iter()
            .map(|(scope, arn)| Identity {
                region: &scope.region,
                arn,
            })
            .collect(),
        unevaluated: unevaluated(report),
        unfinished: unfinished(report),
        unchecked_states: &report.estate.passed_over,
        stacks: stacks(report),
    })
}

fn stacks<'a>(report: &'a Report) -> Vec<StackJson<'a>> {
    let all = report.estate.stacks.iter().filter(|_| report.has_several());
    all.map(|stack| StackJson {
        name: &stack.inputs.name,
        workspace: &stack.inputs.workspace,
        state: &stack.inputs.source,
        flags: stack.setting.flags.0.join(" "),
    })
    .collect()
}

/// The stack's name, where there are several.
fn stack_of<'a>(report: &'a Report, index: usize) -> Option<&'a str> {
    report.has_several().then(|| report.stack_name(index))
}

fn unevaluated<'a>(report: &'a Report) -> Vec<UnevaluatedJson<'a>> {
    let all = report.analysis.unevaluated.iter();
    all.map(|(stack, value)| UnevaluatedJson {
        value,
        stack: stack_of(report, *stack),
    })
    .collect()
}

fn unfinished<'a>(report: &'a Report) -> Vec<UnfinishedJson<'a>> {
    let all = report.analysis.unfinished.iter();
    all.map(|(stack, rule)| UnfinishedJson {
        code: rule.code,
        address: &rule.address,
        why: rule.gap.to_string(),
        stack: stack_of(report, *stack),
    })
    .collect()
}
