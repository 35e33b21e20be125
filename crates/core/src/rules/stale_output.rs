use driftscope_model::text::{count, listed};
use driftscope_terraform::{Action, PlannedChange, Resource};

use super::drift::{NOT_APPLIED, shown};
use super::{Case, Context, Finding, GivesWay, InMigration, Remedy, Rule, Severity, Types};
use crate::compare::outputs::Output;
use crate::compare::{Row, Status, Verdict};

pub const RULE: Rule = Rule {
    code: "stale-output",
    title: "An output holds an old value",
    explanation: "The provider does not mark a Memcached cluster's `cache_nodes` as unknown when the number of nodes changes, so Terraform \
        keeps the output that it planned: after the apply the resource has the new nodes and the output the old ones. Providers before \
        5.83 do the same with an instance's public address on a restart. Any output also goes stale when AWS moves a value that it reads. \
        Whatever uses the output, such as another stack, then has the wrong addresses.",
    silent: "The resize is still waiting for its window, the instance has an Elastic IP, or nothing reads the value.",
    advice: "Refresh, and then apply whatever uses the output. Memcached clients can use the configuration endpoint instead.",
    in_migration: InMigration::RefreshesAfter,
    asks_who: false,
    gives_way: GivesWay::Never,
    cases: &[
        Case {
            on: Types::Only(&["aws_elasticache_cluster"]),
            check: |context, resource| Ok(resized_cache(context, resource)),
        },
        Case {
            on: Types::Only(&["aws_instance"]),
            check: |context, resource| Ok(restarted_instance(context, resource)),
        },
    ],
};

fn resized_cache(context: &Context, cache: &Resource) -> Vec<Finding> {
    let is_resized = |change: &PlannedChange| {
        change.after["apply_immediately"].is_true() && change.changes("num_cache_nodes")
    };
    if !update_keeping(cache, "cache_nodes").is_some_and(is_resized) {
        return Vec::new();
    }
    readers_left_behind(context, cache, "cache_nodes")
}

fn restarted_instance(context: &Context, instance: &Resource) -> Vec<Finding> {
    let loses_address = |change: &PlannedChange| {
        (change.changes("instance_type") || change.changes("user_data"))
            && !change.after["public_ip"].is_blank()
    };
    if !update_keeping(instance, "public_ip").is_some_and(loses_address) {
        return Vec::new();
    }
    let is_its = |address| context.live(address)["instance"].text() == instance.id();
    if context.stack.of_type("aws_eip").any(is_its) {
        return Vec::new();
    }
    readers_left_behind(context, instance, "public_ip")
}

/// The planned update in place, if it takes the attribute as known.
fn update_keeping<'a>(resource: &'a Resource, attribute: &str) -> Option<&'a PlannedChange> {
    resource
        .change
        .as_ref()
        .filter(|change| change.action == Action::Update && !change.after[attribute].is_unknown())
}

/// A finding on each output and resource that reads the attribute.
fn readers_left_behind(context: &Context, resource: &Resource, attribute: &str) -> Vec<Finding> {
    let (users, outputs) = context.readers_of(resource, attribute);
    let label = &resource.label;
    let summary = format!(
        "it will be stale after the apply: the plan changes {label} but takes its {attribute} as known"
    );
    let finding = |address: String| {
        Finding::new(
            &RULE,
            context.index,
            &address,
            Severity::Warning,
            summary.clone(),
        )
        .case(label)
        .caused_by(Some(resource))
    };
    let outputs = outputs.into_iter().map(address_of);
    outputs
        .chain(users.iter().map(|user| user.label.clone()))
        .map(finding)
        .collect()
}

/// The outputs whose stored value is out of date already.
pub(super) fn after_apply(context: &Context) -> Vec<Finding> {
    let mut findings = Vec::new();
    for output in context.outputs {
        if output.comparison.status != Status::Drifted {
            continue;
        }
        let sources: Vec<_> = output
            .sources
            .iter()
            .map(|index| &context.stack.resources[*index])
            .collect();
        let row = &output.comparison.rows[0];
        let address = address_of(output);
        let finding = if is_edited(output, &sources) {
            Finding::new(
                &NOT_APPLIED,
                context.index,
                &address,
                Severity::Note,
                summary(row),
            )
        } else {
            out_of_date(context, &address, row, &sources)
        };
        let block = context.stack.config.root.block(&address);
        findings.push(Finding {
            place: block.map(|block| block.place.clone()),
            attributes: vec![row.clone()],
            ..finding
        });
    }
    findings
}

/// Whether only an edit can be behind the difference: it reads no resource, or one that is new or dropped.
fn is_edited(output: &Output, sources: &[&Resource]) -> bool {
    sources.is_empty() && output.origin.is_some()
        || sources
            .iter()
            .any(|source| source.dropped || source.stored.is_none())
}

fn out_of_date(context: &Context, address: &str, row: &Row, sources: &[&Resource]) -> Finding {
    let labels: Vec<_> = sources.iter().map(|source| source.label.clone()).collect();
    let why = if row
        .wanted()
        .is_some_and(|by_state| row.equality.holds(by_state, row.actual()))
    {
        format!(
            "State is already right for {}; only the output was left behind.",
            listed(&labels)
        )
    } else {
        "AWS has moved a value that it reads.".to_owned()
    };
    let has_moved = |source: &&Resource| {
        let rows = &context.comparison(source).rows;
        rows.iter().any(|row| row.verdict <= Verdict::Moved)
    };
    let mut finding = Finding::new(
        &RULE,
        context.index,
        address,
        Severity::Warning,
        summary(row),
    )
    .why(why)
    .caused_by(sources.iter().copied().find(has_moved));
    if !labels.is_empty() {
        finding = finding.remedy(Remedy::Refresh(labels));
    }
    finding
}

fn summary(row: &Row) -> String {
    let stored = row.state.items().len();
    let actual = row.actual().items().len();
    if row.state.is_list() && stored != actual {
        format!(
            "the output has {}, and AWS has {actual}",
            count(stored, "item")
        )
    } else {
        format!(
            "the output is {}, and would now be {}",
            shown(&row.state),
            shown(row.actual())
        )
    }
}

fn address_of(output: &Output) -> String {
    format!("output.{}", output.name)
}

#[cfg(test)]
mod tests {
    use driftscope_model::Kind;
    use driftscope_terraform::state::StoredOutput;
    use serde_json::json;

    use super::*;
    use crate::kit::Scenario;

    fn resized(apply_immediately: &str) -> Scenario {
        let code = r#"
            resource "aws_elasticache_cluster" "pages" { num_cache_nodes = 1 }
            output "nodes" { value = aws_elasticache_cluster.pages.cache_nodes }"#;
        let cache = json!({ "id": "pages", "arn": "pages", "status": "available", "cache_nodes": [{ "id": "0001" }] });
        Scenario::new(code)
            .applied("aws_elasticache_cluster.pages", cache)
            .edit(
                "num_cache_nodes = 1",
                &format!("\nnum_cache_nodes = 2\napply_immediately = {apply_immediately}\n"),
            )
            .planned("aws_elasticache_cluster.pages", Action::Update)
    }

    #[test]
    fn a_resize_will_leave_the_nodes_behind() {
        let finding = resized("true").fires(&RULE, "output.nodes");
        assert_eq!(finding.severity, Severity::Warning);
        assert!(finding.summary.ends_with("takes its cache_nodes as known"));
    }

    #[test]
    fn a_resize_that_waits_for_the_window_is_silent() {
        resized("false").is_silent(&RULE);
    }

    fn instance() -> Scenario {
        let code = r#"
            resource "aws_instance" "web" { instance_type = "m5.large" }
            output "address" { value = aws_instance.web.public_ip }"#;
        let stored = StoredOutput {
            value: "203.0.113.1".into(),
            sensitive: false,
        };
        Scenario::new(code)
            .applied(
                "aws_instance.web",
                json!({ "id": "i-1", "public_ip": "203.0.113.1" }),
            )
            .with(|inputs| inputs.state.outputs = [("address".to_owned(), stored)].into())
    }

    fn restarted() -> Scenario {
        instance()
            .edit("large", "xlarge")
            .planned("aws_instance.web", Action::Update)
    }

    #[test]
    fn a_restart_will_leave_the_address_behind() {
        let finding = restarted().fires(&RULE, "output.address");
        assert_eq!(finding.severity, Severity::Warning);
        assert!(finding.summary.ends_with("takes its public_ip as known"));
    }

    #[test]
    fn an_elastic_ip_outlasts_a_restart() {
        restarted()
            .file("eip.tf", r#"resource "aws_eip" "web" { instance = "i-1" }"#)
            .applied("aws_eip.web", json!({ "id": "eipalloc-1" }))
            .is_silent(&RULE);
    }

    #[test]
    fn an_output_is_stale_once_aws_moves_its_value() {
        let finding = instance()
            .aws(
                Kind::Instance,
                json!({ "id": "i-1", "public_ip": "203.0.113.2" }),
            )
            .fires(&RULE, "output.address");
        assert_eq!(finding.severity, Severity::Warning);
        assert_eq!(
            finding.summary,
            "the output is 203.0.113.1, and would now be 203.0.113.2"
        );
        assert_eq!(
            finding.remedies,
            [Remedy::Refresh(vec!["aws_instance.web".to_owned()])]
        );
    }

    #[test]
    fn an_edited_output_is_only_not_applied() {
        let edited = instance().edit("aws_instance.web.public_ip", r#""none""#);
        assert_eq!(
            edited.fires(&NOT_APPLIED, "output.address").severity,
            Severity::Note
        );
        edited.is_silent(&RULE);
    }
}
