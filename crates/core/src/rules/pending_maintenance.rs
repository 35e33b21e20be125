use driftscope_model::Read;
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
    cases: &[Case {
        on: Types::Any,
        check,
    }],
};

fn check(context: &Context, cache: &Resource) -> Read<Vec<Finding>> {
    if !matches!(
        cache.type_name(),
        "aws_elasticache_cluster" | "aws_elasticache_replication_group"
    ) {
        return Ok(Vec::new());
    }
    let (live, mut findings) = (context.live(cache), Vec::new());
    let queued: Vec<Row> = context
        .comparison(cache)
        .rows
        .iter()
        .filter(|row| row.pending.is_some())
        .cloned()
        .collect();
    let pending = |row: &Row| row.pending.clone().unwrap_or_default();
    if let Some(first) = queued.first() {
        let changes = listed(
            queued
                .iter()
                .map(|row| format!("{} {} → {}", row.label(), row.actual(), pending(row))),
        );
        let summary = format!(
            "{changes} waits for the maintenance window, {} UTC",
            live["maintenance_window"]
        );
        let mut finding = context
            .finding(&RULE, cache, first.attribute(), Severity::Warning, summary)
            .case("queued");
        let unwanted: Vec<_> = queued
            .iter()
            .filter(|row| {
                row.wanted()
                    .is_some_and(|wanted| !wanted.same(&pending(row)))
            })
            .map(Row::label)
            .collect();
        finding = match unwanted.is_empty() {
            true => finding.why("Until then, every plan shows the change again."),
            false => finding
                .why(format!(
                    "The code does not ask for this {}, so the window will bring drift.",
                    listed(unwanted)
                ))
                .advice(
                    "Put the new value in the code, or cancel it by setting the present one again.",
                ),
        };
        if context.change(cache).is_some_and(|change| {
            change.action == Action::Update && change.after["apply_immediately"].is_true()
        }) {
            finding =
                finding.why("The next apply changes this cache with apply_immediately, which releases what is queued at once.");
        }
        findings.push(Finding {
            attributes: queued,
            ..finding
        });
    }
    if context.action(cache) == Action::Update
        && live["status"]
            .some_text()
            .is_some_and(|status| status != "available")
    {
        let summary = format!(
            "the cache is {}, so AWS refuses the planned update for now",
            live["status"]
        );
        findings.push(
            context
                .finding(&RULE, cache, "", Severity::Warning, summary)
                .case("busy")
                .advice("Wait until it is available."),
        );
    }
    Ok(findings)
}
