use driftscope_model::Value;
use driftscope_model::text::listed;
use driftscope_terraform::{Action, Resource};

use super::{Case, Context, Finding, GivesWay, InMigration, Rule, Severity, Types};
use crate::compare::Row;

pub const RULE: Rule = Rule {
    code: "pending-maintenance",
    title: "A cache change waits for the maintenance window",
    explanation: "Without `apply_immediately`, ElastiCache queues a new size, node type or version. The apply succeeds, the diff comes \
        back, and the cache restarts in its window. Any later change made with `apply_immediately` releases everything that is queued. \
        While a cache is modifying or taking a snapshot, AWS refuses further changes.",
    silent: "Nothing is queued, and the cache is available.",
    advice: "Wait for the window, or apply immediately and accept a restart.",
    in_migration: InMigration::Informs,
    asks_who: true,
    gives_way: GivesWay::Never,
    cases: &[
        Case {
            on: Types::Only(CACHES),
            check: |context, resource| Ok(Vec::from_iter(queued(context, resource))),
        },
        Case {
            on: Types::Only(CACHES),
            check: |context, resource| Ok(Vec::from_iter(busy(context, resource))),
        },
    ],
};

const CACHES: &[&str] = &[
    "aws_elasticache_cluster",
    "aws_elasticache_replication_group",
];

fn queued(context: &Context, cache: &Resource) -> Option<Finding> {
    let all = &context.comparison(cache).rows;
    let rows: Vec<_> = all
        .iter()
        .filter(|row| row.pending.is_some())
        .cloned()
        .collect();
    let argument = rows.first()?.attribute();
    let told = |row: &Row| format!("{} {} → {}", row.label(), row.actual(), pending(row));
    let changes = listed(rows.iter().map(told));
    let window = &context.live(cache)["maintenance_window"];
    let summary = format!("{changes} waits for the maintenance window, {window} UTC");
    let finding = context.finding(&RULE, cache, argument, Severity::Warning, summary);
    let mut finding = with_outcome(finding.case("queued"), &rows);
    if let Some(change) = context.change(cache)
        && change.action == Action::Update
        && change.after["apply_immediately"].is_true()
    {
        finding = finding.why("The next apply changes this cache with apply_immediately, which releases what is queued at once.");
    }
    Some(Finding {
        attributes: rows,
        ..finding
    })
}

/// Says whether the window brings AWS to the code or away from it.
fn with_outcome(finding: Finding, queued: &[Row]) -> Finding {
    let is_unwanted = |row: &&Row| {
        row.wanted()
            .is_some_and(|wanted| !wanted.same(pending(row)))
    };
    let unwanted: Vec<_> = queued.iter().filter(is_unwanted).map(Row::label).collect();
    if unwanted.is_empty() {
        return finding.why("Until then, every plan shows the change again.");
    }
    let unwanted = listed(unwanted);
    finding
        .why(format!(
            "The code does not ask for this {unwanted}, so the window will bring drift."
        ))
        .advice("Put the new value in the code, or cancel it by setting the present one again.")
}

fn pending(row: &Row) -> &Value {
    row.pending.as_ref().unwrap_or(&Value::Null)
}

fn busy(context: &Context, cache: &Resource) -> Option<Finding> {
    let status = context.live(cache)["status"].some_text()?;
    if status == "available" || context.action(cache) != Action::Update {
        return None;
    }
    let summary = format!("the cache is {status}, so AWS refuses the planned update for now");
    let finding = context
        .finding(&RULE, cache, "", Severity::Warning, summary)
        .case("busy")
        .advice("Wait until it is available.");
    Some(finding)
}

#[cfg(test)]
mod tests {
    use driftscope_model::Kind;
    use serde_json::json;

    use super::*;
    use crate::kit::Scenario;

    const CACHE: &str = "aws_elasticache_cluster.pages";

    fn cache(status: &str) -> Scenario {
        let cache = json!({ "id": "pages", "arn": "pages", "status": status, "maintenance_window": "sun:05:00-sun:06:00" });
        Scenario::new(r#"resource "aws_elasticache_cluster" "pages" { num_cache_nodes = 2 }"#)
            .applied(CACHE, cache)
    }

    fn growing_to(nodes: u32) -> Scenario {
        cache("available").aws(
            Kind::CacheCluster,
            json!({ "id": "pages", "pending": { "num_cache_nodes": nodes } }),
        )
    }

    #[test]
    fn an_applied_change_waits_for_the_window() {
        let finding = growing_to(3).edit("2", "3").fires(&RULE, CACHE);
        assert_eq!(finding.severity, Severity::Warning);
        assert_eq!(
            finding.summary,
            "num_cache_nodes 2 → 3 waits for the maintenance window, sun:05:00-sun:06:00 UTC"
        );
        assert_eq!(
            finding.why[0],
            "Until then, every plan shows the change again."
        );
    }

    #[test]
    fn a_queued_change_that_the_code_lacks_will_be_drift() {
        let finding = growing_to(3).fires(&RULE, CACHE);
        assert!(finding.why[0].ends_with("so the window will bring drift."));
    }

    #[test]
    fn a_queued_value_that_the_cache_has_is_silent() {
        growing_to(2).is_silent(&RULE);
    }

    #[test]
    fn a_busy_cache_refuses_an_update() {
        let finding = cache("snapshotting").edit("2", "3").fires(&RULE, CACHE);
        assert_eq!(finding.severity, Severity::Warning);
        assert!(finding.summary.starts_with("the cache is snapshotting"));
    }

    #[test]
    fn an_available_cache_takes_an_update() {
        cache("available").edit("2", "3").is_silent(&RULE);
    }
}
