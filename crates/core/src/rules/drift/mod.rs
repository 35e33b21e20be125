//! The plain verdicts of the three-way comparison, as findings.

mod arguments;
mod computed;
mod existence;
mod members;
mod wording;

pub(super) use wording::shown;

use super::{Case, GivesWay, InMigration, Rule, Types};

pub const CHANGED: Rule = Rule {
    code: "changed-in-aws",
    title: "AWS was changed outside Terraform",
    explanation: "Config and state agree, and AWS has something else. If the argument is set, or the provider has a default for it, the \
        next apply undoes the change. If it is unset, the apply keeps it. It is an error when an edited rule or an attached \
        group now lets the world in, or when undoing it replaces something that holds data.",
    silent: "Differences of spelling or order, `ignore_changes`, `ignore_tags`, `aws:` tags, and members that standalone resources own.",
    advice: "If the change should stay, adopt it into the code before the next apply. If not, revert it.",
    in_migration: InMigration::Informs,
    asks_who: true,
    gives_way: GivesWay::ToRespelling,
    cases: &[Case {
        on: Types::Any,
        check: |context, resource| Ok(Vec::from_iter(arguments::changed_in_aws(context, resource))),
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
        check: |context, resource| {
            Ok(Vec::from_iter(arguments::changed_on_both_sides(
                context, resource,
            )))
        },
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
    cases: &[
        Case {
            on: Types::Any,
            check: |context, resource| {
                Ok(Vec::from_iter(existence::gone_from_code_and_aws(
                    context, resource,
                )))
            },
        },
        Case {
            on: Types::Any,
            check: |context, resource| {
                Ok(Vec::from_iter(arguments::behind_in_state(
                    context, resource,
                )))
            },
        },
    ],
};

pub const NOT_APPLIED: Rule = Rule {
    code: "not-applied",
    title: "The code asks for something that AWS does not have yet",
    explanation: "State and AWS agree, and the code differs. Either the code was edited, or a refresh has absorbed a change made in AWS. \
        The next apply makes AWS match the code. A resource that is only new is a note. It is an error when the apply opens a \
        port to the world, or replaces or destroys something that holds data.",
    silent: "Values that cannot be evaluated, which are listed as not checked, and addresses that `moved`, `removed` or `import` blocks cover.",
    advice: "Apply it if the code is right; otherwise change the code back.",
    in_migration: InMigration::Informs,
    asks_who: false,
    gives_way: GivesWay::ToAnyDiagnosis,
    cases: &[
        Case {
            on: Types::Any,
            check: |context, resource| {
                Ok(Vec::from_iter(existence::created_or_destroyed(
                    context, resource,
                )))
            },
        },
        Case {
            on: Types::Any,
            check: |context, resource| {
                Ok(Vec::from_iter(arguments::edited_in_code(context, resource)))
            },
        },
    ],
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
        check: |context, resource| Ok(Vec::from_iter(existence::gone_from_aws(context, resource))),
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
        check: |context, resource| Ok(members::in_no_state(context, resource)),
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
        check: |context, resource| Ok(computed::moved_and_read(context, resource)),
    }],
};
