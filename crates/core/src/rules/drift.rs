//! The plain verdicts of the three-way comparison, as findings.

use driftscope_model::text::listed;
use driftscope_model::{Read, Value};
use driftscope_terraform::{Action, Resource};

use super::{Case, Context, Finding, GivesWay, InMigration, Remedy, Rule, Severity, Types, chain};
use crate::compare::{Row, Status, Verdict};

pub const CHANGED: Rule = Rule {
    code: "changed-in-aws",
    title: "AWS was changed outside Terraform",
    explanation: "Config and state agree, and AWS has something else. If the argument is set, or the provider has a default for it, the \
        next apply undoes the change. If it is unset, the apply keeps it. It is an error when a rule now lets the world in.",
    silent: "Differences of spelling or order, `ignore_changes`, `ignore_tags`, `aws:` tags, and members that standalone resources own.",
    advice: "If the change should stay, adopt it into the code before the next apply. If not, revert it.",
    in_migration: InMigration::Informs,
    asks_who: true,
    gives_way: GivesWay::ToRespelling,
    cases: &[Case {
        on: Types::Any,
        check: |context, resource| {
            Ok(differing(
                context,
                resource,
                &CHANGED,
                Verdict::ChangedInAws,
            ))
        },
    }],
};

pub const CONFLICT: Rule = Rule {
    code: "conflict",
    title: "The code and AWS both moved",
    explanation: "Config, state and AWS hold three different values. The next apply sets the config's, and what was set in AWS is lost.",
    silent: "Both sides moved to the same value, which is `stale-state`.",
    advice: "Decide which value is right, and put it in the code before the next apply.",
    in_migration: InMigration::Informs,
    asks_who: true,
    gives_way: GivesWay::ToRespelling,
    cases: &[Case {
        on: Types::Any,
        check: |context, resource| Ok(differing(context, resource, &CONFLICT, Verdict::Conflict)),
    }],
};

pub const STALE: Rule = Rule {
    code: "stale-state",
    title: "Only the state is behind",
    explanation: "The code and AWS agree, and state has an older value. An apply changes nothing in AWS.",
    silent: "A parent's copy of members that standalone resources own.",
    advice: "Refresh the state.",
    in_migration: InMigration::Informs,
    asks_who: false,
    gives_way: GivesWay::ToAnyDiagnosis,
    cases: &[Case {
        on: Types::Any,
        check: |context, resource| Ok(differing(context, resource, &STALE, Verdict::StaleState)),
    }],
};

pub const NOT_APPLIED: Rule = Rule {
    code: "not-applied",
    title: "The code asks for something that AWS does not have yet",
    explanation: "State and AWS agree, and the code differs. Either the code was edited, or a refresh has absorbed a change made in AWS. \
        The next apply makes AWS match the code. A resource that is only new is a note.",
    silent: "Values that cannot be evaluated, and addresses that `moved`, `removed` or `import` blocks cover.",
    advice: "Apply it if the code is right; otherwise change the code back.",
    in_migration: InMigration::Informs,
    asks_who: false,
    gives_way: GivesWay::ToAnyDiagnosis,
    cases: &[Case {
        on: Types::Any,
        check: not_applied,
    }],
};

pub const DELETED: Rule = Rule {
    code: "deleted-in-aws",
    title: "The object is gone from AWS",
    explanation: "State has the resource, and AWS, asked in the right account and region, has no such object. A terminated instance counts as gone.",
    silent: "A read that was denied, throttled or made with another account's credentials. That is \"not checked\".",
    advice: "Apply to create it again, or remove it from the code.",
    in_migration: InMigration::Informs,
    asks_who: true,
    gives_way: GivesWay::Never,
    cases: &[Case {
        on: Types::Any,
        check: deleted,
    }],
};

pub const STRAY: Rule = Rule {
    code: "stray-member",
    title: "A rule, route, target or listener rule is in no loaded state",
    explanation: "Nobody owns the whole collection, so no plan shows this member and no apply removes it. It is a warning when this state \
        manages other members of the collection, and otherwise a note, since another stack may own it. A rule that lets the world in is an \
        error, unless it is only a note about port 80 or 443.",
    silent: "Members that any loaded stack owns; local, propagated and gateway-endpoint routes; targets of a managed ECS service or autoscaling group.",
    advice: "Import it, remove it, or load the stack that owns it as well.",
    in_migration: InMigration::Informs,
    asks_who: true,
    gives_way: GivesWay::ToAnyDiagnosis,
    cases: &[Case {
        on: Types::Any,
        check: stray,
    }],
};

pub const MOVED: Rule = Rule {
    code: "computed-value-moved",
    title: "A read-only value has moved, and another resource uses it",
    explanation: "AWS has a new value for an attribute that only AWS sets, such as an address. The resources that read it keep the old one until the next apply.",
    silent: "Values that nothing reads. An output that reads one is `stale-output`.",
    advice: "Apply, so that what reads the value gets the new one.",
    in_migration: InMigration::Informs,
    asks_who: false,
    gives_way: GivesWay::Never,
    cases: &[Case {
        on: Types::Any,
        check: moved,
    }],
};

pub(super) fn shown(value: &Value) -> String {
    let text = if value.is_blank() && value.scalar().is_none_or(|text| text.is_empty()) {
        "nothing".to_owned()
    } else {
        value.to_string()
    };
    text.char_indices()
        .nth(120)
        .map_or_else(|| text.clone(), |(end, _)| format!("{}…", &text[..end]))
}

fn sentence(row: &Row) -> String {
    let (name, config) = (row.label(), row.config.as_ref().unwrap_or(&Value::Null));
    let (wanted, state, reality) = (shown(config), shown(&row.state), shown(row.actual()));
    match (row.verdict, row.member.is_some()) {
        (Verdict::NotApplied, true) if config.is_null() => {
            format!("the code no longer has {name} {state}")
        }
        (Verdict::NotApplied, true) => format!("the code adds {name} {wanted}"),
        (Verdict::NotApplied, _) => format!("the code changes {name} from {state} to {wanted}"),
        (Verdict::Conflict, _) => {
            format!("{name} went from {state} to {reality} in AWS, and to {wanted} in the code")
        }
        (_, true) if row.actual().is_null() => format!("{name} {state} was removed in AWS"),
        (_, true) if row.state.is_null() => format!("{name} {reality} was added in AWS"),
        _ => format!("{name} went from {state} to {reality} in AWS"),
    }
}

/// The keyed block, such as one disk, that the row is a field of, if AWS has gained or lost all of it.
fn whole_block<'r>(row: &'r Row, all: &[Row]) -> Option<(&'r [String], &'static str)> {
    let block = row
        .path
        .get(..2)
        .filter(|_| row.path.len() > 2 && row.verdict == Verdict::ChangedInAws)?;
    let fields: Vec<_> = all
        .iter()
        .filter(|field| field.path.starts_with(block))
        .collect();
    match () {
        () if fields.len() < 3 => None,
        () if fields.iter().all(|field| field.state.is_null()) => Some((block, "added")),
        () if fields.iter().all(|field| field.actual().is_null()) => Some((block, "removed")),
        () => None,
    }
}

fn differing(
    context: &Context,
    resource: &Resource,
    rule: &'static Rule,
    verdict: Verdict,
) -> Vec<Finding> {
    let comparison = context.comparison(resource);
    let rows: Vec<_> = comparison
        .differences()
        .filter(|row| row.verdict == verdict)
        .cloned()
        .collect();
    let Some(first) = rows.first() else {
        return Vec::new();
    };
    let is_undone = |row: &&Row| row.wanted().is_some();
    let severity = match verdict {
        _ if rows.iter().any(Row::opens_to_world) && verdict != Verdict::StaleState => {
            Severity::Error
        }
        Verdict::StaleState => Severity::Note,
        // With no reader, an attribute that the code does not set may well be read-only.
        _ if comparison.from_plan
            && resource.declared.is_some()
            && !rows.iter().any(|row| is_undone(&row)) =>
        {
            Severity::Note
        }
        _ => Severity::Warning,
    };
    let told = |row| match whole_block(row, &comparison.rows) {
        Some((block, verb)) => format!("{} was {verb} in AWS", block.join(" ")),
        None => sentence(row),
    };
    let mut sentences: Vec<_> = rows.iter().map(told).collect();
    sentences.dedup();
    let summary = if sentences.len() <= 2 {
        sentences.join("; ")
    } else {
        format!("{}, and {} more", sentences[0], sentences.len() - 1)
    };
    let mut finding = context
        .finding(rule, resource, first.attribute(), severity, summary)
        .case("");
    let (undone, kept): (Vec<_>, Vec<_>) = rows.iter().partition(is_undone);
    let name = |row: &&Row| {
        whole_block(row, &comparison.rows).map_or_else(|| row.label(), |(block, _)| block.join(" "))
    };
    let names = |rows: &[&Row]| {
        listed(
            rows.iter()
                .map(name)
                .collect::<std::collections::BTreeSet<_>>(),
        )
    };
    let by_replacing = if context.action(resource).replaces() {
        format!(", by replacing the {}", chain::noun(resource))
    } else {
        String::new()
    };
    match verdict {
        Verdict::StaleState => {
            finding = finding
                .why("The code already agrees with AWS.")
                .remedy(Remedy::Refresh(vec![resource.label.clone()]))
        }
        Verdict::NotApplied => {
            finding = finding.why(format!("The next apply makes it so{by_replacing}."))
        }
        _ if resource.declared.is_none() => {
            finding = finding
                .why("The code is not at hand, so whether an apply would undo this is not known.")
        }
        _ => {
            finding.why.extend((!undone.is_empty()).then(|| {
                format!(
                    "The next apply undoes the change to {}{by_replacing}.",
                    names(&undone)
                )
            }));
            let (unknown, unset): (Vec<_>, Vec<_>) =
                kept.iter().copied().partition(|row| row.config.is_some());
            finding.why.extend((!unset.is_empty()).then(|| {
                format!(
                    "The code does not set {}, so the next apply keeps the change.",
                    names(&unset)
                )
            }));
            finding.why.extend((!unknown.is_empty()).then(|| {
                format!(
                    "The code's value for {} could not be evaluated; expect an apply to undo it.",
                    names(&unknown)
                )
            }));
        }
    }
    if verdict != Verdict::StaleState && !comparison.from_plan {
        let ignorable = undone.iter().map(|row| {
            if row.attribute() == "tags" {
                format!(
                    "tags[{}]",
                    driftscope_model::text::hcl_string(&row.path[1..].join("."))
                )
            } else {
                row.attribute().to_owned()
            }
        });
        let ignorable: Vec<_> = ignorable
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect();
        let is_drift = verdict != Verdict::NotApplied;
        finding = finding
            .remedy(is_drift.then_some(Remedy::Revert))
            .remedy(Remedy::AdoptValues);
        finding = finding.remedy(
            (is_drift && !ignorable.is_empty()).then_some(Remedy::IgnoreChanges(ignorable)),
        );
        finding = finding.remedy(
            undone
                .is_empty()
                .then(|| Remedy::Refresh(vec![resource.label.clone()])),
        );
    }
    vec![Finding {
        attributes: rows,
        chain: context.chain(resource),
        ..finding
    }]
}

fn not_applied(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    let whole = |severity, summary: &str| {
        vec![context.finding(&NOT_APPLIED, resource, "", severity, summary)]
    };
    let status = context.comparison(resource).status;
    Ok(match context.action(resource) {
        Action::Create if status == Status::Planned && context.moved_from(resource).is_none() => {
            whole(Severity::Note, "it is new: the next apply creates it")
        }
        Action::Delete if resource.is_deposed() => whole(
            Severity::Warning,
            "a replacement left it behind: the next apply destroys it",
        ),
        Action::Delete if status != Status::Missing => whole(
            Severity::Warning,
            "the code no longer has it: the next apply destroys it",
        ),
        _ if resource
            .stored
            .as_ref()
            .is_some_and(|stored| stored.tainted) =>
        {
            whole(
                Severity::Warning,
                "it is tainted: the next apply replaces it",
            )
        }
        _ => differing(context, resource, &NOT_APPLIED, Verdict::NotApplied),
    })
}

fn deleted(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    if context.comparison(resource).status != Status::Missing {
        return Ok(Vec::new());
    }
    let summary = format!("the {} is gone from AWS", chain::noun(resource));
    if resource.dropped || resource.is_deposed() {
        let finding = context
            .finding(&STALE, resource, "", Severity::Note, summary)
            .why("The code no longer has it either.");
        return Ok(vec![
            finding.remedy(Remedy::Refresh(vec![resource.label.clone()])),
        ]);
    }
    let is_gone = |other: &&Resource| {
        other.label != resource.label && context.comparison(other).status == Status::Missing
    };
    let cause = resource
        .state()
        .entries()
        .values()
        .filter_map(|value| context.stack.owner_of(value.text()))
        .find(is_gone);
    let finding = context
        .finding(&DELETED, resource, "", Severity::Error, summary)
        .evidence([format!("state has {}", resource.id())]);
    let why = if resource.declared.is_some() {
        "The next apply creates a new one."
    } else {
        "The code is not at hand; if it still has this resource, the next apply creates a new one."
    };
    Ok(vec![
        finding
            .why(why)
            .caused_by(cause)
            .remedy(cause.is_none().then_some(Remedy::Revert)),
    ])
}

fn stray(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    let finding = |row: &Row| {
        let Verdict::Stray { managed } = row.verdict else {
            return None;
        };

        let severity = match managed {
            _ if row.exposes_more_than_web() || managed && row.opens_to_world() => Severity::Error,
            true => Severity::Warning,
            false => Severity::Note,
        };
        let summary = format!(
            "{} {} is not in this state",
            row.label(),
            shown(row.actual())
        );
        let finding = context
            .finding(&STRAY, resource, "", severity, summary)
            .case(row.path.join(" "));
        let finding = finding
            .why("No plan shows it, and no apply removes it.")
            .remedy(managed.then_some(Remedy::Revert));
        Some(Finding {
            attributes: vec![row.clone()],
            ..finding
                .remedy(Remedy::ImportMember)
                .remedy((!managed).then_some(Remedy::Revert))
        })
    };
    Ok(context
        .comparison(resource)
        .rows
        .iter()
        .filter_map(finding)
        .collect())
}

fn moved(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    let finding = |row: &Row| {
        let (users, _) = context.readers_of(resource, row.path.last()?);
        let finding = context
            .finding(&MOVED, resource, "", Severity::Warning, sentence(row))
            .case(row.label());
        let finding = finding.why(format!(
            "It is read by {}.",
            listed(users.iter().map(|user| &user.label))
        ));
        (!users.is_empty()).then(|| Finding {
            attributes: vec![row.clone()],
            ..finding.remedy(Remedy::Refresh(vec![resource.label.clone()]))
        })
    };
    Ok(context
        .comparison(resource)
        .rows
        .iter()
        .filter(|row| row.verdict == Verdict::Moved)
        .filter_map(finding)
        .collect())
}
