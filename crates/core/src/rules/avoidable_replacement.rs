use driftscope_model::Read;
use driftscope_model::text::listed;
use driftscope_terraform::Resource;

use super::{Case, Context, Finding, GivesWay, InMigration, Remedy, Rule, Severity, Types};

pub const RULE: Rule = Rule {
    code: "avoidable-replacement",
    title: "A change of groups replaces the instance, though EC2 can make it in place",
    explanation: "Any change to an instance's `security_groups` forces its replacement. The argument dates from EC2-Classic. In a VPC, \
        the default one included, `vpc_security_group_ids` changes the groups of the running instance.",
    silent: "The names match AWS, or the argument is only in state. Ids that match AWS are `perpetual-diff`.",
    advice: "Use `vpc_security_group_ids` with the groups' ids. No subnet needs adding.",
    in_migration: InMigration::TakesEdit,
    asks_who: false,
    gives_way: GivesWay::Never,
    cases: &[Case {
        on: Types::Any,
        check,
    }],
};

fn check(context: &Context, instance: &Resource) -> Read<Vec<Finding>> {
    let Some(change) = context
        .change(instance)
        .filter(|_| instance.type_name() == "aws_instance")
    else {
        return Ok(Vec::new());
    };
    let (forced, live) = (change.forced_by(), context.live(instance));
    if !forced.contains(&"security_groups")
        || live["vpc_id"].is_blank()
        || change.after["security_groups"].same(&live["vpc_security_group_ids"])
    {
        return Ok(Vec::new());
    }
    let finding = context.finding(
        &RULE,
        instance,
        "security_groups",
        Severity::Error,
        "the change to security_groups destroys the instance, though EC2 can change groups in place",
    );
    let others: Vec<_> = forced
        .into_iter()
        .filter(|name| *name != "security_groups")
        .collect();
    let mut finding = finding
        .evidence([format!("{} is in {}", instance.id(), live["vpc_id"])])
        .explains("security_groups")
        .remedy(Remedy::UseGroupIds);
    finding.why.extend((!others.is_empty()).then(|| {
        format!(
            "It is replaced for {} too, so this edit alone does not save it.",
            listed(others)
        )
    }));
    Ok(vec![Finding {
        chain: context.chain(instance),
        ..finding
    }])
}
