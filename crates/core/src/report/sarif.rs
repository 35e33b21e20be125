//! The audit as SARIF 2.1.0, for code scanning.

use driftscope_model::text::printable;
use serde_json::json;

use super::Report;
use crate::rules::{Finding, RULES};

/// In a SARIF message, brackets make a link and braces a placeholder.
fn message(text: &str) -> serde_json::Value {
    json!({ "text": printable(text).replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}") })
}

fn uri(file: &str) -> String {
    let part = |part: &str| {
        form_urlencoded::byte_serialize(part.as_bytes())
            .collect::<String>()
            .replace('+', "%20")
    };
    format!(
        "{}{}",
        if file.starts_with('/') { "file://" } else { "" },
        file.split('/').map(part).collect::<Vec<_>>().join("/")
    )
}

fn result(report: &Report, finding: &Finding) -> serde_json::Value {
    let name = report.name(finding.stack, &finding.address);
    let lines = report.details(finding);
    let prose = lines
        .into_iter()
        .filter(|(label, _)| *label != "see")
        .map(|(_, line)| line)
        .collect::<Vec<_>>()
        .join(" ");
    // Code scanning needs a file even for a resource that the code no longer has.
    let config = &report.estate.stacks[finding.stack].config;
    let module = report.estate.stacks[finding.stack]
        .resource(&finding.address)
        .and_then(|resource| config.module_of(&resource.address.modules))
        .filter(|module| !module.downloaded);
    let place = finding
        .place
        .clone()
        .or_else(|| Some(module.unwrap_or(&config.root).blocks.first()?.place.clone()));
    let mut location =
        json!({ "logicalLocations": [{ "fullyQualifiedName": name, "kind": "resource" }] });
    if let Some((file, place)) = report
        .file(&Finding {
            place: place.clone(),
            ..finding.clone()
        })
        .zip(place)
    {
        location["physicalLocation"] = json!({ "artifactLocation": { "uri": uri(&file) }, "region": { "startLine": place.line } });
    }
    let mut result = json!({
        "ruleId": finding.rule.code,
        "level": finding.severity.name(),
        "message": message(&format!("{name}: {}. {prose}", finding.summary)),
        "locations": [location],
        "partialFingerprints": { "driftscope/v1": finding.id },
    });
    if let Some(reason) = &finding.ignored {
        result["suppressions"] = json!([{ "kind": "external", "justification": reason }]);
    }
    result
}

pub fn render(report: &Report) -> String {
    let rules = RULES.iter().map(|rule| json!({ "id": rule.code, "shortDescription": message(rule.title), "fullDescription": message(rule.explanation), "help": message(rule.advice) }));
    let notifications = report.sections().flat_map(|(title, lines)| {
        lines.into_iter().map(move |line| json!({ "level": if title == "Checked" { "note" } else { "warning" }, "message": message(&format!("{title}: {line}")) }))
    });
    super::json::printed(&json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "driftscope", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect::<Vec<_>>() } },
            "invocations": [{ "executionSuccessful": report.analysis.incomplete.is_empty(), "toolExecutionNotifications": notifications.collect::<Vec<_>>() }],
            "results": report.findings().map(|finding| result(report, finding)).collect::<Vec<_>>(),
        }],
    }))
}
